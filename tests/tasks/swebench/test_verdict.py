import importlib.util
import json

import pytest

from tests.support.needs import missing, shared
from toolhall.tasks.swebench import rows, scripts, verdict
from toolhall.tasks.swebench.projects import PROJECTS


@pytest.fixture(scope="module")
def instances():
    if not importlib.util.find_spec("swebench"):
        missing("needs the swebench extra")
    return {instance.instance_id: instance for instance in rows.read(shared("data/swebench/verified_sample.jsonl"))}


def framed(log, code=None):
    ending = "" if code is None else f">>>>> Test Exit Code: {code}\n"
    return f">>>>> Start Test Output\n{log}\n>>>>> End Test Output\n{ending}"


@pytest.mark.slow
def test_every_recorded_log_gives_its_recorded_statuses_and_verdict(instances):
    logs = sorted(shared("data/swebench/logs").glob("*.log"))
    assert len(logs) == 40
    for path in logs:
        instance, log = instances[path.name.split(".")[0]], framed(path.read_text())
        recorded = json.loads(path.with_suffix(".json").read_text())
        grade = verdict.grade(instance, log)
        assert verdict.statuses(instance, log) == recorded["status_map"], path.name
        assert grade.details["resolution"] == recorded["resolution"], path.name
        assert grade.score == (recorded["resolution"] == "RESOLVED_FULL")


def test_a_clean_log_from_a_command_that_failed_is_not_believed(instances):
    log = shared("data/swebench/logs/django__django-16877.gold.log").read_text()
    assert [verdict.grade(instances["django__django-16877"], framed(log, code)).score for code in (0, 1)] == [1, 0]


def test_each_project_has_the_parser_that_the_makers_give_it(instances):
    from swebench.harness.log_parsers import PARSER_REGISTRY, python

    assert {instance.repo for instance in instances.values()} == set(PROJECTS)
    for repo, project in PROJECTS.items():
        assert PARSER_REGISTRY[project.parser] is python.MAP_REPO_TO_PARSER_PY[repo]


def test_early_astropy_prints_a_line_for_each_test_since_its_pytest_sums_up_no_passes(instances):
    late = next(one for one in instances.values() if one.repo == "astropy/astropy")
    early = late.model_copy(update={"version": "1.3"})
    assert ["pytest -rA -vv -o " in scripts.run_tests(one, None) for one in (early, late)] == [True, False]
    assert "pytest -rA" not in scripts.run_tests(early, "own")
    log = "".join(f"{test} PASSED\n" for test in (*early.fail_to_pass, *early.pass_to_pass))
    assert verdict.grade(early, framed(log)).score == 1
