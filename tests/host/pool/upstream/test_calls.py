"""Calls to outside servers: whose state they reach, and what becomes of them when a server misbehaves."""

import json
import os
import signal
import tracemalloc

import anyio
import pytest

from tests.support.upstreams import alive, events, odd, pool_of, started, until
from toolhall.host.episode import CallLimits, Episode
from toolhall.host.pool.upstream.lines import LINE_BYTES, Lines
from toolhall.host.pool.upstream.peer import Peer
from toolhall.host.records.errors import CannotFork
from toolhall.host.util.concurrency import gather


@pytest.fixture(params=[False, True], ids=["asyncio", "uvloop"])
def anyio_backend(request):
    """The commands run on uvloop, which has its own pipes and processes."""
    return "asyncio", {"use_uvloop": request.param}


@pytest.fixture
async def episode(tmp_path):
    async with pool_of(tmp_path, s=odd()) as pool, Episode(pool) as episode:
        yield episode


@pytest.fixture
async def replayed(tmp_path):
    async with pool_of(tmp_path, s=odd(forks="replayed")) as pool, Episode(pool) as episode:
        yield episode


async def stop_midway(episode, folder, name, arguments=None):
    async with anyio.create_task_group() as group:
        group.start_soon(episode.call, f"s__{name}", arguments)
        await until(lambda: name in events(folder))
        group.cancel_scope.cancel()


async def test_four_episodes_each_read_one_and_close_in_any_task_and_order(episode, tmp_path):
    episodes = [Episode(episode.pool) for _ in range(4)]
    assert len(started(tmp_path)) == 1
    results = await gather(lambda each: each.call("s__increment"), episodes)
    assert [result.text for result in results] == ["1"] * 4
    await episodes[0].close()
    assert sum(map(alive, started(tmp_path))) == 3
    assert (await episodes[1].call("s__increment")).text == "2"
    await gather(Episode.close, episodes[1:])
    assert not any(map(alive, started(tmp_path)))


async def test_a_stateless_server_is_shared_and_no_reply_is_crossed(tmp_path):
    async with pool_of(tmp_path, s=odd(forks="none")) as pool:
        results = await gather(lambda n: Episode(pool).call("s__echo", {"n": n}), range(50))
    assert [json.loads(result.text)["n"] for result in results] == list(range(50))
    assert len(started(tmp_path)) == 1
    assert all(tool.read_only for tool in pool.tools)


async def test_first_calls_made_together_start_one_process(episode):
    results = await gather(episode.call, ["s__increment"] * 5)
    assert sorted(result.text for result in results) == list("12345")


async def test_an_external_server_cannot_fork_once_used(episode):
    await (await episode.fork()).close()
    await episode.call("s__increment")
    with pytest.raises(CannotFork, match="external"):
        await episode.fork()


async def test_a_replayed_server_forks_lazily_by_repeating_only_its_writes(replayed, tmp_path):
    for name in ("increment", "echo", "increment"):
        await replayed.call(f"s__{name}")
    async with await replayed.fork() as child, await child.fork() as grandchild:
        assert len(started(tmp_path)) == 2
        assert (await child.call("s__increment")).text == "3"
        assert (await grandchild.call("s__read")).text == "2"
    assert (await replayed.call("s__read")).text == "2"
    assert events(tmp_path).count("echo") == 1


async def test_a_replay_that_differs_is_a_server_error(replayed):
    await replayed.call("s__own_pid")
    async with await replayed.fork() as child:
        result = await child.call("s__read")
    assert result.fault == "server"
    assert "another result" in result.text


async def test_a_write_stopped_midway_cannot_be_replayed(replayed, tmp_path):
    await stop_midway(replayed, tmp_path, "stall")
    with pytest.raises(CannotFork, match="stopped midway"):
        await replayed.fork()


async def test_a_write_is_never_sent_twice(episode, tmp_path):
    result = await episode.call("s__append_and_exit")
    assert result.fault == "server"
    assert "outcome unknown" in result.text
    assert "last words" in result.text
    assert (await episode.call("s__read")).text == "0"
    assert events(tmp_path).count("append_and_exit") == 1


async def test_an_episode_is_told_when_its_state_went_with_an_idle_server(episode, tmp_path):
    await episode.call("s__increment")
    os.kill(pid := started(tmp_path)[-1], signal.SIGKILL)
    await until(lambda: not alive(pid))
    result = await episode.call("s__read")
    assert result.fault == "server"
    assert "state in it is lost" in result.text


async def test_a_server_that_keeps_failing_is_started_again_with_backoff(tmp_path):
    async with pool_of(tmp_path, s=odd(forks="none")) as pool, Episode(pool) as episode:
        (tmp_path / "broken").touch()
        hanging, crashed = await gather(episode.call, ["s__hang", "s__crash"])
        assert (hanging.fault, crashed.fault) == ("tool", "tool")
        results = [await episode.call("s__echo") for _ in range(30)]
        assert {result.fault for result in results} == {"server"}
        assert "No module named" in results[-1].text
        assert len(started(tmp_path)) < 8
        (tmp_path / "broken").unlink()
        with anyio.fail_after(60):
            while (await episode.call("s__echo")).is_error:  # noqa: ASYNC110 (only a call can tell)
                await anyio.sleep(0.05)


async def test_a_call_past_its_deadline_is_cancelled_upstream_and_the_state_stays(episode, tmp_path):
    await episode.call("s__increment")
    episode.limits = CallLimits(call_seconds=0.1)
    assert (await episode.call("s__hang")).fault == "timeout"
    episode.limits = CallLimits()
    assert (await episode.call("s__read")).text == "1"
    assert events(tmp_path)[-3:] == ["hang", "cancelled", "read"]


@pytest.mark.slow
async def test_a_server_that_floods_a_stream_for_ever_holds_up_no_other(tmp_path):
    async with pool_of(tmp_path, s=odd(), other=odd()) as pool, Episode(pool) as episode:
        for stream in ("stdout", "stderr"):
            async with Episode(pool) as flooded:
                (tmp_path / "events").write_text("")
                await stop_midway(flooded, tmp_path, "flood", {"stream": stream})
                assert (await episode.call("other__echo", {"from": stream})).text == f'{{"from": "{stream}"}}'
            assert not alive(started(tmp_path)[0])


async def test_noise_on_both_streams_does_not_disturb_a_call(episode):
    assert (await episode.call("s__noise", {"n": 2**70})).text == f'{{"n": {2**70}}}'


@pytest.mark.parametrize("id_last", [False, True])
async def test_a_50_mb_reply_fails_its_call_alone(episode, id_last):
    result = await episode.call("s__large", {"size": 50_000_000, "id_last": id_last})
    assert result.fault == "tool"
    assert "over the limit of 20 MB" in result.text
    assert (await episode.call("s__large", {"size": 3})).text == "xxx"


def test_a_line_without_end_takes_bounded_memory():
    lines, chunk = Lines(Peer(print)), b"x" * 2**20
    tracemalloc.start()
    for _ in range(100):
        lines.feed(chunk)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * LINE_BYTES
    assert held < 2**20


async def test_odd_replies_are_errors_of_their_own_call(episode):
    for body, words in [
        ('"result": {"content": "text"}', "breaks the protocol"),
        ('"result": {"content": [{"type": "text", "text": 5}]}', "breaks the protocol"),
        ('"result": {"structuredContent": {"a": NaN}}', "not valid JSON"),
        ('"result": {"structuredContent": {"a": ' + "[" * 500 + "]" * 500 + "}}", "nested"),
        ('"result": {"resultType": "input_required"}', "asks for input"),
        ('"result": null', "neither"),
        ('"error": {"code": 1, "message": "no such city"}', "no such city"),
    ]:
        result = await episode.call("s__raw", {"line": '{"jsonrpc": "2.0", "id": ID, ' + body + "}"})
        assert result.fault == "tool"
        assert words in result.text


async def test_every_block_and_the_structure_arrive_unchanged(episode):
    content = [
        {"type": "text", "text": "é\u2028", "annotations": {"priority": 0.5}},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "note://1", "text": "a"}},
        {"type": "resource_link", "uri": "note://2", "name": "b"},
    ]
    result = await episode.call("s__reply", {"content": content, "structuredContent": {"a": None}, "isError": True})
    assert (list(result.content), result.structured, result.fault) == (content, {"a": None}, "tool")


async def test_a_servers_own_requests_are_answered(episode):
    assert json.loads((await episode.call("s__ask", {"method": "ping"})).text)["result"] == {}
    assert json.loads((await episode.call("s__ask", {"method": "roots/list"})).text)["error"]["code"] == -32601
