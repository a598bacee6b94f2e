"""`toolhall login`, against the SDK's own authorisation server on loopback."""

import logging
import shlex
import stat
import webbrowser
from functools import partial

import anyio.to_thread
import pytest

from tests.support.auth_server import Authority, browser
from tests.support.cli import in_process
from tests.support.sdk_server import remote
from tests.support.upstreams import pool_of, registry, until
from toolhall.host.episode import Episode
from toolhall.host.pool.opening import open_pool
from toolhall.host.util import secrets
from toolhall.host.util.concurrency import gather


@pytest.fixture(autouse=True)
def a_user(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLHALL_LOGINS", str(tmp_path / "logins"))
    monkeypatch.setattr(webbrowser, "open", browser)
    monkeypatch.setattr(secrets, "_known", [])
    monkeypatch.setattr(secrets, "_telling", [])


async def command(*words, code=0):
    return await anyio.to_thread.run_sync(partial(in_process, *words, code=code))


@pytest.mark.parametrize("kind", ["http", "sse"])
async def test_the_command_that_a_401_names_signs_in_and_its_tokens_are_refreshed_and_hidden(tmp_path, caplog, kind):
    caplog.set_level(logging.DEBUG, "toolhall")
    async with remote(kind, authority=(authority := Authority())) as server:
        entries = {"my wiki": {"url": server.url, "forks": "none"}}
        async with pool_of(tmp_path, **entries) as pool:
            _, *words = shlex.split(pool.failed["my wiki"].split("`")[1])
        said = await command(*words)
        for path in (tmp_path / "logins", *(tmp_path / "logins").iterdir()):
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0

        async with pool_of(tmp_path, **entries) as pool, Episode(pool) as episode:
            assert (await episode.call("my_wiki__echo", {"text": "in"})).text == "in"
            authority.access.clear()
            results = await gather(lambda n: episode.call("my_wiki__echo", {"text": f"n{n}"}), range(3))
            assert [result.text for result in results] == ["n0", "n1", "n2"]
            assert len(authority.issued) == 4

            await command(*words, "--logout")
            assert not authority.refresh
            refused = await episode.call("my_wiki__echo", {"text": "out"})
            assert refused.fault == "server"
            assert "toolhall login 'my wiki'" in refused.text
    assert {secrets.redact_record(token) for token in authority.issued} == {"[redacted]"}
    assert not any(token in f"{said}{pool.record}{caplog.text}" for token in authority.issued)


@pytest.mark.slow
async def test_a_host_that_is_running_takes_up_a_new_login(tmp_path):
    async with remote("http", authority=Authority()) as server:
        file = registry(tmp_path, s={"url": server.url})
        async with open_pool([file], only=["s"], lazy=True) as pool:
            assert "HTTP 401" in pool.down()["s"]
            await command("login", "s", "--registry", file)
            await until(lambda: not pool.down())


@pytest.mark.parametrize(
    ("authority", "words"),
    [({"agrees": False}, "The sign-in to s failed"), ({"registers": False}, "only the clients that it knows")],
)
async def test_a_sign_in_that_fails_says_why(tmp_path, authority, words):
    async with remote("http", authority=Authority(**authority)) as server:
        said = await command("login", "s", "--registry", registry(tmp_path, s={"url": server.url}), code=1)
    assert words in said.stderr


@pytest.mark.parametrize(
    ("name", "words"), [("local", "no remote server"), ("keyed", "credentials of its own"), ("keyd", "'keyed'")]
)
def test_a_server_that_takes_no_login_is_refused(tmp_path, name, words):
    keyed = {"url": "http://127.0.0.1:1/mcp", "headers": {"authorization": "Bearer k"}}
    file = registry(tmp_path, local={"command": "run"}, keyed=keyed, bad={"command": "${UNSET_HERE}"})
    assert words in in_process("login", name, "--registry", file, code=2).stderr
