"""Whole studies, through the command, against llama.cpp's llama-server and Ollama with the real 135M model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from tests.support.clusters import ISOLATED
from tests.support.model_servers.relay import RELAY_PORT
from tests.support.needs import IN_CI, ROOT, missing, program
from tests.support.studies import attempts
from toolhall.host.models.local.catalog import CATALOG
from toolhall.host.models.local.engine import ensure
from toolhall.host.records.outcomes import ERRORS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

LLAMA, OLLAMA = "llama.cpp/bin/llama-server", "ollama/bin/ollama"
WINDOW = 1024
TITLE = "The book of capitals"
STUDY = """
prompts = {{ press = "press.txt", final = "final.txt" }}
[[models]]
name = "openai/small"
base_url = "http://127.0.0.1:{port}/v1"
temperature = 0
max_tokens = 32
[[tasks]]
file = "tasks.jsonl"
[tools]
registry = "mcp.json"
only = ["book"]
[limits]
turns = 8
concurrency = 1
{scaling}
"""


@pytest.fixture(scope="module")
def weights():
    return anyio.run(ensure, CATALOG["local/smollm2-135m"])


def filler(tokens):
    """Each digit is a token."""
    return ("1234567890" * tokens)[:tokens]


def write(folder, budgets, task, press=0, final=0):
    """The last three are the tokens of filler in those prompts: reading is much faster than writing."""
    scaling = f"[parallel]\nk = 2\n[sequential]\nbudgets = {budgets}" if budgets else "[parallel]\nk = 1"
    files = {
        "study.toml": STUDY.format(port=RELAY_PORT, scaling=scaling),
        "tasks.jsonl": json.dumps({"id": "a", "prompt": f"{TITLE} {filler(task)}\nRead page 3.", "answer": "Paris"}),
        "mcp.json": json.dumps({"mcpServers": {"book": {"module": "tests.support.model_servers.book"}}}),
        "press.txt": f"{filler(press)}\nWhat is the capital of France?",
        "final.txt": f"{filler(final)}\nStop. What is the capital of France?",
    }
    for name, text in files.items():
        (folder / name).write_text(text)


def run(folder, server, weights, window, code=0, says=""):
    """The run's attempts with their messages, and what passed between toolhall and the server."""
    path = Path(os.environ.get("TOOLHALL_TEST_MODEL_SERVERS", ""), server)
    if not path.exists():
        missing(f"needs {path.name}: run `. .ci/prepare/model_servers.sh`")
    if subprocess.run([program("unshare"), *ISOLATED[1:], "true"], capture_output=True).returncode:
        missing("needs the right to make a network namespace")
    inside = [sys.executable, "-m", "tests.support.model_servers", path, weights, str(window), folder]
    done = subprocess.run([*ISOLATED, *inside], cwd=ROOT, capture_output=True, text=True, timeout=800)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert says in done.stderr
    exchanges = [json.loads(line) for line in (folder / "exchanges.jsonl").read_text().splitlines()]
    return [(attempt, messages) for _, attempt, messages in attempts(folder / "run")], exchanges


def events(exchange):
    return [json.loads(line[6:]) for line in exchange["reply"].splitlines() if line.startswith("data: {")]


def tokens_read(exchange):
    return events(exchange)[-1]["usage"]["prompt_tokens"]


def check_what_fits(stored, exchanges, budgets):
    """Two attempts and these budgets were streamed, measured and graded, and each had a call answered."""
    answered = [exchange for exchange in exchanges if exchange["status"] == 200]
    assert all(exchange["type"].startswith("text/event-stream") for exchange in answered)
    assert max(len(events(exchange)) for exchange in answered) > 5
    fitting = [(attempt, messages) for attempt, messages in stored if attempt.budget in (None, *budgets)]
    assert sorted(attempt.budget or 0 for attempt, _ in fitting) == [0, 0, *budgets]
    for attempt, messages in fitting:
        assert attempt.outcome not in ERRORS
        assert attempt.grade is not None
        assert (attempt.usage.requests, attempt.usage.estimated_requests) == (attempt.turns, 0)
        assert attempt.context.sent in map(tokens_read, answered)
        (call,), result = messages[2].calls, messages[3]
        assert (call.name, json.loads(call.arguments)) == ("book__read", {"page": 3})
        assert (result.call_id, result.fault, result.content) == (call.id, None, "What is the capital of France?")
        if attempt.budget:
            assert (attempt.outcome, attempt.branch.reached, messages[-2].origin) == ("completed", True, "final")
            assert attempt.context.sent >= attempt.budget


def check_cut(attempt):
    assert (attempt.outcome, attempt.grade) == ("model_error", None)
    assert "the server cut the prompt" in attempt.detail
    assert "OLLAMA_CONTEXT_LENGTH" in attempt.detail


def by_budget(stored):
    return {attempt.budget: attempt for attempt, _ in stored}


def test_llama_server_runs_a_study_and_refuses_what_is_too_long(tmp_path, weights):
    write(tmp_path, [200, 330, 700, 2000], task=120, press=400, final=300)
    stored, exchanges = run(tmp_path, LLAMA, weights, WINDOW)
    check_what_fits(stored, exchanges, [200, 330])
    assert any(attempt.usage.cached_tokens for attempt, _ in stored)
    # The demand for an answer at 700 is too much, and the trunk goes no further.
    for attempt in (by_budget(stored)[700], by_budget(stored)[2000]):
        assert (attempt.outcome, attempt.branch.reached) == ("context_limit", False)
        assert "exceeds the available context size" in attempt.detail


def test_a_template_without_tools_stops_the_run_and_gives_no_score(tmp_path, weights, monkeypatch):
    monkeypatch.setenv("OWN_TEMPLATE", "1")
    write(tmp_path, [], task=0)
    stored, (asked, bare) = run(tmp_path, LLAMA, weights, WINDOW, code=1, says="leaves the tools out of the prompt")
    assert (stored, "tools" in asked["request"], "tools" in bare["request"]) == ([], True, False)


def test_a_model_that_sees_its_tools_and_calls_none_is_graded(tmp_path, weights):
    write(tmp_path, [], task=0)
    (study := tmp_path / "study.toml").write_text(study.read_text().replace("max_tokens = 32", "max_tokens = 1"))
    ((attempt, _),), (asked, bare) = run(tmp_path, LLAMA, weights, WINDOW)
    assert (attempt.calls, attempt.grade.score) == (0, 0)
    assert tokens_read(asked) > tokens_read(bare)


def test_ollama_runs_a_study_and_no_answer_to_a_cut_prompt_is_graded(tmp_path, weights):
    write(tmp_path, [200, 330, 700, 2000], task=120, press=400, final=300)
    stored, exchanges = run(tmp_path, OLLAMA, weights, WINDOW)
    check_what_fits(stored, exchanges, [200, 330])
    check_cut(by_budget(stored)[700])
    check_cut(by_budget(stored)[2000])
    # The first to lose its task was the demand at 700, and its count still grew.
    first = next(number for number, exchange in enumerate(exchanges) if TITLE not in exchange["prompt"])
    assert exchanges[first]["request"]["tool_choice"] == "none"
    assert tokens_read(exchanges[first]) > tokens_read(exchanges[first - 1]) >= 700


def test_a_single_prompt_that_is_too_long_for_ollama_is_no_score(tmp_path, weights):
    write(tmp_path, [], task=400)
    ((attempt, _),), exchanges = run(tmp_path, OLLAMA, weights, 512, code=1)
    check_cut(attempt)
    assert tokens_read(exchanges[0]) == 512


@pytest.mark.skipif(IN_CI, reason="one thread needs minutes to fill 4,096 tokens, so CI has smaller windows")
class TestOllamasDefaultWindow:
    def test_a_sweep_that_goes_past_it(self, tmp_path, weights):
        write(tmp_path, [2000, 6000], task=2100, press=2000)
        stored, exchanges = run(tmp_path, OLLAMA, weights, 0)
        check_what_fits(stored, exchanges, [2000])
        check_cut(by_budget(stored)[6000])
        assert any(TITLE not in exchange["prompt"] for exchange in exchanges)

    def test_a_single_prompt_that_is_longer(self, tmp_path, weights):
        write(tmp_path, [], task=4200)
        ((attempt, _),), exchanges = run(tmp_path, OLLAMA, weights, 0, code=1)
        check_cut(attempt)
        assert tokens_read(exchanges[0]) == 4096
