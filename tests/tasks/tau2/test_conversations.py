"""Whole studies: an agent, the customer and the reward."""

import json
from itertools import count

import pytest

from tests.support.needs import shared
from tests.support.providers import calls, serve_openai
from tests.support.studies import attempts, report, run
from tests.support.tau2 import tasks, write_study
from toolhall.host.records.errors import CannotFork
from toolhall.host.records.messages import messages_of
from toolhall.host.records.tasks import Submission
from toolhall.host.records.tools import Call

OFFLINE = "telecom/[mobile_data_issue]airplane_mode_on|data_mode_off[PERSONA:None]"
IDLE = "airline/1"
"""Doing nothing passes it."""


def both(agent, customer):
    return lambda body: (customer if body["model"] == "customer" else agent)(body["messages"])


def advises(messages):
    if len(messages) == 2:
        return "Hello."
    if messages[-1]["content"] == "No internet.":
        return calls(("retail__cancel_pending_order", {"order_id": "#W0000011", "reason": "no longer needed"}))
    return "Switch airplane mode off and data on." if messages[-1]["role"] == "tool" else "Anything else? " * 200


def complies(messages):
    last = messages[-1]["content"]
    if last.startswith("Switch"):
        return calls(("telecom__toggle_airplane_mode", {}), ("telecom__toggle_data", {}))
    return "No internet." if last == "Hello." else "It works. ###STOP###"


def heard_by(server, model):
    return [body for body in server.requests if body["model"] == model]


@pytest.mark.slow
async def test_parallel_attempts_pass_and_each_side_sees_only_its_own(tmp_path):
    with serve_openai(both(advises, complies)) as server:
        await run(write_study(tmp_path, server.base_url, [OFFLINE], "[parallel]\nk = 2"))
    made = [(a.outcome, a.score, a.foreign_calls) for _, a, _ in attempts(tmp_path / "run")]
    assert made == [("completed", 1, 1)] * 2
    agent, customer = (json.dumps(heard_by(server, model)) for model in ("agent", "customer"))
    for private in ("telecom__toggle_data", "Airplane Mode is now OFF", "You are John Smith"):
        assert private in customer
        assert private not in agent
    for private in ("#W0000011", "telecom__refuel_data", "<policy>"):
        assert private in agent
        assert private not in customer


async def test_one_pass_in_two_is_a_pass_at_2_and_no_pass_hat_2(tmp_path):
    turns = count()

    def gives_up_once(messages):
        # The first request is the run's greeting.
        return "###STOP###" if next(turns) == 1 else complies(messages)

    with serve_openai(both(advises, gives_up_once)) as server:
        await run(write_study(tmp_path, server.base_url, [OFFLINE], "[parallel]\nk = 2"))
    (cell,) = report(tmp_path / "run")["cells"]
    assert [[cell[figure][k]["value"] for k in "12"] for figure in ("pass_at", "pass_hat")] == [[0.5, 1], [0.5, 0]]


async def test_a_sweep_reaches_the_customer_and_extends_only_the_end(tmp_path):
    body = '[sequential]\nbudgets = ["12k", "14k"]'
    with serve_openai(both(advises, complies)) as server:
        await run(write_study(tmp_path, server.base_url, [OFFLINE], body))
    swept = [(attempt, messages) for _, attempt, messages in attempts(tmp_path / "run") if attempt.budget]
    assert [(attempt.outcome, attempt.score) for attempt, _ in swept] == [("completed", 1)] * 2
    speakers = [message.origin for message in swept[-1][1] if message.origin]
    assert speakers[:5] == ["counterpart", "counterpart", "press", "counterpart", "press"]
    last = heard_by(server, "customer")[-1]["messages"]
    assert last[-1]["content"].startswith("[You had ended the conversation")
    assert "There is room to go on" not in json.dumps(last)


def errs(times, tool="airline__get_user_details"):
    return lambda messages: calls(*[(tool, {"user_id": "nobody"})] * times) if len(messages) == 2 else "Hello."


def says(text):
    return lambda messages: text


@pytest.mark.parametrize(
    ("agent", "customer", "outcome", "score"),
    [
        (errs(9), says("###TRANSFER###"), "completed", 1),
        (errs(10), says("###STOP###"), "invalid_action", 0),
        (errs(10, "retail__get_user_details"), says("###OUT-OF-SCOPE###"), "completed", 1),
        (says("Hello."), says(""), "model_error", 0),
    ],
)
async def test_how_a_conversation_ends(tmp_path, agent, customer, outcome, score):
    with serve_openai(both(agent, customer)) as server:
        await run(write_study(tmp_path, server.base_url, [IDLE]))
    assert [(a.outcome, a.score) for _, a, _ in attempts(tmp_path / "run")] == [(outcome, score)]


async def test_a_customer_who_never_stops_calling_meets_the_step_limit(tmp_path):
    with serve_openai(both(says("Hello."), says(calls(("telecom__check_sim_status", {}))))) as server:
        await run(write_study(tmp_path, server.base_url, [OFFLINE]))
    assert [(a.outcome, a.score) for _, a, _ in attempts(tmp_path / "run")] == [("turn_limit", 0)]
    assert len(heard_by(server, "customer")) == 1 + 100


@pytest.mark.parametrize(("fault", "score"), [(None, 0), ("denied", 1)])
async def test_a_world_that_another_server_keeps_from_forking_is_graded_from_the_calls(fault, score):
    async def world():
        raise CannotFork("The state of mail is external.")

    made = [
        Call(name="mail__send", arguments={}, result=""),
        Call(name="airline__cancel_reservation", arguments={"reservation_id": "Q69X3R"}, result="", fault=fault),
    ]
    grade = await tasks()[IDLE].grader.grade(Submission("", "", "completed", list(messages_of(made)), world))
    assert (grade.score, grade.reason) == (score, "" if score else "DB fails on reservations/Q69X3R.")


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_local_model_plays_both_sides(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[[models]]\nname = "local/smollm2-135m"\nmax_tokens = 24\ntemperature = 0\n'
        f'[[tasks]]\nsuite = "tau2"\ndata = {json.dumps(str(shared("data/tau2")))}\nids = ["retail/1"]\n'
        'counterpart = "local/smollm2-135m"\noptions = {domains = ["retail"]}\n'
        '[tools]\nonly = ["retail__find_user_id_by_email"]\n[limits]\nturns = 3\n'
    )
    await run(tmp_path / "study.toml")
    ((_, attempt, messages),) = attempts(tmp_path / "run")
    assert attempt.outcome in ("completed", "turn_limit")
    # The exchange that the task asks for cannot be made with that one tool.
    assert attempt.grade.score == 0
    spoken = [message for message in messages if message.origin == "counterpart"]
    assert spoken
    assert all(message.content and message.aside[-1].usage.output_tokens for message in spoken)
