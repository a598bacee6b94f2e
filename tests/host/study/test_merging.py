import shutil

import anyio
import pytest

from tests.support.cli import in_process, toolhall
from tests.support.needs import ROOT
from tests.support.providers import in_turn, serve_openai
from tests.support.studies import attempts, numbered, report, write_study
from toolhall import run_study


def test_merge_joins_runs_and_refuses_what_differs(tmp_path):
    with serve_openai(lambda body: "1" if body["seed"] % 2 else "0") as server:
        study = write_study(tmp_path, server.base_url, numbered(4), '[parallel]\nk = 2\nselectors = "majority"')
        parts = {
            "whole": [],
            "a": ["tasks.1.ids=[t0,t1]"],
            "b": ["tasks.1.ids=[t2,t3]"],
            "c": ["tasks.1.ids=[t3]", "seed=1"],
        }
        for name, changes in parts.items():
            anyio.run(run_study, study, tmp_path / name, changes)
        toolhall("merge", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "both")
        paid = len(server.requests)
        merged, whole = (report(tmp_path / name) for name in ("both", "whole"))
        assert [merged[key] for key in ("cells", "spend", "progress")] == [
            whole[key] for key in ("cells", "spend", "progress")
        ]
        anyio.run(run_study, study, tmp_path / "both")
        assert len(server.requests) == paid
    assert (
        "with another setting"
        in toolhall("merge", tmp_path / "a", tmp_path / "c", "--out", tmp_path / "no", code=2).stderr
    )
    assert not (tmp_path / "no").exists()


def test_a_merge_counts_once_what_two_folders_have_from_one_run(tmp_path):
    def merged(*names):
        in_process("merge", *(tmp_path / name for name in names), "--out", out := tmp_path / "".join(names))
        return report(out)["spend"]["openai/scripted"]["usage"]["requests"]

    with serve_openai(in_turn("1")) as server:
        study = write_study(tmp_path, server.base_url, numbered(4))
        anyio.run(run_study, study, tmp_path / "a", ["tasks.1.ids=[t0,t1]"])
        shutil.copytree(tmp_path / "a", tmp_path / "b")
        anyio.run(run_study, study, tmp_path / "a", ["tasks.1.ids=[t0,t1,t2]"])
        anyio.run(run_study, study, tmp_path / "b", ["tasks.1.ids=[t0,t1,t3]"])
        assert merged("a", "b") == merged("ab", "a") == len(server.requests) == 4
        anyio.run(run_study, study, tmp_path / "c", ["tasks.1.ids=[t0,t1]"])
        assert merged("ab", "c") == len(server.requests) == 6


def test_a_merge_counts_a_released_run_and_its_copy_once(tmp_path):
    first, second = (shutil.copytree(ROOT / "tests/runs/format-1", tmp_path / name) for name in "ab")
    in_process("merge", first, second, "--out", tmp_path / "both")
    assert report(tmp_path / "both")["spend"] == report(first)["spend"]


@pytest.mark.slow
def test_runs_that_differ_only_in_their_grader_merge_after_the_remedy(tmp_path):
    with serve_openai(in_turn("1")) as server:
        for name, right in (("a", "1"), ("b", "2")):
            study = write_study(tmp_path, server.base_url, [{"id": "a", "prompt": "Go.", "grader": "checks.py:check"}])
            (tmp_path / "checks.py").write_text(f"def check(answer):\n    return answer == {right!r}\n")
            toolhall("run", study, "--out", tmp_path / name)
        words = ("merge", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "both")
        assert "Give both studies the same grader, and run each again" in in_process(*words, code=2).stderr
        toolhall("run", study, "--out", tmp_path / "a")
        in_process(*words)
    assert ([one.score for _, one, _ in attempts(tmp_path / "both")], len(server.requests)) == ([0], 2)
