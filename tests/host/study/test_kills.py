"""The real command, stopped in the ways that real runs are."""

import itertools
import random
import resource
import signal
import subprocess
import threading
import time

import pytest

from tests.support.cli import COMMAND, interruptible, toolhall
from tests.support.needs import ROOT
from tests.support.providers import calls, serve_openai
from tests.support.studies import attempts, counts_on, is_judging, numbered, report, write_study

STUDY = """
[parallel]
k = 3
selectors = ["majority", "pointwise"]
[sequential]
budgets = [700, 1100]
[limits]
concurrency = 3
"""


def script(body):
    """The same reply to the same request, and other replies to other attempts."""
    if is_judging(body):
        return '{"verdict": "correct"}'
    if body.get("tool_choice") == "none":
        return counts_on(body)
    if body["seed"] % 3 and len(body["messages"]) > 2:
        return f"Answer: {body['seed'] % 2}" + " " * 700
    return calls(("toys__increment", {}), text="thinking " * 80)


def contents(folder):
    return [
        (task, a.index, a.budget, a.outcome, a.score, [(m.role, m.content) for m in messages])
        for task, a, messages in attempts(folder)
    ]


def stored_ids(folder):
    return {(task, a.index, a.budget): a.id for task, a, _ in attempts(folder)}


@pytest.mark.slow
def test_a_run_killed_at_random_moments_ends_as_one_left_alone(tmp_path):
    chance, due, trigger = random.Random(0), threading.Event(), [None]
    sent = threading.Event()

    def watched(body):
        if len(server.requests) == trigger[0]:
            due.set()
        # However late this process gets to send its signal, the run must not have finished by then.
        if trigger[0] and len(server.requests) > trigger[0] + 6:
            assert sent.wait(60)
        return script(body)

    with serve_openai(watched) as server:
        # Call ids of one length, so that sizes do not depend on how many requests came before.
        server.ids = itertools.count(10**6)
        study = write_study(tmp_path, server.base_url, numbered(12), STUDY)
        toolhall("run", study, "--out", tmp_path / "alone", cwd=ROOT)
        whole = len(server.requests)

        finished = {}
        for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
            due.clear()
            sent.clear()
            trigger[0] = len(server.requests) + chance.randint(whole // 12, whole // 8)
            command = [*COMMAND, "run", study, "--out", tmp_path / "killed"]
            with subprocess.Popen(
                command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=interruptible
            ) as process:
                assert due.wait(60)
                time.sleep(chance.uniform(0, 0.005))
                process.send_signal(stop)
                sent.set()
                assert b"Traceback" not in process.communicate(timeout=60)[1]
                assert process.returncode != 0
            assert stored_ids(tmp_path / "killed").items() >= finished.items()
            finished = stored_ids(tmp_path / "killed")
        assert 0 < len(finished) < 60
        toolhall("run", study, "--out", tmp_path / "killed", cwd=ROOT)

    assert stored_ids(tmp_path / "killed").items() >= finished.items()
    assert contents(tmp_path / "killed") == contents(tmp_path / "alone")
    for figures in ("pass_at", "selectors", "budgets"):
        assert report(tmp_path / "killed")["cells"][0][figures] == report(tmp_path / "alone")["cells"][0][figures]


@pytest.mark.slow
def test_a_full_disk_loses_no_finished_attempt(tmp_path):
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    with serve_openai(lambda body: f"{body['seed']} " * 2000) as server:
        study = write_study(tmp_path, server.base_url, numbered(30), "[limits]\nconcurrency = 1")
        command = [*COMMAND, "run", study, "--out", tmp_path / "run"]
        full = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, preexec_fn=little_room, timeout=120)
        assert (full.returncode, "Traceback" in full.stderr) == (1, False)
        assert "free some space" in full.stderr
        # At most the reply that met the full disk is lost.
        stored, paid = len(attempts(tmp_path / "run")), len(server.requests)
        assert 0 < stored <= paid <= stored + 1 < 29
        toolhall("run", study, "--out", tmp_path / "run", cwd=ROOT)
    assert len(attempts(tmp_path / "run")) == 30 <= len(server.requests) <= 30 + paid - stored
