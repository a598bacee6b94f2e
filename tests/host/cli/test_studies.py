import json
import tomllib
from importlib.util import find_spec

import pytest
import typer
from typer.testing import CliRunner

from tests.support.cli import toolhall
from tests.support.needs import ROOT
from tests.support.providers import failure, in_turn, serve_openai
from tests.support.sandboxes import needs_sandbox, no_backend  # noqa: F401
from tests.support.studies import numbered, report, write_study
from toolhall import InputError, RunError
from toolhall.host.cli.application import application
from toolhall.host.cluster.connection import LOCAL
from toolhall.host.study.assumed import REPLY

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def invoke(*arguments):
    return CliRunner().invoke(application(), list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("command", [one.name or one.callback.__name__ for one in application().registered_commands])
def test_every_command_has_help_with_an_example(command):
    assert "Example: toolhall " in invoke(command, "--help").stdout


@pytest.mark.parametrize("group", [(), ("audit",), ("data",)])
def test_no_summary_of_a_command_is_cut_short(group):
    assert "..." not in invoke(*group, "--help").stdout.partition("Commands:")[2]


def test_the_version_is_the_packages():
    assert invoke("--version").stdout == f"toolhall {PROJECT['version']}\n"


def test_doctor_lists_every_extra(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    found = {one["name"]: one["works"] for one in json.loads(invoke("doctor", "--json").stdout)}
    extras = {name.removeprefix("The extra ") for name in found if name.startswith("The extra ")}
    assert extras == set(PROJECT["optional-dependencies"])
    assert found["The extra ray"] == bool(find_spec("ray"))


@pytest.mark.parametrize(
    ("words", "address"),
    [
        ("", None),
        ("--ray", LOCAL),
        ("--ray --out there", LOCAL),
        ("--ray auto", "auto"),
        ("--ray=127.0.0.1:6379 --out there", "127.0.0.1:6379"),
    ],
)
def test_the_address_of_ray_is_written_as_any_value_or_left_out(words, address):
    run = typer.main.get_command(application()).commands["run"]
    assert run.make_context("run", ["study.toml", *words.split()]).params["ray"] == address


def test_init_writes_a_study_that_plans_and_never_overwrites(tmp_path):
    assert invoke("init", tmp_path).exit_code == 0
    assert json.loads(invoke("plan", tmp_path / "study.toml", "--json").stdout)["cells"][0]["attempts"] == 12
    (tmp_path / "study.toml").unlink()
    (tmp_path / "tasks.jsonl").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        invoke("init", tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_plan_estimates_cost_and_effect_and_spends_nothing(tmp_path):
    with serve_openai(in_turn("1")) as server:
        study = write_study(tmp_path, server.base_url, numbered(48), model="price = {input = 2, output = 2}")
        one, four = (json.loads(invoke("plan", study, "--json", "--set", f"parallel.k={k}").stdout) for k in (1, 4))
        assert "23 points" in invoke("plan", study).stdout
    assert four["cells"][0]["tokens"] == 4 * one["cells"][0]["tokens"]
    assert one["cells"][0]["cost"] == pytest.approx(one["cells"][0]["tokens"] * 2e-6)
    assert not server.requests
    assert not (tmp_path / "runs").exists()


def test_tasks_that_get_no_tools_are_pointed_out(tmp_path):
    invoke("init", tmp_path)
    (tmp_path / "tasks.csv").write_text("prompt,answer,servers\nOne?,1,calculator\nTwo?,2,\n")
    plan = ("plan", tmp_path / "study.toml", "--set", "tasks.1.file=tasks.csv")
    assert "no tools in 1 of 2 tasks" in invoke(*plan).stdout
    assert "has no tools" not in invoke(*plan, "--set", "tools.view=all", "--set", "tools.only=calculator").stdout


def test_plan_counts_one_turn_where_nothing_can_answer_the_agent(tmp_path):
    invoke("init", tmp_path)
    (tmp_path / "tasks.jsonl").write_text('{"prompt": "One?", "answer": 1}')
    said = invoke("plan", tmp_path, "--json", "--set", "parallel.selectors=[]").stdout
    (cell,) = json.loads(said)["cells"]
    assert cell["tokens"] == 4 * (cell["first_prompt"] + REPLY)


@pytest.mark.parametrize(("turns", "doubted"), [(10, True), (300, False)])
def test_plan_doubts_a_budget_that_the_limit_on_turns_keeps_out_of_reach(tmp_path, turns, doubted):
    body = f'[sequential]\nbudgets = ["64k", "128k"]\n[limits]\nturns = {turns}'
    with serve_openai(in_turn("1")) as server:
        said = invoke("plan", write_study(tmp_path, server.base_url, body=body)).stdout
    assert ("128,000 within limits.turns" in said) == doubted


@pytest.mark.usefixtures("no_backend")
def test_plan_says_which_tasks_lack_a_sandbox(tmp_path):
    invoke("init", tmp_path)
    (tmp_path / "t.csv").write_text("prompt,answer,servers\nA?,1,terminal\nB?,2,python__run\nC?,3,calculator\n")
    plan = ("plan", tmp_path, "--set", "tasks.1.file=t.csv")
    assert "in 2 of the tasks. This needs a sandbox. Install bubblewrap" in invoke(*plan).stdout
    assert "needs a sandbox" not in invoke(*plan, "--set", "servers.sandbox.unconfined=true").stdout


def test_run_then_select(tmp_path):
    with serve_openai(in_turn("1", "1", "2")) as server:
        study = write_study(tmp_path, server.base_url, body="[parallel]\nk = 3")
        assert "attempts 3/3" in toolhall("run", study, cwd=ROOT).stderr
    assert (tmp_path / "runs/study/report.html").exists()
    assert invoke("select", tmp_path / "runs/study", "--selector", "majority").exit_code == 0
    assert report(tmp_path / "runs/study")["cells"][0]["selectors"]["majority"]["score"]["value"] == 1


def test_a_run_in_which_nothing_could_be_graded_fails(tmp_path):
    with serve_openai(in_turn(failure(500))) as server, pytest.raises(RunError, match="1 of 1 attempts met an error"):
        invoke("run", write_study(tmp_path, server.base_url))


def test_an_error_that_is_a_sentence_ends_once(tmp_path):
    with serve_openai(in_turn(failure(500, "It broke."))) as server, pytest.raises(RunError, match=r"broke\. Give"):
        invoke("run", write_study(tmp_path, server.base_url))


def test_bad_input_exits_with_2_and_one_line(tmp_path):
    done = toolhall("run", tmp_path / "absent.toml", code=2)
    assert (done.stdout, done.stderr) == ("", f"error: {tmp_path}/absent.toml: no such file. Check the path.\n")


@pytest.mark.slow
def test_the_starter_suite_passes_its_check():
    needs_sandbox()
    result = json.loads(invoke("check", "starter", "--json").stdout)
    assert result["reference_passed"] == result["tasks"] >= 40
    assert (result["noop_passed"], result["skipped"], result["failures"]) == (0, 0, [])


@pytest.mark.slow
def test_init_on_a_public_file_is_ready_to_run(tmp_path):
    (tmp_path / "my data").mkdir()
    (tmp_path / "my data/$t.csv").write_text("Which barks?,cat,dog,eel,B\n")
    options = '{ columns = ["question", "A", "B", "C", "answer"] }'
    with serve_openai(in_turn("Answer: B")) as server:
        words = ["init", "new", "--tasks", "my data/$t.csv", "--model", "openai/m", "--base-url", server.base_url]
        assert "--options" in toolhall(*words, cwd=tmp_path, code=2).stderr
        assert not (tmp_path / "new").exists()
        toolhall(*words, "--options", options, cwd=tmp_path)
        toolhall("run", tmp_path / "new")
    assert report(tmp_path / "new/runs/study")["cells"][0]["selectors"]["majority"]["score"]["value"] == 1


@pytest.mark.slow
def test_plan_shows_a_task_and_both_commands_name_what_the_agent_will_not_see(tmp_path):
    row = {"question": "Which\x1b barks?", "choices": ["cat", "dog"], "answer": 1, "file_name": "pets.pdf"}
    with serve_openai(in_turn("B")) as server:
        study = write_study(tmp_path, server.base_url, [row])
        said = invoke("plan", study).stdout
        assert "not shown the column 'file_name'" in toolhall("run", study).stderr
    for words in ("Which\\x1b barks?", " B. dog", "gold answer        B", "grader             choice", "'file_name'"):
        assert words in said
