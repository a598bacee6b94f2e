"""`toolhall branch`, on an attempt that goes astray at a known turn."""

import json

import pytest

from tests.support.cli import in_process
from tests.support.providers import calls, serve_openai
from tests.support.studies import numbered, report, write_study

STEPS, ASTRAY = 6, 4


class Agent:
    """It counts to six. At first it goes astray in its fourth turn, and once `careful` it never does."""

    def __init__(self):
        self.careful, self.tool = False, "toys__increment"

    def __call__(self, body):
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        if body["model"] == "other" or body["messages"][-1]["content"] == "Say six.":
            return "6"
        if len(results) == STEPS:
            return results[-1]
        astray = len(results) == ASTRAY - 1 and not self.careful
        return calls(("toys__echo", {"text": "0"}) if astray else (self.tool, {}))


@pytest.fixture
def lost(tmp_path):
    with serve_openai(agent := Agent()) as server:
        study = write_study(tmp_path, server.base_url, numbered(1, "6"))
        in_process("run", study, "--out", tmp_path / "run")
        agent.careful = True

        def branch(*flags, code=0):
            return in_process("branch", tmp_path / "run", "--task", "t0", "--attempt", 0, *flags, code=code)

        yield branch, server


def scores(done):
    return {one["turn"]: one["score"]["value"] for one in json.loads(done.stdout)["turns"]}


@pytest.mark.slow
def test_a_scan_states_its_cost_finds_the_turn_and_is_kept(lost, tmp_path):
    (branch, server), before = lost, report(tmp_path / "run")["cells"]
    done = branch("--scan", "--json", "--k", 4)
    found, asked = json.loads(done.stdout), len(server.requests)
    assert done.stderr.startswith("Up to 16 continuations.")
    assert scores(done) == {0: 1, 3: 1, 4: 0, 5: 0}
    assert found["scan"] == {"lost_at": ASTRAY, "p": pytest.approx(1 / 70)}
    assert found["turns"][0]["score"]["low"] == pytest.approx(0.025 ** (1 / 4))
    assert asked == 7 + 4 * (7 + 4 + 3 + 2)
    assert len({body["seed"] for body in server.requests}) == asked

    assert "The attempt was lost at turn 4." in branch("--scan", "--k", 4).stdout
    assert "may be chance" in branch("--scan", "--k", 2).stdout
    assert (len(server.requests), report(tmp_path / "run")["cells"]) == (asked, before)


def test_a_hint_or_another_model_saves_a_lost_attempt(lost):
    branch, server = lost
    flags = ["--turn", 5, "--k", 2, "--json"]
    assert scores(branch(*flags)) == {5: 0}
    assert scores(branch(*flags, "--say", "Say six.")) == {5: 1}
    assert scores(branch(*flags, "--model", "openai/other", "--base-url", server.base_url)) == {5: 1}


def test_what_cannot_be_branched_is_refused(lost):
    branch, server = lost
    for flags, words in (
        ([], "either --turn or --scan"),
        (["--turn", 8], "Give 0 to 7"),
        (["--turn", 1, "--attempt", 1], "no attempt 1"),
        (["--turn", 1, "--task", "t9"], "t9"),
        (["--turn", 1, "--cell", "view=none"], "--cell"),
    ):
        assert words in branch(*flags, code=2).stderr
    assert len(server.requests) == 7


def test_a_world_that_turns_out_otherwise_is_not_graded(tmp_path):
    with serve_openai(lambda body: "1" if len(body["messages"]) > 2 else calls(("toys__stamp", {}))) as server:
        in_process("run", write_study(tmp_path, server.base_url, body="[parallel]\nk = 2"), "--out", tmp_path / "run")
        done = in_process("branch", tmp_path / "run", "--task", "a", "--attempt", 1, "--turn", 1, code=1)
    assert "The world of turn 1 cannot be rebuilt" in done.stderr
