"""A study that the released toolhall ran is graded again by this one, and asks its model nothing."""

import os
import subprocess
import sys

import pytest

from tests.support.file_studies import write_rows
from tests.support.providers import calls, serve_openai
from tests.support.release import released_checkout
from tests.support.studies import is_judging, report
from toolhall import run_study
from toolhall.host.models import make_model
from toolhall.host.records.models import ModelSpec

STUDY = """
[[models]]
name = "openai/scripted"
base_url = "{url}"
temperature = 0.7
[[tasks]]
file = "worked.jsonl"
[[tasks]]
file = "staged.jsonl"
[tools]
view = "task"
[parallel]
k = 2
selectors = ["majority", "pointwise"]
[sequential]
budgets = [600, 800]
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Runs the released command."""
    folder = released_checkout(tmp_path_factory.mktemp("release"))

    def run(*words):
        env = os.environ | {"PYTHONPATH": str(folder / "src")}
        done = subprocess.run([sys.executable, "-m", "toolhall", *words], env=env, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()

    return run


def script(body):
    if is_judging(body):
        return '{"verdict": "correct"}'
    if len(body["messages"]) == 2:
        return calls(("calculator__evaluate", {"expression": "6 * 7"}))
    return "Answer: 42"


@pytest.mark.slow
async def test_a_released_run_resumes_with_corrected_grades_and_no_request(released, tmp_path):
    tools = {"servers": ["calculator"]}
    write_rows(tmp_path, {"question": "6 * 7?", "answer": "6 * 7 = 42\n#### 42"} | tools, name="worked.jsonl")
    stages = [{"prompt": "6 * 7?", "answer": 42}, {"prompt": "7 * 6?", "answer": 42}]
    write_rows(tmp_path, {"stages": stages} | tools, name="staged.jsonl")
    with serve_openai(script) as server:
        (study := tmp_path / "study.toml").write_text(STUDY.format(url=server.base_url))
        released("run", study)
        before, paid = report(tmp_path / "runs/study"), len(server.requests)
        for _ in range(2):
            after = report(await run_study(study))
    assert len(server.requests) == paid
    assert [[cell["mean"]["value"] for cell in one["cells"]] for one in (before, after)] == [[0, 1], [1, 1]]
    assert after["progress"] == before["progress"]
    assert after["spend"] == before["spend"]


@pytest.mark.slow
async def test_a_cell_that_mixes_the_releases_tools_with_corrected_ones_says_so(released, tmp_path):
    for name in ("worked.jsonl", "staged.jsonl"):
        write_rows(tmp_path, {"prompt": "6 * 7?", "answer": 42, "servers": ["calculator"]}, name=name)
    with serve_openai(script) as server:
        (study := tmp_path / "study.toml").write_text(STUDY.format(url=server.base_url).partition("[sequential]")[0])
        released("run", study)
        kept = report(await run_study(study))["cells"][0]
        mixed = report(await run_study(study, None, ["parallel.k=3"]))["cells"][0]
    assert not any("upgrade" in note for note in kept["notes"])
    assert "Of the 3 attempts that called tools, 2 were made before an upgrade" in mixed["notes"][-1]


def test_the_local_model_has_the_name_that_the_release_gave_it():
    assert (
        make_model(ModelSpec(name="local/smollm2-360m", temperature=0.3), "test").identity
        == "e76a563e0d483fab56c9f42225910d7d"
    )
