import signal

import anyio
import pytest
from typer.testing import CliRunner

from tests.support.cli import toolhall
from tests.support.overseen import ALLOW, entries, overseeing, overseen
from tests.support.providers import calls, serve_openai
from tests.support.studies import write_study
from toolhall import InputError, RunError, Server
from toolhall.host.cli.application import application
from toolhall.host.episode import CallLimits
from toolhall.host.oversight.audit import Broken, open_audit, verify
from toolhall.host.oversight.redaction import scrubbed
from toolhall.host.pool.pool import Pool
from toolhall.host.util import secrets

FATAL = """
import os, pathlib, signal
from toolhall import Server
server = Server("Its own.", forks="external")

@server.tool
def act(password: str) -> str:
    "Act."
    return "Done."

@server.tool
def end() -> str:
    "End the host, the first time."
    if not (mark := pathlib.Path("ended")).exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "Done."
"""


def write(folder, *texts):
    with open_audit(folder) as append:
        for text in texts:
            append([{"tool": text}])
    return (folder / "audit.jsonl").read_bytes().splitlines(keepends=True)


def put(folder, lines):
    (folder / "audit.jsonl").write_bytes(b"".join(lines))


def test_every_edit_removal_and_move_is_found(tmp_path):
    write(tmp_path, "a", "b\n\u2028" * 30_000)
    lines = write(tmp_path, "c", "d")
    assert verify(tmp_path).number == 4
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        cases = [
            ([*before, line.replace(b'"tool":"', b'"tool":"x'), *after], f"entry {at + 1} was edited"),
            ([*before, line[:40], b"\n", *after], f"entry {at + 1} was edited"),
            ([*before, *after], f"entry {at + 1} was removed" if after else "its end was removed"),
            (before, "its end was removed"),
            ([*before, line, line, *after], f"entry {at + 2} was removed or moved"),
            ([*before, *after, line] if after else [line, *before], "removed or moved"),
        ]
        for changed, message in cases:
            put(tmp_path, changed)
            with pytest.raises(Broken, match=message):
                verify(tmp_path)
    put(tmp_path, [line.replace(b"\n", b"\r\n") for line in lines])
    assert verify(tmp_path).number == 4


def test_going_on_with_a_run_does_not_hide_that_its_end_was_removed(tmp_path):
    put(tmp_path, write(tmp_path, "a", "b")[:1])
    write(tmp_path, "c")
    with pytest.raises(Broken, match="entry 2 was removed"):
        verify(tmp_path)
    (tmp_path / "audit.head").unlink()
    with pytest.raises(InputError, match=r"audit\.head is missing"):
        write(tmp_path, "d")


def test_a_kill_in_the_middle_of_a_write_leaves_a_sound_log(tmp_path):
    write(tmp_path, "a")
    head = (tmp_path / "audit.head").read_bytes()
    *whole, torn = write(tmp_path, "b", "c")
    (tmp_path / "audit.head").write_bytes(head)
    put(tmp_path, [*whole, torn[:30]])
    assert verify(tmp_path).number == 2
    write(tmp_path, "d")
    assert (verify(tmp_path).number, [entry["tool"] for entry in entries(tmp_path)]) == (3, ["a", "b", "d"])


@pytest.mark.slow
def test_a_call_that_kills_the_host_is_logged_at_the_next_start(tmp_path):
    def agent(body):
        if len(body["messages"]) == 2:
            return calls(("own__act", {"password": "hunter2"}))
        return calls(("own__act", {"password": "hunter2"}), ("own__end", {})) if len(body["messages"]) == 4 else "1"

    (tmp_path / "own.py").write_text(FATAL)
    with serve_openai(agent) as model:
        study = write_study(tmp_path, model.base_url, body="[oversight]", servers={"own": {"module": "own.py"}})
        toolhall("run", study, "--out", run := tmp_path / "run", code=-signal.SIGKILL, cwd=tmp_path)
        assert "more call(s), in audit.begun" in toolhall("audit", "verify", run).stderr
        assert "hunter2" not in (run / "audit.begun").read_text()
        toolhall("run", study, "--out", run, cwd=tmp_path)
    first = entries(run)[0]["episode"]
    assert [(one["tool"], one["status"]) for one in entries(run) if one["episode"] == first] == [
        ("own__act", "ok"),
        ("own__act", "ok"),
        ("own__end", "unknown"),
    ]
    assert (toolhall("audit", "verify", run).stderr, (run / "audit.begun").exists()) == ("", False)


async def test_only_the_calls_that_have_not_ended_are_left_for_the_next_start(tmp_path):
    server = Server("Its own.", forks="external")

    @server.tool
    async def work(seconds: float) -> str:
        """Take a while."""
        await anyio.sleep(seconds)
        return "Done."

    oversight = overseeing(tmp_path, ALLOW, pool := Pool({"own": server}))
    with oversight.auditing(tmp_path):
        opened = oversight.episode(pool.tools, CallLimits(), {"agent": "test"})
        async with opened as episode, anyio.create_task_group() as group:
            for seconds in (60, 0, 60, "long"):
                group.start_soon(episode.call, "own__work", {"seconds": seconds})
            await anyio.wait_all_tasks_blocked()
            (killed := tmp_path / "killed").mkdir()
            for file in tmp_path.glob("audit.*"):
                (killed / file.name).write_bytes(file.read_bytes() + b'+12 {"tor' * (file.suffix == ".begun"))
            group.cancel_scope.cancel()
    write(killed)
    assert sorted(one["status"] for one in entries(killed)) == ["arguments", "ok", "unknown", "unknown"]
    assert (verify(killed).number, verify(tmp_path).number, (tmp_path / "audit.begun").exists()) == (4, 4, False)


def test_only_a_hash_kept_elsewhere_shows_a_log_that_was_written_anew(tmp_path):
    def command(*more):
        return (
            CliRunner().invoke(application(), ["audit", "verify", str(tmp_path), *more], catch_exceptions=False).stdout
        )

    with pytest.raises(InputError, match=r"has no audit\.jsonl"):
        command()
    write(tmp_path, "a")
    kept = command().split()[-1]
    write(tmp_path, "b")
    assert "Entries: 2." in command("--head", kept)
    for file in tmp_path.iterdir():
        file.unlink()
    write(tmp_path, "x", "b")
    assert "intact" in command()
    with pytest.raises(RunError, match="written anew"):
        command("--head", kept)


async def test_calls_and_denials_are_logged_without_their_secrets(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_known", [])
    secrets.remember('plain"enough1')
    async with overseen(tmp_path, ALLOW + '[[rules]]\ntools = "files"\naction = "deny"') as (episode, _):
        await episode.call("toys__echo", {"text": 'It is plain"enough1.'})
        await episode.call("files__read", {"path": "a"})
        await episode.call("toys__echo", {"text": {"password": "hunter2"}})
        await episode.call('plain"enough1', {"n": 10**30})
    assert [(entry["tool"], entry["arguments"], entry["status"]) for entry in entries(tmp_path)] == [
        ("toys__echo", {"text": "It is [redacted]."}, "ok"),
        ("files__read", {"path": "a"}, "denied"),
        ("toys__echo", {"text": {"password": "[redacted]"}}, "arguments"),
        ("[redacted]", {"n": 10**30}, "unknown_tool"),
    ]
    log = (tmp_path / "audit.jsonl").read_text()
    assert ("hunter2" in log, "enough1" in log, verify(tmp_path).number) == (False, False, 4)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("curl -H 'Authorization: Bearer abc.def' x", "curl -H 'Authorization: Bearer [redacted]' x"),
        ("DB_PASSWORD='a b' run --token abc; rm x", "DB_PASSWORD=[redacted] run --token [redacted]; rm x"),
        ("postgres://me:pw@db/x", "postgres://me:[redacted]@db/x"),
        ("use sk-" + "a" * 20, "use [redacted]"),
        ("token=$(rm -r x)", "token=$(rm -r x)"),
        ("max_tokens: 5, the key to it", "max_tokens: 5, the key to it"),
    ],
)
def test_what_looks_like_a_secret_is_hidden_and_the_rest_is_kept(text, expected):
    assert scrubbed({"command": [text]}) == ({"command": [expected]}, "")
