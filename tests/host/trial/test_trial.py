from contextlib import asynccontextmanager

import pytest

from tests.support import toys
from tests.support.providers import calls, failure, in_turn, serve_openai
from toolhall import Brief, Episode, Task
from toolhall.host.agents.model import ModelAgent
from toolhall.host.models import make_model
from toolhall.host.pool.pool import Pool
from toolhall.host.records.messages import Message, calls_of, messages_of
from toolhall.host.records.models import ModelSpec, Price
from toolhall.host.records.tasks import Speech
from toolhall.host.trial.conversation import Conversation
from toolhall.host.trial.endings import AttemptLimits
from toolhall.host.trial.trial import Setup, Trial

POOL = Pool({"toys": toys.server})
TASK = Task(id="t", brief=Brief(prompt="Go"), grader=None)
INCREMENT = calls(("toys__increment", {}))


@asynccontextmanager
async def working(script, *, window=None, pause=lambda _: False, counterpart=None, **limits):
    limits = AttemptLimits(**limits)
    with serve_openai(script, window=window) as server:
        model = make_model(ModelSpec(name="openai/scripted", base_url=server.base_url, retries=0), "test")
        async with model, Episode(POOL, limits=limits) as episode:
            setup = Setup(TASK, limits, counterpart=counterpart, price=Price(input=1e6, output=1e6))
            trial = await Trial.start(setup, episode)
            yield await trial.run(ModelAgent(model), pause), trial.conversation, server


def results(conversation):
    return [message.content for message in conversation.messages if message.role == "tool"]


async def test_calls_that_change_nothing_run_side_by_side():
    async with working(in_turn(calls(*[("toys__meet", {})] * 3), "done"), call_seconds=5) as (ending, talk, _):
        assert (ending.outcome, results(talk)) == ("completed", ["met"] * 3)


async def test_calls_that_change_state_run_in_order():
    async with working(in_turn(calls(*[("toys__slow_increment", {})] * 3), "done")) as (_, talk, _):
        assert results(talk) == ["1", "2", "3"]


async def test_malformed_calls_are_answered_as_tool_errors():
    script = in_turn(calls(("toys__echo", '{"text": '), ("nothing", {}), ("toys__increment", "")), "done")
    async with working(script) as (ending, talk, _):
        assert ending.outcome == "completed"
        assert [call.fault for call in calls_of(talk.messages)] == ["arguments", "unknown_tool", None]


@pytest.mark.parametrize(
    ("limits", "outcome", "turns"),
    [({"turns": 3}, "turn_limit", 3), ({"tokens": 1}, "spend_limit", 1), ({"cost": 1}, "spend_limit", 1)],
)
async def test_a_limit_keeps_the_transcript(limits, outcome, turns):
    async with working(in_turn(INCREMENT), **limits) as (ending, talk, server):
        assert (ending.outcome, len(server.requests)) == (outcome, turns)
        assert results(talk) == [str(number + 1) for number in range(turns)]


async def test_an_answer_on_the_last_turn_is_completed():
    async with working(in_turn(INCREMENT, "done"), turns=2) as (ending, _, _):
        assert ending.outcome == "completed"


@pytest.mark.slow
async def test_the_time_limit_leaves_no_call_without_a_result():
    script = in_turn(calls(("toys__increment", {}), ("toys__sleep", {"seconds": 60}), ("toys__increment", {})))
    async with working(script, seconds=3) as (ending, talk, _):
        assert ending.outcome == "time_limit"
        assert [call.fault for call in calls_of(talk.messages)] == [None, "timeout", "timeout"]


async def test_a_calls_deadline_is_not_the_attempts():
    async with working(in_turn(calls(("toys__sleep", {"seconds": 60})), "done"), call_seconds=0.05) as (
        ending,
        talk,
        _,
    ):
        assert (ending.outcome, talk.messages[3].fault) == ("completed", "timeout")


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("", "invalid_format"),
        (" \n", "invalid_format"),
        (failure(500), "model_error"),
        (calls(("toys__fail", {"how": "server"})), "server_error"),
        (calls(("toys__echo", {"text": "long", "times": 9000})), "context_limit"),
    ],
)
async def test_each_way_to_fail_has_its_outcome(reply, outcome):
    async with working(in_turn(INCREMENT, reply), window=5000) as (ending, talk, _):
        assert (ending.outcome, results(talk)[0]) == (outcome, "1")


async def test_a_pause_never_parts_a_call_from_its_result():
    script = in_turn(calls(*[("toys__increment", {})] * 3))
    async with working(script, pause=lambda talk: talk.turns > 0) as (ending, talk, _):
        assert (ending, results(talk), talk.settled) == (None, ["1", "2", "3"], 6)
        assert [Conversation(talk.messages[:length]).settled for length in (3, 4, 5)] == [2, 2, 2]


async def test_a_counterpart_speaks_when_the_agent_stops_and_its_aside_stays_hidden():
    async def customer(world, messages):
        if any(message.origin == "counterpart" for message in messages):
            return Speech(Message(role="user", content="Bye", origin="counterpart"), ends=True)
        await world.call("toys__add_ten", actor="counterpart")
        aside = next(messages_of(world.calls[-1:])).aside
        return Speech(Message(role="user", content="I did it", origin="counterpart", aside=aside))

    async with working(in_turn("Please act", INCREMENT, "Thanks"), counterpart=customer) as (ending, talk, server):
        assert (ending.outcome, talk.answer("completed")) == ("completed", "Thanks")
        assert [(call.actor, call.result) for call in calls_of(talk.messages)] == [
            ("counterpart", "10"),
            ("agent", "11"),
        ]
        assert "add_ten" not in str(server.requests)


async def test_an_empty_reply_of_the_counterpart_is_not_the_agents_fault():
    async def mute(world, messages):
        return Speech(Message(role="user", origin="counterpart"))

    async with working(in_turn("Hello"), counterpart=mute) as (ending, _, _):
        assert ending.outcome == "model_error"
