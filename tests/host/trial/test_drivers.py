"""The same work gives the same attempt, whatever drives its trial."""

import json
from contextlib import suppress

import anyio
import pytest
from mcp import MCPError

import toolhall
from tests.support import scripted_work
from tests.support.hosts import call, hosting, post
from tests.support.providers import calls, serve_openai
from tests.support.sandboxes import needs_sandbox
from tests.support.scaffolds import ENTRY, write_scaffold
from tests.support.scripted_work import STEPS
from tests.support.studies import attempts, run
from toolhall.host.records.messages import calls_of
from toolhall.host.study.check import check_suite
from toolhall.host.util.concurrency import gather

SUITE = f"{scripted_work.__file__}:suite"
COUNT, HAND_IN = ["toys__increment", None], ["game__hand_in", None]
EXPECTED = {
    "plain": ["42", "completed", 1, [COUNT]],
    "handed in": ["42", "completed", 1, [COUNT, HAND_IN]],
    "handed in nothing": ["", "completed", 0, [HAND_IN]],
    "lost the game": ["", "invalid_action", 0, [HAND_IN]],
    "dialogue": ["42", "completed", 1, [COUNT]],
    "hung up on": ["", "stopped", 0, []],
    "stages": ["41", "completed", 0.5, [COUNT]],
    "too slow": ["", "time_limit", 0, [COUNT, ["toys__sleep", "timeout"]]],
}


class Work:
    def __init__(self, name, folder, url, seconds):
        self.name, self.steps, self.folder = name, STEPS[name], folder
        self.options = {"work": name, "seconds": seconds}
        self.study = folder / "study.toml"
        self.study.write_text(
            f'[[models]]\nname = "openai/scripted"\nbase_url = "{url}"\n[[tasks]]\nsuite = {json.dumps(SUITE)}\n'
            f'options = {{work = "{name}"}}\n[tools]\nview = "task"\nonly = ["toys", "game"]\n'
            f"[limits]\nseconds = {seconds}\n"
        )

    def stored(self):
        ((_, attempt, messages),) = attempts(self.folder / "run")
        return facts(attempt, messages)


def facts(attempt, messages):
    made = [[one.name, one.fault] for one in calls_of(messages)]
    assert attempt.calls == len(made)
    return [attempt.answer, attempt.outcome, attempt.score, made]


def model_for(name):
    def reply(body):
        said = body["messages"]
        if any("once more" in str(message.get("content")).lower() for message in said) or body.get("tool_choice"):
            return EXPECTED[name][0] or "I have no answer."
        step = STEPS[name][sum(message["role"] == "assistant" for message in said)]
        return step if isinstance(step, str) else calls(tuple(step))

    return reply


async def study(work):
    await run(work.study)
    return work.stored()


async def sweep(work):
    (work.folder / "press.txt").write_text("Once more. " * 1000)
    await run(work.study, "sequential.budgets=[2500]", "prompts.press=press.txt")
    return work.stored()


async def scaffold(work):
    needs_sandbox()
    code = f"""
done = len(open("done").read()) if os.path.exists("done") else 0
for step in {work.steps!r}[done:]:
    with open("done", "a") as file:
        file.write(".")
    if isinstance(step, str):
        sys.exit(print(step))
    call(step[0], **step[1])
"""
    write_scaffold(work.folder, code)
    work.study.write_text(work.study.read_text() + ENTRY)
    return await study(work)


async def mcp_client(work):
    speaks = work.name in ("dialogue", "hung up on", "stages")
    async with hosting(work.study) as http:
        episode = await post(http, "/episodes", task="t")
        for step in work.steps if speaks else work.steps[:-1]:
            with suppress(MCPError, ExceptionGroup):
                await call(episode, *(("counterpart__say", {"message": step}) if isinstance(step, str) else step))
        await http.post(f"/episodes/{episode['id']}/finish", json={} if speaks else {"answer": work.steps[-1]})
        with anyio.fail_after(30):
            while not attempts(work.folder / "run"):  # noqa: ASYNC110
                await anyio.sleep(0.05)
    return work.stored()


def as_action(step):
    return step if isinstance(step, str) else {"tool_calls": [{"function": {"name": step[0], "arguments": step[1]}}]}


async def trainer(work):
    async with toolhall.open_environment(work.study, out=work.folder / "run") as environment:
        await environment.reset("t")
        for step in work.steps:
            if (await environment.step(as_action(step))).done:
                break
    return work.stored()


async def program(work):
    async with toolhall.open_runner(work.study) as runner, await runner.start(task := runner.task("t")) as trial:
        await trial.run(runner.agent(task), until=lambda trial: trial.turns == 1)
        async with await trial.fork() as fork:
            await fork.run(runner.agent(task))
            return facts(await fork.finish(), fork.messages)


async def check(work):
    await check_suite(SUITE, log := work.folder / "graded.json", work.options)
    return json.loads(log.read_text())


DRIVERS = [study, sweep, pytest.param(scaffold, marks=pytest.mark.slow), mcp_client, trainer, program, check]
WORK = [pytest.param(name, marks=[pytest.mark.slow] * (name == "too slow")) for name in STEPS]


@pytest.mark.parametrize("driver", DRIVERS)
@pytest.mark.parametrize("name", WORK)
async def test_every_driver_gives_the_same_attempt(name, driver, tmp_path):
    expected = EXPECTED[name]
    if (name, driver) == ("handed in nothing", sweep):
        # A sweep presses on where the work is complete, and in the end demands an answer.
        expected = ["I have no answer.", *expected[1:]]
    with serve_openai(model_for(name)) as server:
        seconds = 600 if name != "too slow" else 8 if driver is scaffold else 3
        assert await driver(Work(name, tmp_path, server.base_url, seconds)) == expected


async def test_an_abandoned_staged_attempt_keeps_its_marks_as_one_at_a_limit_does(tmp_path):
    with serve_openai(model_for("stages")) as server:
        work = Work("stages", tmp_path, server.base_url, 600)
        await run(work.study, "limits.turns=2")
    async with hosting(work.study) as http:
        episode = await post(http, "/episodes", task="t")
        await call(episode, "counterpart__say", {"message": "42"})
        await http.delete(f"/episodes/{episode['id']}")
    async with toolhall.open_environment(work.study, out=tmp_path / "run") as environment:
        await environment.reset("t")
        await environment.step("42")
    made = [attempt for _, attempt, _ in attempts(tmp_path / "run")]
    assert [attempt.outcome for attempt in made] == ["turn_limit", "abandoned", "abandoned"]
    assert [attempt.grade for attempt in made] == [made[0].grade] * 3
    assert (made[0].score, made[0].grade.details["marks"]) == (0.5, [[10], []])


async def test_a_fork_has_its_own_world_and_seed_and_knows_its_parent(tmp_path):
    with serve_openai(model_for("plain")) as server:
        async with toolhall.open_runner(Work("plain", tmp_path, server.base_url, 600).study) as runner:
            agent = runner.agent(task := runner.task("t", view="task"))
            async with await runner.start(task) as trial, await trial.fork() as start:
                await trial.run(agent, until=lambda trial: trial.turns == 1)
                async with await trial.fork() as fork:
                    for one in (start, fork):
                        await one.run(agent)
                    made = [await one.finish() for one in (trial, start, fork)]
                assert [(one.outcome, one.independent) for one in made] == [
                    ("abandoned", True),
                    ("completed", True),
                    ("completed", False),
                ]
                assert start.messages[3].content == "1"
                with pytest.raises(toolhall.CannotFork, match="before you finish"):
                    await trial.fork()
            with pytest.raises(toolhall.InputError, match="no such cell has a task 't'"):
                runner.task("t", view="all")
    assert len({body["seed"] for body in server.requests}) == len(server.requests) == 4
    assert not (tmp_path / "runs").exists()


async def test_forks_that_are_made_side_by_side_have_other_seeds(tmp_path):
    async with toolhall.open_runner(Work("plain", tmp_path, "http://127.0.0.1:9", 600).study) as runner:
        async with await runner.start(runner.task("t")) as trial:
            await trial.episode.call("toys__write", {"path": "a", "text": "a"})
            forks = await gather(lambda _: trial.fork(), range(4), 4)
        await gather(toolhall.Trial.close, forks, 4)
    assert len({one.seed for one in (trial, *forks)}) == 5
