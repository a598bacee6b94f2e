"""`toolhall doctor --model`."""

import json

import pytest

from tests.support.cli import toolhall
from tests.support.providers import SERVERS, calls, failure, in_turn, serve_openai, verbatim

CALL = calls(("lockers__get_code", {"locker": 12}))


def able(body):
    return "It is 4817." if "The code is 4817" in json.dumps(body) else CALL


def doctor(server, prefix="openai", code=0, env=None):
    done = toolhall("doctor", "--model", f"{prefix}/m", "--base-url", server.base_url, "--json", code=code, env=env)
    return {one["name"]: (one["works"], " ".join(one["lines"])) for one in json.loads(done.stdout)}


@pytest.mark.slow
@pytest.mark.parametrize("prefix", SERVERS)
def test_all_works_in_two_requests(prefix):
    with SERVERS[prefix](able) as server:
        found = doctor(server, prefix)
    names = ["A tool call", "A second turn", "Usage", "Streaming", "toolhall's own settings"]
    assert [(name, works) for name, (works, _) in found.items()] == [(name, True) for name in names]
    assert (len(server.requests), server.refused) == (2, [])


@pytest.mark.slow
def test_it_names_refused_settings_and_what_a_plain_server_lacks():
    def plain(body):
        for field in ("seed", "stream"):
            if field in body:
                return failure(400, f"Unknown parameter: '{field}'.")
        call = {"id": "a", "type": "function", "function": {"name": "lockers__get_code", "arguments": '{"locker":12}'}}
        message = {"tool_calls": [call]} if able(body) is CALL else {"content": able(body)}
        return verbatim({"choices": [{"message": message, "finish_reason": "stop"}]})

    with serve_openai(plain) as server:
        found = doctor(server)
    assert [works for works, _ in found.values()] == [True, True, False, False, False]
    assert all(f"`{field}` was refused" in found["toolhall's own settings"][1] for field in ("seed", "stream"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("replies", "name", "words"),
    [
        (["I cannot."], "A tool call", "It called no tool. It said 'I cannot.'"),
        ([calls(("lockers__get_code", "{"))], "A tool call", "does not fit"),
        ([CALL, "No idea."], "A second turn", "lacks the tool's result"),
        ([CALL, failure(400, "Roles must alternate")], "A second turn", "Roles must alternate"),
    ],
)
def test_a_failure_is_named_and_exits_with_1(replies, name, words):
    with serve_openai(in_turn(*replies)) as server:
        works, said = doctor(server, code=1)[name]
    assert (works, words in said) == (False, True)


@pytest.mark.slow
def test_a_wrong_key_gets_the_providers_words_and_the_remedy():
    with serve_openai(able, key="the-right-key") as server:
        arguments = ("--model", "deepseek/m", "--base-url", server.base_url)
        said = toolhall("doctor", *arguments, code=1, env={"DEEPSEEK_API_KEY": "the-wrong-key"}).stdout
    assert said.startswith("A tool call: no\n")
    assert "Incorrect key: [redacted]. Check the key in DEEPSEEK_API_KEY" in said
    assert len(server.requests) == 1


def test_bad_input_exits_with_2():
    assert "Export ANTHROPIC_API_KEY" in toolhall("doctor", "--model", "anthropic/m", code=2).stderr
    assert "Give --model" in toolhall("doctor", "--base-url", "http://127.0.0.1:9", code=2).stderr


@pytest.mark.slow
def test_the_local_model_calls_the_tool_and_counts_its_tokens():
    found = json.loads(toolhall("doctor", "--model", "local/smollm2-360m", "--json").stdout)
    assert [(one["name"], one["works"]) for one in found[:3]] == [
        (name, True) for name in ("A tool call", "A second turn", "Usage")
    ]
