"""A sweep of a command: an independent run at each budget, measured at the relay."""

import json

import pytest

from tests.support.providers import SERVERS, calls, serve_openai
from tests.support.sandboxes import needs_sandbox
from tests.support.scaffolds import ENTRY, driven, write_scaffold
from tests.support.studies import attempts, counts_on, report, run, write_study
from toolhall import InputError

LOOP = """
said, tools = [{"role": "user", "content": told}], [{"type": "function", "function": {
    "name": "toys__increment", "description": "Count. " * WORDS, "parameters": {"type": "object", "properties": {}}}}]
while True:
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"messages": said, "tools": tools})[0]
    said.append(reply := reply["choices"][0]["message"])
    if not reply.get("tool_calls"):
        break
    said.append({"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": call("toys__increment")})
    BETWEEN
"""


def loop(then="print(reply['content'])", between="pass", words=1):
    return LOOP.replace("BETWEEN", between).replace("WORDS", str(words)) + then


def swept(*budgets, count="context"):
    return f'{ENTRY}[sequential]\nbudgets = {list(budgets)}\ncount = "{count}"\n'


@pytest.mark.slow
async def test_each_budget_has_a_run_and_a_world_of_its_own_and_is_paid_for_once(tmp_path):
    needs_sandbox()
    write_scaffold(tmp_path, loop("print(reply['content'] + ', as printed')"))
    with serve_openai(counts_on) as server:
        study = write_study(tmp_path, server.base_url, body=swept(500))
        await run(study)
        folder = await run(study, "sequential.budgets=[500, 1000]")
    (_, low, messages), (_, high, _) = attempts(folder)
    for made in (low, high):
        assert made.answer == f"Answer: {made.calls}, as printed"
        assert made.budget <= made.context.sent < made.budget + 400
    assert [one.origin or one.role for one in messages[low.branch.length :]] == ["final", "assistant"]
    assert len(server.requests) == low.usage.requests + high.usage.requests
    assert len({body["seed"] for body in server.requests}) == len(server.requests)
    (cell,) = report(folder)["cells"]
    assert [(one["own_trunks"], one["unreached"]) for one in cell["budgets"]] == [(1, 0), (1, 0)]
    assert "an independent run at each budget" in str(cell["notes"])


@pytest.mark.parametrize("then", ["sys.exit('no call')", "while True: ask('again')", "print(call('toys__increment'))"])
async def test_a_command_that_does_not_stop_on_the_forced_reply_has_that_as_its_answer(tmp_path, then):
    made, _, server = await driven(tmp_path, loop(then), script=counts_on, entry=swept(400))
    assert (made.outcome, made.answer, made.branch.reached) == ("completed", f"Answer: {made.calls}", True)
    assert server.requests[-1]["tool_choice"] == "none"


async def test_a_side_request_is_not_told_to_answer_and_history_leaves_out_the_command_s_own_tools(tmp_path):
    def script(body):
        return counts_on(body) if "tools" in body else "A title"

    code = loop(between="ask('Name this')", words=500)
    made, _, _ = await driven(tmp_path, code, script=script, entry=swept(400, count="history"))
    assert made.answer == f"Answer: {made.calls}"
    assert made.context.tools > 800 > made.context.history > 350


async def test_one_that_stops_early_is_pressed_on(tmp_path):
    made, messages, _ = await driven(tmp_path, "print(ask(told))", script=lambda _: "so " * 200, entry=swept(400))
    assert [one.origin for one in messages].count("press") == made.turns - 1 > 0
    assert (made.outcome, made.branch.reached) == ("completed", True)


async def test_a_budget_that_it_cannot_reach_takes_its_last_answer(tmp_path):
    made, _, _ = await driven(tmp_path, "print(1)", entry=swept(400))
    assert (made.score, made.turns, made.branch.reached) == (1, 2, False)


async def test_a_budget_below_its_own_first_request_is_refused(tmp_path):
    with pytest.raises(InputError, match="the budget 400 is below the scaffold's first request"):
        await driven(tmp_path, loop(words=500), entry=swept(400))


SCHEMA = {"type": "object", "properties": {}}
GROWS = {
    "anthropic": ("ANTHROPIC_BASE_URL", "/v1/messages", "messages", {"name": "t", "input_schema": SCHEMA}),
    "openai-responses": (
        "OPENAI_BASE_URL",
        "/responses",
        "input",
        {"type": "function", "name": "t", "parameters": SCHEMA, "strict": False},
    ),
}


@pytest.mark.parametrize("provider", GROWS)
async def test_the_demand_in_the_other_apis(tmp_path, provider):
    needs_sandbox()
    variable, path, key, tool = GROWS[provider]
    body = f"{{{key!r}: [{{'role': 'user', 'content': 'word ' * 200 * n}}], 'tools': [{tool!r}]}}"
    write_scaffold(tmp_path, f"for n in range(1, 9): post(os.environ[{variable!r}] + {path!r}, {body})")

    def script(body):
        return "1" if "none" in json.dumps(body.get("tool_choice")) and "Stop here" in str(body) else calls(("t", {}))

    with SERVERS[provider](script) as server:
        study = write_study(tmp_path, server.base_url, body=swept(450))
        ((_, made, _),) = attempts(await run(study, f"models.1.name={provider}/scripted"))
    assert (made.score, made.usage.requests, server.refused) == (1, 3, [])
