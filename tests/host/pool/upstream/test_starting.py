"""Starting outside servers, listing their tools, and leaving no process behind."""

import json
import os
import signal
import sys

import anyio
import pytest

from tests.support.upstreams import alive, odd, pool_of, registry, started, until
from toolhall.host.episode import Episode
from toolhall.host.pool.opening import open_pool


def listing(*tools):
    return {"TOOLS": json.dumps(tools)}


@pytest.mark.slow
async def test_the_real_time_server_is_found_beside_the_interpreter_and_called(tmp_path):
    entry = {"command": "mcp-server-time", "env": {"PATH": str(tmp_path)}, "forks": "none"}
    async with pool_of(tmp_path, clock=entry) as pool, Episode(pool) as episode:
        arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        result = await episode.call("clock__convert_time", arguments)
    assert "T21:00:00+09:00" in result.text


@pytest.mark.parametrize("era", ["handshake", "stateless"])
async def test_five_tools_served_two_to_a_page_all_arrive(tmp_path, era):
    async with pool_of(tmp_path, s=odd(era, env=listing(*({"name": name} for name in "abcde")))) as pool:
        assert [tool.name for tool in pool.tools] == [f"s__{name}" for name in "abcde"]
        async with Episode(pool) as episode:
            assert (await episode.call("s__e", {"n": 1})).text == '{"n": 1}'


async def test_malformed_tools_are_named_and_the_healthy_one_keeps_its_definition(tmp_path):
    extras = {"title": "Good", "outputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}, "x": 1}
    bad = [
        {"name": "array", "inputSchema": {"type": "array"}},
        {"name": "text", "inputSchema": "none"},
        {"name": "invalid", "inputSchema": {"properties": {"a": {"type": "nonsense"}}}},
        {"name": "wordless", "description": ["a"]},
    ]
    async with pool_of(tmp_path, s=odd(env=listing({"name": "good", **extras}, *bad, 7, {"name": "good"}))) as pool:
        [tool] = pool.tools
    assert (tool.name, tool.extras, tool.read_only) == ("s__good", extras, True)
    assert len(pool.problems) == 6
    for word in [*(tool["name"] for tool in bad), "position 6", "second tool"]:
        assert any(word in problem for problem in pool.problems), word


@pytest.mark.slow
async def test_servers_that_fail_are_recorded_and_the_rest_serve(tmp_path):
    servers = {
        "good": odd(),
        "broken": odd("broken", env={"API_KEY": "key-of-the-broken-server"}),
        "silent": odd("silent", start_seconds=3),
        "absent": {"command": "no-such-program --flag"},
    }
    async with pool_of(tmp_path, **servers) as pool, Episode(pool) as episode:
        assert not any(map(alive, started(tmp_path)))
        assert (await episode.call("good__increment")).text == "1"
    assert set(pool.failed) == set(servers) - {"good"}
    assert "No module named 'absent' [redacted]" in pool.failed["broken"]
    assert "within 3 s" in pool.failed["silent"]
    assert "waiting for a licence" in pool.failed["silent"]
    assert "'no-such-program --flag' was not found" in pool.failed["absent"]


async def test_a_failed_first_start_is_tried_again(tmp_path):
    async with pool_of(tmp_path, s=odd("flaky")) as pool:
        assert pool.tools.get("s__echo")
    assert len(started(tmp_path)) == 2


async def test_servers_start_side_by_side(tmp_path):
    async with pool_of(tmp_path, **{name: odd("together", start_seconds=30) for name in "abc"}) as pool:
        assert {tool.server for tool in pool.tools} == set("abc")


@pytest.mark.parametrize("pattern", ["kept", "kept__echo", "ke*__echo", "k?pt"])
async def test_a_server_that_only_rules_out_is_not_started(tmp_path, pattern):
    async with open_pool([registry(tmp_path, kept=odd(), other=odd())], only=[pattern]) as pool:
        assert pool.tools.get("kept__echo")
    assert len(started(tmp_path)) == 1


async def test_a_server_gets_only_the_environment_that_its_entry_names(tmp_path, monkeypatch):
    monkeypatch.setenv("NAMED", "given")
    monkeypatch.setenv("UNNAMED", "kept back")
    async with pool_of(tmp_path, s=odd(env={"VALUE": "${NAMED}"})) as pool, Episode(pool) as episode:
        seen = json.loads((await episode.call("s__environment")).text)
    assert (seen["VALUE"], seen["PATH"]) == ("given", os.environ["PATH"])
    assert not {"NAMED", "UNNAMED"} & set(seen)


async def test_closing_the_pool_ends_an_open_episodes_server_and_its_children(tmp_path):
    async with pool_of(tmp_path, s=odd()) as pool:
        episode = Episode(pool)
        child = (await episode.call("s__spawn")).text
        assert alive(child)
    assert not any(map(alive, started(tmp_path)))
    await until(lambda: not alive(child))
    assert (await episode.call("s__echo")).fault == "server"
    await episode.close()


@pytest.mark.slow
async def test_a_cancelled_opening_ends_a_server_that_ignores_every_request_to_stop(tmp_path):
    async def opening():
        async with pool_of(tmp_path, s=odd("silent", "stubborn")):
            pass

    async with anyio.create_task_group() as group:
        group.start_soon(opening)
        await until(lambda: (tmp_path / "events").exists() and started(tmp_path))
        group.cancel_scope.cancel()
    assert not any(map(alive, started(tmp_path)))


@pytest.mark.slow
async def test_a_killed_host_leaves_no_process(tmp_path):
    code = """
import anyio, pathlib, sys
from toolhall.host.episode import Episode
from toolhall.host.pool.opening import open_pool
async def main():
    async with open_pool([pathlib.Path(sys.argv[1])], only=["s"]) as pool:
        print((await Episode(pool).call("s__spawn")).text, flush=True)
        await anyio.sleep(120)
anyio.run(main)
"""
    file = registry(tmp_path, s=odd("stubborn", forks="none"))
    async with await anyio.open_process([sys.executable, "-c", code, file]) as host:
        pids = [int(await host.stdout.receive()), *started(tmp_path)]
        assert all(map(alive, pids))
        host.send_signal(signal.SIGKILL)
    await until(lambda: not any(map(alive, pids)))
