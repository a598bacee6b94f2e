"""A study whose scaffold has no model of the study's."""

import json

import pytest

from tests.host.cluster.test_scheduler import threads  # noqa: F401
from tests.support.cli import in_process
from tests.support.providers import serve_openai
from tests.support.scaffolds import write_study_without_models
from tests.support.studies import attempts, report, run
from toolhall import InputError
from toolhall.host.study.file import read_study
from toolhall.host.study.plan import open_plan

COUNTS = """
assert not [name for name in os.environ if name.startswith(("OPENAI", "ANTHROPIC", "GEMINI", "TOOLHALL_MODEL"))]
print(call("toys__increment"))
"""


@pytest.mark.slow
def test_it_is_planned_run_resumed_and_reported_under_its_own_name(tmp_path):
    study = write_study_without_models(tmp_path, COUNTS, body='[parallel]\nk = 2\nselectors = ["consensus"]')
    planned = in_process("plan", study).stdout
    assert "mine on tasks" in planned
    assert "not recorded" in planned
    assert "about 0" not in planned
    in_process("run", study, "--out", folder := tmp_path / "run")
    first = [attempt.id for _, attempt, _ in attempts(folder)]
    in_process("run", folder, "--set", "parallel.k=3")
    assert [attempt.id for _, attempt, _ in attempts(folder)][:2] == first
    (cell,) = report(folder)["cells"]
    assert (cell["model"], cell["tokens_per_attempt"], cell["calls"]) == ("mine", None, 3)
    assert (cell["pass_at"]["3"]["value"], cell["progress"]["missing_selections"]) == (1, 0)
    assert "tokens and cost are not recorded" in " ".join(in_process("report", folder).stdout.split())


async def test_a_cluster_s_worker_runs_it(tmp_path, threads):  # noqa: F811
    folder = await threads.run(write_study_without_models(tmp_path, COUNTS))
    assert [(made.score, made.calls) for _, made, _ in attempts(folder)] == [(1, 1)]
    assert threads.workers


def test_a_judge_s_tokens_are_forecast_without_the_scaffold_s(tmp_path):
    body = '[parallel]\nselectors = ["pointwise"]\njudge = "openai/judge"\n[[judges]]\nname = "openai/judge"\n'
    study = write_study_without_models(tmp_path, COUNTS, body=body + 'base_url = "http://127.0.0.1:1/v1"')
    (cell,) = json.loads(in_process("plan", study, "--json").stdout)["cells"]
    assert (cell["agent_recorded"], cell["tokens"] > 0) == (False, True)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("[sequential]\nbudgets = ['8k']", r"\[sequential\] counts tokens.*Name its model under"),
        ("[limits]\ntokens = 5", "limits.tokens counts tokens"),
        ("[limits]\nrun_cost = 5", "limits.run_cost counts tokens"),
        ("[oversight.detectors.spend]\ntokens = 5", "`spend` counts tokens"),
        ("[parallel]\nselectors = ['pointwise']", "needs a judge.*Add judge ="),
        ("[[scaffolds]]\npreset = 'toolhall'", "has no model of its own"),
        ("[[strategies]]\nname = 'beam'", "cannot pause or fork"),
    ],
)
async def test_what_needs_a_model_is_refused(tmp_path, body, says):
    with pytest.raises(InputError, match=f"(?s){says}"):
        await run(write_study_without_models(tmp_path, COUNTS, body=body))


async def test_it_asks_a_model_of_its_own_with_a_key_that_is_not_stored_and_only_in_an_attempt(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-of-its-own-123")
    code = """
body = {"model": "own", "messages": [{"role": "user", "content": told}]}
reply, _ = post(os.environ["OWN"], body, authorization="Bearer " + os.environ["OPENAI_API_KEY"])
print(os.environ["OPENAI_API_KEY"], "Answer:", reply["choices"][0]["message"]["content"])
"""
    with serve_openai(lambda _: "1", key=key) as server:
        body = f'keys = ["OPENAI_API_KEY"]\nenv = {{OWN = "{server.base_url}/chat/completions"}}'
        folder = await run(write_study_without_models(tmp_path, code, body=body), "servers.sandbox.unconfined=true")
    ((_, made, _),) = attempts(folder)
    assert (made.score, made.usage.requests, len(server.requests)) == (1, 0, 1)
    assert not [file for file in folder.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]


async def test_a_network_is_a_caveat(tmp_path):
    async with open_plan(read_study(write_study_without_models(tmp_path, COUNTS, body="network = true"))) as plan:
        assert "had a network" in str(plan.cells[0].cell.caveats)
