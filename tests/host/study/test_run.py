import json
import sys

import pytest

import toolhall
from tests.support.providers import calls, failure, in_turn, serve_openai
from tests.support.studies import attempts, counts_once, is_judging, numbered, report, run, task_number, write_study
from toolhall.host.records.models import ModelSpec
from toolhall.host.study.jobs import RunProgress
from toolhall.host.study.selection import add_selector

APPROVE = '{"verdict": "correct"}'


async def test_k_attempts_have_private_worlds_and_seeds_of_their_own(tmp_path):
    with serve_openai(counts_once) as server:
        folder = await run(write_study(tmp_path, server.base_url, body="[parallel]\nk = 4"))
    assert [(a.index, a.answer, a.score) for _, a, _ in attempts(folder)] == [(i, "Answer: 1", 1) for i in range(4)]
    assert len({body["seed"] for body in server.requests}) == 8


async def test_extending_a_run_does_only_what_is_new(tmp_path):
    def script(body):
        return APPROVE if is_judging(body) else f"Answer: {body['seed']}"

    async def new_requests(*changes):
        before = len(server.requests)
        await run(study, *changes)
        judged = sum(map(is_judging, server.requests[before:]))
        return len(server.requests) - before - judged, judged

    with serve_openai(script) as server:
        study = write_study(tmp_path, server.base_url, numbered(2), "[parallel]\nk = 2")
        assert await new_requests() == (4, 0)
        assert await new_requests("limits.concurrency=1", "models.1.retries=3") == (0, 0)
        assert await new_requests("parallel.selectors=[pointwise, majority]") == (0, 4)
        assert await new_requests("parallel.selectors=pointwise", "parallel.k=3") == (2, 2)
        write_study(tmp_path, server.base_url, numbered(3), "[parallel]\nk = 3\nselectors = ['pointwise']")
        assert await new_requests() == (3, 3)
    assert len(attempts(tmp_path / "run")) == 9


@pytest.mark.parametrize(
    "change",
    [
        "models.1.name=openai/other",
        "models.1.temperature=0.3",
        "prompts.system=system.txt",
        "tools.only=toys__echo",
        "tools.view=task",
        "limits.turns=5",
        "seed=1",
        "tasks.1.file=other/tasks.jsonl",
    ],
)
async def test_a_changed_setting_never_reuses_an_attempt_and_loses_none(tmp_path, change):
    (tmp_path / "system.txt").write_text("Be brief.")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/tasks.jsonl").write_text('{"id": "a", "prompt": "Another prompt", "answer": "1"}')
    with serve_openai(in_turn("1", "2")) as server:
        study = write_study(tmp_path, server.base_url)
        await run(study)
        assert [a.answer for _, a, _ in attempts(await run(study, change))] == ["2"]
        assert [a.answer for _, a, _ in attempts(await run(study))] == ["1"]
    assert len(server.requests) == 2


async def test_a_corrected_gold_answer_is_graded_again_without_a_request(tmp_path):
    with serve_openai(in_turn("2")) as server:
        assert attempts(await run(write_study(tmp_path, server.base_url, numbered(1, "1"))))[0][1].score == 0
        assert attempts(await run(write_study(tmp_path, server.base_url, numbered(1, "2"))))[0][1].score == 1
    assert len(server.requests) == 1


async def test_errors_stay_in_the_denominator_and_are_run_again(tmp_path):
    down = {0, 1}

    def script(body):
        return failure(500) if task_number(body) in down else str(int(task_number(body) < 4))

    with serve_openai(script) as server:
        study = write_study(tmp_path, server.base_url, numbered(8))
        cell = report(await run(study))["cells"][0]
        assert (cell["pass_at"]["1"]["value"], cell["outcomes"]) == (2 / 8, {"completed": 6, "model_error": 2})
        down.clear()
        assert report(await run(study))["cells"][0]["pass_at"]["1"]["value"] == 4 / 8
    assert len(server.requests) == 10
    with toolhall.open_run(tmp_path / "run") as stored:
        assert stored.stored_attempts() == 10


async def test_a_failed_grader_is_only_graded_again_on_the_rebuilt_end_state(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from pathlib import Path\n"
        "def grade(workspace):\n"
        "    Path(__file__).with_name('mended').stat()\n"
        "    return (workspace / 'out.txt').read_text() == 'made'\n"
    )
    tasks = [{"id": "a", "prompt": "Write", "answer": "-", "grader": "mine.py:grade"}]
    with serve_openai(in_turn(calls(("toys__write", {"path": "out.txt", "text": "made"})), "done")) as server:
        study = write_study(tmp_path, server.base_url, tasks)
        assert [(a.outcome, a.ending) for _, a, _ in attempts(await run(study))] == [("grader_error", "completed")]
        (tmp_path / "mended").touch()
        assert [(a.outcome, a.score) for _, a, _ in attempts(await run(study))] == [("completed", 1)]
    assert len(server.requests) == 2


async def test_the_spending_cap_holds_across_commands_and_totals_come_from_the_records(tmp_path):
    with serve_openai(in_turn("1")) as server:
        body = "[limits]\nconcurrency = 1"
        study = write_study(tmp_path, server.base_url, numbered(10), body, model="price = {input = 0, output = 1e6}")
        for _ in range(2):
            with pytest.raises(toolhall.RunError, match="spending cap"):
                await run(study, "limits.run_cost=5")
            assert len(server.requests) == len(attempts(tmp_path / "run")) == 5
        folder = await run(study, "limits.run_cost=50")
    with toolhall.open_run(folder) as stored:
        assert stored.spent()["openai/scripted"].requests == len(server.requests) == 10
    assert report(folder)["cells"][0]["outcomes"] == {"completed": 10}


async def test_a_judge_that_approves_everything_scores_pass_at_1(tmp_path):
    def script(body):
        return APPROVE if is_judging(body) else ["Answer: 1", "Answer: 2", failure(500), ""][body["seed"] % 4]

    with serve_openai(script) as server:
        study = write_study(tmp_path, server.base_url, numbered(6), "[parallel]\nk = 4\nselectors = ['pointwise']")
        cell = report(await run(study))["cells"][0]
    assert 0 < cell["pass_at"]["1"]["value"] < cell["pass_at"]["4"]["value"]
    assert cell["selectors"]["pointwise"]["score"]["value"] == pytest.approx(cell["pass_at"]["1"]["value"], abs=1e-12)


async def test_an_external_verifier_is_added_beside_self_choice_and_outlives_a_resume(tmp_path):
    def agent(body):
        return APPROVE if is_judging(body) else f"Answer: {'right' if body['seed'] % 2 else 'mistaken'}"

    def verifier(body):
        return json.dumps({"verdict": "incorrect" if "mistaken" in str(body) else "correct"})

    with serve_openai(agent) as own, serve_openai(verifier) as other:
        body = "[parallel]\nk = 4\nselectors = ['pointwise']"
        study = write_study(tmp_path, own.base_url, numbered(5, "right"), body)
        folder = await run(study)
        await add_selector(folder, "pointwise", ModelSpec(name="openai/wise", base_url=other.base_url), RunProgress())
        cell = report(await run(study))["cells"][0]
    assert {label: row["gap_closed"]["value"] for label, row in cell["selectors"].items()} == pytest.approx(
        {"pointwise": 0, "pointwise@openai/wise": 1}
    )


async def test_neither_the_gold_answer_nor_the_key_goes_where_it_should_not(tmp_path, monkeypatch, caplog):
    key = "sk-test-0123456789abcdef"
    monkeypatch.setenv("MY_KEY", key)

    def script(body):
        return APPROVE if is_judging(body) else [failure(500, f"bad {key}"), f"It is {key}"][task_number(body)]

    with serve_openai(script, key=key) as server:
        body = "[parallel]\nk = 2\nselectors = ['majority', 'pointwise', 'pairwise']\n[sequential]\nbudgets = [1500]"
        folder = await run(
            write_study(tmp_path, server.base_url, numbered(2, "MARKER"), body, model='api_key_env = "MY_KEY"')
        )
    assert any(map(is_judging, server.requests))
    assert "MARKER" not in str(server.requests)
    assert [a.answer for task, a, _ in attempts(folder) if task == "t1"] == ["It is [redacted]"] * 3
    assert key not in caplog.text
    assert not [file for file in folder.iterdir() if key.encode() in file.read_bytes()]


@pytest.mark.slow
async def test_a_study_calls_the_tools_of_the_real_time_server(tmp_path):
    def script(body):
        if (last := body["messages"][-1])["role"] == "tool":
            return f"Answer: {json.loads(last['content'])['time_difference']}"
        return calls(
            ("time__convert_time", {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"})
        )

    servers = {"time": {"command": sys.executable, "args": ["-m", "mcp_server_time"]}}
    with serve_openai(script) as server:
        folder = await run(write_study(tmp_path, server.base_url, numbered(1, "+9.0h"), servers=servers))
    assert [(a.calls, a.score) for _, a, _ in attempts(folder)] == [(1, 1)]
    # Its tools say that they only read.
    assert report(folder)["cells"][0]["comparable"]


async def test_a_call_can_end_the_work_and_a_server_gets_its_options(tmp_path):
    with serve_openai(in_turn(calls(("toys__submit", {"answer": "1"}), ("toys__increment", {})))) as server:
        study = write_study(tmp_path, server.base_url, body="[servers.toys]\nfarewell = 'Ciao'")
        ((_, attempt, messages),) = attempts(await run(study))
        assert (attempt.outcome, attempt.score, len(server.requests)) == ("completed", 1, 1)
        assert (messages[-2].content, messages[-1].fault) == ("Ciao", "denied")
        assert attempts(await run(study, "servers.toys.farewell=Adieu"))[0][2][-2].content == "Adieu"
        with pytest.raises(toolhall.InputError, match="Did you mean 'farewell'"):
            await run(study, "servers.toys.farwell=Adieu")
