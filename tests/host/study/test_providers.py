"""A first study on a hosted model works, and what its provider does is never the agent's score."""

import json
import threading
import time

import pytest

from tests.support.cli import toolhall
from tests.support.file_studies import exported
from tests.support.providers import SERVERS, calls, failure, in_turn, serve_anthropic, serve_openai, streamed, verbatim
from tests.support.providers_anthropic import NewestAnthropic
from tests.support.providers_openai import Gemini, ReasoningChat
from tests.support.studies import attempts, counts_on, counts_once, numbered, report, run, task_number, write_study
from toolhall import RunError
from toolhall.host.models import transport

K4 = "[parallel]\nk = 4"


def whole(content, finish="stop", usage=None):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish}
    return verbatim({"choices": [choice], "usage": usage or {"prompt_tokens": 50, "completion_tokens": 7}})


def outcomes(folder):
    return [attempt.outcome for _, attempt, _ in attempts(folder)]


def study_for(prefix, folder, server, tasks=10, body=K4, model=""):
    study = write_study(folder, server.base_url, numbered(tasks), body, model=model)
    study.write_text(study.read_text().replace("openai/", f"{prefix}/"))
    return study


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prefix", "serving"),
    [("anthropic", {"api": NewestAnthropic}), ("openai-responses", {}), ("gemini", {"api": Gemini})],
)
def test_the_study_that_init_writes_runs(prefix, serving, tmp_path):
    with SERVERS.get(prefix, serve_openai)(in_turn("Answer: 1234"), **serving) as server:
        toolhall("init", tmp_path, "--model", f"{prefix}/m", "--base-url", server.base_url)
        toolhall("run", tmp_path)
    made = report(tmp_path / "runs/study")
    assert made["cells"][0]["outcomes"] == {"completed": 12}
    assert len(server.refused) == (prefix == "gemini")
    assert [list(ours) for ours in made["provenance"]["adjusted"].values()] == [["seed"]] * (prefix == "gemini")


async def test_the_first_request_goes_alone_and_the_rest_together(tmp_path):
    together, beside_the_first = threading.Barrier(3, timeout=60), []

    def script(body):
        if len(server.requests) == 1:
            time.sleep(0.3)
            beside_the_first.append(len(server.requests))
        else:
            together.wait()
        return "Answer: 1"

    with serve_openai(script) as server:
        await run(study_for("openai", tmp_path, server, tasks=1))
    assert beside_the_first == [1]


@pytest.mark.parametrize(
    ("prefix", "serving", "model", "words"),
    [
        ("anthropic", {}, "temperature = 0.7", "is not supported in this version.*change `temperature`"),
        ("anthropic", {}, "parameters = { top_k = 5 }", "change `parameters.top_k`"),
        ("anthropic", {"api": NewestAnthropic}, "parameters.thinking.budget_tokens = 2000", "`parameters.thinking`"),
        ("openai-responses", {}, "temperature = 0", "Unsupported parameter.*change `temperature`"),
        ("openai", {"api": Gemini}, "send_seed = true", "Unknown name.*change `send_seed`"),
        ("openai", {"api": ReasoningChat}, "", "Function tools.*`name` to openai-responses/"),
        ("openai", {"key": "another"}, "", "Check the key in OPENAI_API_KEY"),
    ],
)
async def test_a_refusal_stops_the_run_after_one_request(prefix, serving, model, words, tmp_path):
    with SERVERS[prefix](in_turn("Answer: 1"), **serving) as server, pytest.raises(RunError, match=words):
        await run(study_for(prefix, tmp_path, server, model=model))
    assert (len(server.requests), attempts(tmp_path / "run")) == (1, [])


@pytest.mark.slow
def test_a_refusal_in_unknown_words_stops_it_too(tmp_path):
    with serve_openai(in_turn(failure(400, "No."))) as server:
        said = toolhall("run", study_for("openai", tmp_path, server), code=1).stderr
    assert ("HTTP 400: No. It has answered no request yet" in said, len(server.requests)) == (True, 1)


async def test_a_task_that_is_refused_later_costs_only_itself_at_a_resume_too(tmp_path):
    with serve_openai(lambda body: failure(400) if task_number(body) == 1 else "Answer: 1") as server:
        for _ in range(2):
            folder = await run(study_for("openai", tmp_path, server, tasks=3, body=""))
    assert outcomes(folder) == ["completed", "model_error", "completed"]


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("stream_options", "Unrecognized request argument supplied: stream_options"),
        ("stream", "Your organization must be verified to use 'stream' with this model."),
        ("seed", "body.seed: Extra inputs are not permitted"),
    ],
)
async def test_a_setting_of_our_own_is_dropped_and_recorded_and_no_attempt_goes_stale(field, words, tmp_path):
    with serve_openai(lambda body: failure(400, words) if field in body else "Answer: 1") as server:
        for _ in range(2):
            made = report(await run(study_for("openai", tmp_path, server, tasks=2)))
    assert (made["cells"][0]["mean"]["value"], len(server.requests)) == (1, 9)
    assert words in made["provenance"]["adjusted"]["openai/scripted"][field]


async def test_the_output_limit_is_spelt_as_the_server_asks(tmp_path):
    model = 'max_tokens = 99\nparameters.reasoning_effort = "none"'
    with serve_openai(in_turn("Answer: 1"), api=ReasoningChat) as server:
        await run(study_for("openai", tmp_path, server, tasks=1, body="", model=model))
    assert server.requests[-1]["max_completion_tokens"] == 99


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for claude-20241022", 8192),
        ("input length and `max_tokens` exceed context limit: 180000 + 64000 > 200000", 20_000),
    ],
)
async def test_our_own_output_limit_leaves_room_for_thinking_and_gives_way(words, limit, tmp_path):
    with serve_anthropic(lambda body: failure(400, words) if body["max_tokens"] > limit else "Answer: 1") as server:
        assert outcomes(await run(study_for("anthropic", tmp_path, server, tasks=1, body=""))) == ["completed"]
    assert [body["max_tokens"] for body in server.requests] == [64_000, limit]


@pytest.mark.parametrize("role", ["selector", "grader"])
@pytest.mark.parametrize("reply", [failure(401), failure(404), failure(400), failure(503)], ids=lambda one: one.status)
async def test_a_dead_judge_stops_the_run_before_any_attempt(role, reply, tmp_path):
    with serve_openai(in_turn("Answer: 1")) as agent, serve_openai(in_turn(reply)) as judge:
        body = f'[[judges]]\nname = "openai/judge"\nbase_url = "{judge.base_url}"\nretries = 1'
        as_selector = ["parallel.selectors=pointwise", "parallel.judge=openai/judge"]
        as_grader = ["tasks.1.judge=openai/judge", "tasks.1.options.grader=judge"]
        with pytest.raises(RunError, match="openai/judge"):
            await run(
                write_study(tmp_path, agent.base_url, body=body), *(as_grader if role == "grader" else as_selector)
            )
    assert (len(agent.requests), len(judge.requests) <= 2) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.1, 0.5])
async def test_a_stalled_provider_does_not_use_up_the_attempts_time(seconds, tmp_path):
    def script(body):
        return time.sleep(1) or "Answer: 1"

    with serve_openai(script) as server:
        study = study_for("openai", tmp_path, server, 1, f"[limits]\nseconds = {seconds}", "timeout = 0.3")
        folder = await run(study, "models.1.retries=1")
    usage = report(folder)["spend"]["openai/scripted"]["usage"]
    assert (outcomes(folder), usage["requests"], usage["estimated_requests"]) == (["model_error"], 2, 2)


async def test_a_model_that_writes_on_and_on_meets_the_time_limit(tmp_path):
    endless = streamed(*[{"choices": [{"delta": {"content": "and "}}]}] * 3000, pause=0.01)
    with serve_openai(in_turn(endless)) as server:
        folder = await run(study_for("openai", tmp_path, server, 1, "[limits]\nseconds = 0.3"))
    assert (outcomes(folder), report(folder)["spend"]["openai/scripted"]["usage"]["requests"]) == (["time_limit"], 1)


@pytest.mark.parametrize(
    "content",
    ["<think>Answer: 2</think>Answer: 1", "Answer: 2</think>\nAnswer: 1", "<reasoning>Answer: 2</reasoning>Answer: 1"],
)
async def test_reasoning_in_the_text_is_kept_apart(content, tmp_path):
    with serve_openai(in_turn(content)) as server:
        (line,) = exported(await run(study_for("openai", tmp_path, server, 1, "")))
    assert (line["score"], line["answer"], line["messages"][-1]["reasoning_content"]) == (1, "Answer: 1", "Answer: 2")


async def test_a_reply_that_is_all_thinking_is_counted_as_cut(tmp_path):
    with serve_openai(in_turn(whole("<think>Answer: 1", "length"))) as server:
        (cell,) = report(await run(study_for("openai", tmp_path, server, 1, "")))["cells"]
    assert (cell["outcomes"], cell["cut_replies"], cell["mean"]["value"]) == ({"completed": 1}, 1, 0)


@pytest.mark.parametrize("finish", ["insufficient_system_resource", "aborted", "abort", "error", "network_error"])
async def test_a_reply_that_the_server_gave_up_is_an_error_and_is_billed(finish, tmp_path):
    with serve_openai(in_turn(whole("Answer:", finish))) as server:
        folder = await run(study_for("openai", tmp_path, server, 1, ""))
    usage = report(folder)["spend"]["openai/scripted"]["usage"]
    assert (outcomes(folder), usage["input_tokens"], usage["output_tokens"]) == (["model_error"], 50, 7)


@pytest.mark.parametrize(
    "content",
    [
        '<tool_call>\n{"name": "toys__increment", "arguments": {}}\n</tool_call>',
        "<function=toys__increment>{}</function>",
    ],
)
async def test_a_server_without_a_tool_parser_stops_the_run(content, tmp_path):
    with (
        serve_openai(in_turn(content)) as server,
        pytest.raises(RunError, match=r"left a tool call.*--tool-call-parser"),
    ):
        await run(study_for("openai", tmp_path, server))
    assert len(server.requests) == 1


async def test_a_server_that_ignores_tool_choice_is_asked_without_tools(tmp_path):
    def script(body):
        return calls(("toys__increment", {}), text="on " * 99) if "tools" in body else "Answer: 1"

    with serve_openai(script) as server:
        folder = await run(study_for("openai", tmp_path, server, 1, "[sequential]\nbudgets = [1500]"))
    assert [attempt.score for _, attempt, _ in attempts(folder)] == [1]
    assert report(folder)["spend"]["openai/scripted"]["usage"]["requests"] == len(server.requests)


async def test_thinking_that_only_the_total_shows_is_no_context(tmp_path):
    def script(body):
        read = 100 * len(body["messages"])
        return whole("Answer: 1", usage={"prompt_tokens": read, "completion_tokens": 12, "total_tokens": read + 20_012})

    with serve_openai(script) as server:
        folder = await run(study_for("openai", tmp_path, server, 1, "[sequential]\nbudgets = [1000]"))
    assert attempts(folder)[0][1].context.sent >= 1000


@pytest.mark.parametrize(
    "block",
    [
        failure(403, code="misalignment_policy_violation"),
        failure(400, code="cyber_policy"),
        failure(400, code="content_filter"),
        streamed({"error": {"message": "Stopped.", "code": "misalignment_policy_violation"}}),
    ],
    ids=range(4),
)
async def test_a_blocked_conversation_costs_one_attempt_once(block, tmp_path):
    with serve_openai(lambda body: block if task_number(body) == 0 else "Answer: 1") as server:
        for _ in range(2):
            folder = await run(study_for("openai", tmp_path, server, 3, ""))
    found = [(attempt.score, attempt.outcome, attempt.detail) for _, attempt, _ in attempts(folder)]
    assert found == [(0, "completed", "the model refused"), (1, "completed", ""), (1, "completed", "")]
    assert len(server.requests) == 3


@pytest.mark.parametrize("context", ['policy = "mask"\nturns = 1', 'policy = "summarise"\nturns = 1\nlimit = 800'])
async def test_a_context_policy_works_where_thinking_is_bound_to_the_history(context, tmp_path):
    def script(body):
        if "tool_choice" in body or len(server.requests) > 14:
            return "Answer: 1"
        return calls(("calculator__evaluate", {"expression": "7**300"}))

    with serve_anthropic(script, api=NewestAnthropic) as server:
        study = study_for("anthropic", tmp_path, server, 1, f"[context]\n{context}")
        assert outcomes(await run(study, "tools.only=calculator__evaluate")) == ["completed"]
    assert len(server.refused) == 1


async def test_the_wait_that_gemini_gives_in_its_body_is_kept(tmp_path, monkeypatch):
    pauses = []

    async def pause(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(transport, "sleep", pause)
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.8s"}]
    busy = verbatim([{"error": {"code": 429, "message": "You exceeded your quota.", "details": details}}], 429, {})
    with serve_openai(in_turn(busy, "Answer: 1")) as server:
        await run(study_for("openai", tmp_path, server, 1, ""), "models.1.retries=1")
    assert 0.8 <= pauses[0] <= 1


@pytest.mark.parametrize(
    "limit",
    [
        failure(400, "You have reached your specified API usage limits."),
        verbatim(
            {"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}}, 429
        ),
    ],
    ids=[400, 429],
)
async def test_a_spend_limit_stops_the_run_and_it_resumes(limit, tmp_path):
    with serve_anthropic(in_turn("Answer: 1", "Answer: 1", limit, "Answer: 1")) as server:
        study = study_for("anthropic", tmp_path, server, 5, "[limits]\nconcurrency = 1")
        with pytest.raises(RunError, match=r"spend limit.*resume"):
            await run(study)
        assert (outcomes(await run(study)), len(server.requests)) == (["completed"] * 5, 6)


@pytest.mark.parametrize(
    ("words", "window"),
    [
        ("You passed 9000 input tokens. However, the model's context length is only 1500 tokens.", ""),
        ("This model's maximum prompt length is 1500 but the request contains more.", ""),
        ("Your request exceeded model token limit", ""),
        ("Please reduce the length of the messages or completion.", ""),
        ("Range of input length should be [1, 1500]", ""),
        ("Eingabe über 1500", ""),
        ("Too many tokens for this deployment.", ""),
        ("Bad request.", "window = 1500"),
    ],
)
async def test_an_overflow_is_known_by_its_size_or_its_words(words, window, tmp_path):
    def script(body):
        size = len(json.dumps([body["messages"], body["tools"]], separators=(",", ":"))) // 4
        return failure(400, words) if size > 1500 else counts_on(body)

    with serve_openai(script) as server:
        assert outcomes(await run(study_for("openai", tmp_path, server, 1, "", window))) == ["context_limit"]


async def test_another_refusal_in_mid_conversation_is_no_overflow(tmp_path):
    with serve_openai(lambda body: failure(400, "Bad.") if len(body["messages"]) > 2 else counts_once(body)) as server:
        assert outcomes(await run(study_for("openai", tmp_path, server, 1, "", 'window = "128k"'))) == ["model_error"]


async def test_a_forced_answer_writes_no_history_to_anthropics_cache(tmp_path):
    with serve_anthropic(in_turn("Answer: 1")) as server:
        await run(study_for("anthropic", tmp_path, server, 1, "[sequential]\nbudgets = [1000]"))
    marked = {"tool_choice" in body: "cache_control" in json.dumps(body["messages"]) for body in server.requests}
    assert marked == {False: True, True: False}


@pytest.mark.slow
def test_a_secret_in_the_headers_of_an_unused_judge_is_not_stored(tmp_path):
    judge = '[[judges]]\nname = "openai/spare"\nheaders = { Authorization = "Bearer spelt-out-secret" }'
    with serve_openai(in_turn("Answer: 1")) as server:
        toolhall("run", write_study(tmp_path, server.base_url, body=judge), "--out", tmp_path / "run")
    stored = b"".join(file.read_bytes() for file in (tmp_path / "run").glob("run.sqlite*"))
    assert b"openai/spare" in stored
    assert b"spelt-out-secret" not in stored
