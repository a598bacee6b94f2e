"""The makers' latest release: assertions that a judge checks, a new look-up tool, and a new domain."""

import json
import shutil

import pytest

from tests.support.needs import shared
from tests.support.providers import calls, serve_openai
from tests.support.studies import attempts, report, run
from tests.support.tau2 import write_study
from toolhall.host.episode import Episode
from toolhall.host.pool.pool import Pool
from toolhall.host.records.tasks import Source
from toolhall.host.study.file import read_study
from toolhall.host.study.sources import load_tasks
from toolhall.tasks.tau2 import suite
from toolhall.tasks.tau2.domains import SERVERS


@pytest.fixture
def latest(tmp_path):
    domains = tmp_path / "latest/domains"
    for name in (*SERVERS, "banking_knowledge", "mock"):
        (domains / name).mkdir(parents=True)
        if name in SERVERS:
            for file in shared(f"data/tau2/domains/{name}").iterdir():
                (domains / name / file.name).symlink_to(file)
        else:
            (domains / name / "tasks.json").write_text('[{"id": "task_001"}, {"id": "task_002"}]')
    (domains / "retail/tasks.json").unlink()
    shutil.copyfile(shared("data/tau2-latest/retail-tasks.json"), domains / "retail/tasks.json")
    return domains.parent


async def test_all_retail_tasks_load_with_a_judge_and_those_that_need_one_are_skipped_without(latest):
    judged, plain = (suite.load(Source("test", latest, {"domains": "retail"}, judged=one)) for one in (True, False))
    assert (len(judged.tasks), judged.skipped) == (114, {})
    assert {task.id for task in judged.tasks if task.grader.needs_judge} == set(plain.skipped)
    assert len(plain.skipped) == 40
    assert "lacks get_item_details" in judged.caveats[-1]
    looks_up = next(task for task in judged.tasks if task.id == "retail/21")
    async with Episode(Pool({"retail": SERVERS["retail"].server})) as episode:
        await episode.set_up(looks_up)
        await looks_up.reference(episode)
        assert {call.fault for call in episode.calls} == {None}


@pytest.mark.slow
def test_a_domain_without_a_server_is_named_as_skipped(latest):
    (latest / "study.toml").write_text('[[tasks]]\nsuite = "tau2"\ndata = "."\njudge = "openai/judge"\n')
    study = read_study(latest / "study.toml")
    loaded = load_tasks(study, *study.sources[0], {})
    assert len(loaded.tasks) == 278
    assert loaded.skipped == {
        f"banking_knowledge/task_00{n}": "this suite has no server for the domain banking_knowledge" for n in (1, 2)
    }


@pytest.mark.parametrize(
    ("acts", "verdict", "result", "asked"),
    [
        (True, "met", ("completed", 1), 1),
        (True, "unmet", ("completed", 0), 1),
        (True, "unsure", ("grader_error", 0), 1),
        (False, "met", ("completed", 0), 0),
    ],
)
async def test_the_reward_needs_both_the_database_and_the_judge(latest, acts, verdict, result, asked):
    rows = json.loads((latest / "domains/retail/tasks.json").read_text())
    row = next(row for row in rows if row["evaluation_criteria"].get("nl_assertions"))
    criteria, prompts = row["evaluation_criteria"], []

    def script(body):
        if body["model"] == "agent":
            gold = [(f"retail__{action['name']}", action["arguments"]) for action in criteria["actions"]]
            return calls(*gold) if acts and len(body["messages"]) == 2 else "We have ten of them."
        if criteria["nl_assertions"][0] not in (text := body["messages"][0]["content"]):
            return "###STOP###"
        prompts.append(text)
        return json.dumps({"verdict": verdict})

    with serve_openai(script) as server:
        study = write_study(latest, server.base_url, [f"retail/{row['id']}"], only=["retail"])
        own = 'data = "."\njudge = "openai/customer"\noptions = {domains = "retail"}'
        study.write_text(study.read_text().replace(f"data = {json.dumps(str(shared('data/tau2')))}", own))
        await run(study)
    ((_, attempt, _),) = attempts(latest / "run")
    assert (attempt.outcome, attempt.score) == result
    assert ["> We have ten of them." in prompt for prompt in prompts] == [True] * asked
    assert any("NL_ASSERTION" in caveat for caveat in report(latest / "run")["cells"][0]["caveats"])
