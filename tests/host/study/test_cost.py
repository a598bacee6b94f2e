import json
from decimal import Decimal

import pytest
from genai_prices.data import providers
from genai_prices.types import ModelPrice
from typer.testing import CliRunner

from tests.support.providers import calls, in_turn, serve_anthropic, serve_openai, verbatim
from tests.support.providers_load import PromptCache
from tests.support.studies import is_judging, numbered, report, task_number, write_study
from toolhall import InputError
from toolhall.host.cli.application import application

PRICE = "price = {input = 2, output = 10, cached = 0.2}"
SWEEP = '[sequential]\nbudgets = ["8k", "16k", "24k"]\n[limits]\nturns = 200'
GPT = next(
    model for provider in providers if provider.id == "openai" for model in provider.models if model.id == "gpt-4o"
)


def invoke(*arguments):
    result = CliRunner().invoke(application(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def run(study, *more):
    invoke("run", study, "--out", study.parent / "run", *more)
    return report(study.parent / "run")


def plan(study, *more):
    return json.loads(invoke("plan", study, "--json", "--out", study.parent / "run", *more).stdout)


def named(study, name):
    study.write_text(study.read_text().replace("openai/scripted", name))
    return study


def long_replies(body):
    return "word " * (16_000 + 1_500 * (task_number(body) * 3 % 5 - 2)) + "\nAnswer: 1"


def cached_sweep():
    cache = PromptCache(0)

    def script(body):
        usage = cache(body).body["usage"] | {"completion_tokens": (size := 450 + 50 * (task_number(body) * 3 % 5))}
        return verbatim({"choices": [{"message": {"content": "word" * size + "\nAnswer: 1"}}], "usage": usage})

    return script


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "body"), [(long_replies, "[parallel]\nk = 2"), (cached_sweep(), SWEEP)], ids=["long", "sweep"]
)
def test_after_a_pilot_the_estimate_is_within_a_quarter_of_the_cost(tmp_path, script, body):
    with serve_openai(script) as server:
        study = write_study(tmp_path, server.base_url, numbered(10), body, model=PRICE)
        before = plan(study)
        assert not (tmp_path / "run").exists()
        pilot = run(study, "--pilot", 3)
        after, asked = plan(study), len(server.requests)
        whole = run(study)
        assert {task_number(body) for body in server.requests[asked:]} == set(range(3, 10))
    cost = whole["cost"]
    print(cost, *[(p["total"]["low"]["cost"], p["total"]["cost"], p["total"]["high"]["cost"]) for p in (before, after)])
    assert before["total"]["low"]["cost"] < cost < before["total"]["high"]["cost"]
    assert after["total"]["cost"] == pytest.approx(cost, rel=0.25)
    assert before["total"]["low"]["cost"] < after["total"]["low"]["cost"] < cost
    assert cost < after["total"]["high"]["cost"] < before["total"]["high"]["cost"]
    assert after["total"]["cost"] - after["remaining"]["cost"] == pytest.approx(pilot["cost"])
    assert after["remaining"]["attempts"] == pilot["progress"]["missing"] == whole["progress"]["planned"] * 0.7
    assert (whole["not_shown"], whole["progress"]["missing"]) == (0, 0)
    done = plan(study)
    assert (done["remaining"]["attempts"], done["remaining"]["cost"]) == (0, 0)
    assert done["total"]["high"]["cost"] == pytest.approx(cost)


@pytest.mark.slow
@pytest.mark.parametrize("judge", ["judge", "openai/scripted"])
def test_a_pilot_measures_graders_and_selectors(tmp_path, judge):
    def script(body):
        if is_judging(body):
            return "word " * 4000 + '\n{"verdict": "correct"}'
        return f"Take {body.get('seed')}.\nAnswer: 1"

    with serve_openai(script) as server:
        body = f'[parallel]\nk = 3\nselectors = ["pointwise@{judge}"]\n'
        body += f'[[judges]]\nname = "openai/j"\nlabel = "judge"\nbase_url = "{server.base_url}"\n{PRICE}'
        study = write_study(
            tmp_path, server.base_url, [task | {"grader": "judge"} for task in numbered(12)], body, model=PRICE
        )
        study.write_text(study.read_text().replace("[tools]", f'judge = "{judge}"\n[tools]'))
        run(study, "--pilot", 4)
        after = plan(study)
        cost = run(study)["cost"]
    assert cost > 2 * 12 * 3 * 0.05
    assert after["total"]["cost"] == pytest.approx(cost, rel=0.1)


def test_a_pilot_says_that_it_is_unfinished_and_plan_leaves_its_folder_alone(tmp_path):
    with serve_openai(in_turn("1")) as server:
        study = write_study(tmp_path, server.base_url, numbered(5), model=PRICE)
        said = invoke("run", study, "--out", tmp_path / "run", "--pilot", 2)
    assert "unfinished. Missing: 3 of 5" in said.stdout
    files = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    text = invoke("plan", study, "--out", tmp_path / "run").stdout
    for words in ("attempts left      3", "measured on        2 of", "spent so far", "From the study."):
        assert words in text
    assert files == {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    changed = plan(study, "--set", "seed=5")
    assert (changed["remaining"]["attempts"], changed["cells"][0]["measured_tasks"]) == (5, 0)


def test_the_estimate_allows_for_longer_prompts_than_the_pilots(tmp_path):
    tasks = [task | {"prompt": task["prompt"] + " more" * 4000 * (n >= 3)} for n, task in enumerate(numbered(8))]
    with serve_openai(in_turn("1")) as server:
        study = write_study(tmp_path, server.base_url, tasks, model=PRICE)
        run(study, "--pilot", 3)
        assert plan(study)["total"]["cost"] == pytest.approx(run(study)["cost"], rel=0.1)


@pytest.mark.slow
def test_an_unmeasured_sweep_is_estimated_with_the_cache(tmp_path):
    with serve_openai(cached_sweep()) as server:
        study = write_study(
            tmp_path, server.base_url, numbered(2), SWEEP, model="price = {input = 2, output = 0, cached = 0.2}"
        )
        assert plan(study)["total"]["cost"] == pytest.approx(run(study)["cost"], rel=0.25)


def test_anthropics_forced_answers_pay_for_the_messages(tmp_path):
    def fresh_tokens(name, servers, *more):
        tasks = [{"prompt": "One?", "answer": "1", "servers": servers}]
        price = "price = {input = 1e6, output = 0, cached = 0, cache_write = 0}"
        with serve_anthropic(in_turn(calls())) as server:
            study = named(write_study(tmp_path, server.base_url, tasks, SWEEP, model=price), name)
            return plan(study, "--set", "tools.view=task", *more)["total"]["cost"]

    assert fresh_tokens("anthropic/m", ["toys"]) == pytest.approx(48_000, rel=0.15)
    assert fresh_tokens("openai/m", ["toys"]) < 3_000
    assert fresh_tokens("anthropic/m", []) < 3_000
    assert fresh_tokens("anthropic/m", [], "--set", "models.1.cache=false") > 400_000


def test_a_long_prompt_costs_more_in_the_spend_the_caps_and_the_estimate(tmp_path):
    def script(body):
        usage = {"prompt_tokens": 3000 if len(body["messages"][1]["content"]) > 9000 else 1000, "completion_tokens": 1}
        return verbatim({"choices": [{"message": {"content": "Answer: 1"}}], "usage": usage})

    tasks = [{"id": f"t{n}", "prompt": f"Task {n}" + "." * 12_000 * (n % 2), "answer": "1"} for n in range(6)]
    price = "price = {input = 1e3, output = 0, tiers = [{above = 2000, input = 1e4, output = 0}]}"
    with serve_openai(script) as server:
        study = write_study(tmp_path, server.base_url, tasks, 'view = "task"\n[limits]\nconcurrency = 1', model=price)
        assert plan(study)["total"]["cost"] == pytest.approx(90, rel=0.15)
        with pytest.raises(Exception, match="cap is reached: 62 of"):
            run(study, "--set", "limits.run_cost=40")
        whole = run(study)
    assert whole["cost"] == pytest.approx(93)
    assert whole["cells"][0]["outlays"][0]["cost"] == pytest.approx(93 / 6)
    assert "tiers" not in invoke("export", tmp_path / "run", "--format", "csv").stdout


def test_a_run_keeps_its_prices_and_attempts_when_the_list_changes(tmp_path, monkeypatch):
    body = '[limits]\ncost = 5\n[oversight.detectors]\nspend = {cost = 4, action = "stop"}'
    with serve_openai(in_turn("1")) as server:
        study = named(write_study(tmp_path, server.base_url, numbered(2), body), "openai/gpt-4o")
        first = run(study, "--pilot", 1)
        assert "genai-prices" in plan(study)["prices"]["openai/gpt-4o"]["source"]
        monkeypatch.setattr(GPT, "prices", ModelPrice(input_mtok=Decimal(900), output_mtok=Decimal(900)))
        assert json.loads(invoke("plan", study, "--json").stdout)["prices"]["openai/gpt-4o"]["price"]["input"] == 900
        invoke("select", tmp_path / "run", "--selector", "pointwise")
        spent = report(tmp_path / "run")["cost"]
        whole = run(study)
    assert whole["not_shown"] == 0
    assert whole["cost"] == pytest.approx(2 * spent)
    assert whole["provenance"]["models"] == first["provenance"]["models"]


def test_a_run_without_a_price_keeps_its_attempts_when_the_list_gains_one(tmp_path, monkeypatch):
    with serve_openai(in_turn("1")) as server:
        study = named(write_study(tmp_path, server.base_url, numbered(2)), "openai/gpt-4o")
        with monkeypatch.context() as older:
            older.setattr(GPT, "prices", ModelPrice())
            assert run(study)["cost"] is None
        assert run(study)["cost"] > 0
    assert len(server.requests) == 2


def test_a_listed_window_only_warns(tmp_path):
    with serve_openai(in_turn("word " * 3000 + "\nAnswer: 1")) as server:
        study = named(write_study(tmp_path, server.base_url, body='[sequential]\nbudgets = ["12k"]'), "openai/gpt-4")
        assert any("window of 8,192" in note for note in plan(study)["notes"])
        assert run(study)["cells"][0]["budgets"][0]["unreached"] == 0
        with pytest.raises(InputError, match="window of 8,192"):
            plan(study, "--set", "models.1.window=8192")
