"""Real replies of 16 hosts, sent from loopback. What they hold is read a second time by the SDKs' own parsers."""

import json
import re

import anthropic
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.support.needs import shared
from tests.support.providers import SERVERS, verbatim
from tests.support.providers_client import ask, connected, results, user
from toolhall.host.records.errors import ModelError, RunError

PREFIXES = {"chat_completions": "openai", "responses": "openai-responses", "anthropic_messages": "anthropic"}
HELLO = [{"role": "user", "content": "Hello."}]


def recordings(name, api):
    lines = shared(f"data/provider-replies/{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [one for one in map(json.loads, lines) if api in (None, one["api"])]


def as_sent(recording):
    body = recording["body"]
    return verbatim(body.encode() if isinstance(body, str) else body, recording["status"], recording["headers"])


def by_the_sdk(recording):
    """A stream as the provider's SDK joins it."""
    with SERVERS[PREFIXES[recording["api"]]](lambda body: as_sent(recording)) as server:
        if recording["api"] == "anthropic_messages":
            client = anthropic.Anthropic(base_url=server.base_url, api_key="k")
            with client, client.beta.messages.stream(model="m", max_tokens=9, messages=HELLO) as stream:
                return stream.get_final_message().to_dict(warnings=False)
        with openai.OpenAI(base_url=server.base_url, api_key="k") as client:
            if recording["api"] == "responses":
                return list(client.responses.create(model="m", input=HELLO, stream=True))[-1].to_dict(warnings=False)[
                    "response"
                ]
            chunks = [
                one.to_dict(warnings=False)
                for one in client.chat.completions.create(model="m", messages=HELLO, stream=True)
            ]
    # The SDK's joiner knows only OpenAI's own fields, so the others' reasoning is gathered here.
    deltas = [choice["delta"] for chunk in chunks for choice in chunk["choices"]]
    thought = "".join(thought_in(delta) for delta in deltas)
    state = ChatCompletionStreamState()
    for chunk in chunks:
        for choice in chunk["choices"]:
            kept = {key: value for key, value in choice["delta"].items() if key == "tool_calls" and value}
            choice["delta"] = kept | {"content": text_in(choice["delta"].get("content"))}
        state.handle_chunk(
            openai.types.chat.ChatCompletionChunk.construct(**chunk | {"object": "chat.completion.chunk"})
        )
    whole = state.current_completion_snapshot.to_dict(warnings=False)
    whole["choices"][0]["message"]["reasoning"] = thought
    return whole | {"usage": [chunk["usage"] for chunk in chunks if chunk.get("usage")][-1]}


def text_in(content, kind="text"):
    if isinstance(content, list):
        return "".join(text_in(part.get(kind)) for part in content)
    return content or ""


def thought_in(message):
    listed = text_in(message.get("content"), "thinking") if isinstance(message.get("content"), list) else ""
    return (
        message.get("reasoning")
        or message.get("reasoning_content")
        or text_in(message.get("reasoning_details"))
        or listed
    )


def facts(api, body):
    """The text, the reasoning, the calls, the tokens read and written, and whether it was cut."""
    usage = body["usage"]
    if api == "anthropic_messages":
        blocks = body["content"]
        calls = [(one["name"], one["input"]) for one in blocks if one["type"] == "tool_use"]
        read = sum(usage.get(f"{kind}input_tokens") or 0 for kind in ("", "cache_read_", "cache_creation_"))
        return text_in(blocks), text_in(blocks, "thinking"), calls, read, usage["output_tokens"], False
    if api == "responses":
        of = {
            kind: [one for one in body["output"] if one["type"] == kind]
            for kind in ("message", "reasoning", "function_call")
        }
        text = "\n".join(text_in(one["content"]) for one in of["message"])
        thought = "".join(text_in(one.get("content") or one["summary"]) for one in of["reasoning"])
        calls = [(one["name"], json.loads(one["arguments"] or "{}")) for one in of["function_call"]]
        return text, thought, calls, usage["input_tokens"], usage["output_tokens"], False
    message = body["choices"][0]["message"]
    made = [call["function"] for call in message.get("tool_calls") or []]
    calls = [(one["name"], json.loads(one.get("arguments") or "{}")) for one in made]
    text, thought = text_in(message.get("content")), thought_in(message)
    if tagged := re.fullmatch(r"\s*(?:<think>(.*?)(?:</think>|\Z)|(.*)</think>)(.*)", text, re.DOTALL):
        thought, text = tagged[1] or tagged[2], tagged[3]
    read = usage["prompt_tokens"]
    return text, thought, calls, read, usage["total_tokens"] - read, body["choices"][0].get("finish_reason") == "length"


def squeezed(text):
    return "".join(text.split())


@pytest.mark.slow
@pytest.mark.parametrize("api", PREFIXES)
@pytest.mark.parametrize("name", ["whole", "streamed"])
async def test_every_reply_is_read_right(name, api):
    found = recordings(name, api)
    # A model learns what kind of server it speaks to, so each host gets its own.
    for host in sorted({one["host"] for one in found}):
        await read_all([one for one in found if one["host"] == host], name, api)


async def read_all(found, name, api):
    waiting = []
    async with connected(PREFIXES[api], lambda body: waiting.pop() if waiting else "ok", retries=0) as (model, _):
        for recording in found:
            waiting.append(as_sent(recording))
            body = recording["body"] if name == "whole" else by_the_sdk(recording)
            if body.get("status") == "queued":
                with pytest.raises(ModelError, match="no finished output"):
                    await model.complete(ask())
                continue
            reply = await model.complete(ask())
            text, thought, *rest = facts(api, body)
            calls = [(call.name, json.loads(call.arguments or "{}")) for call in reply.calls]
            assert [reply.content.strip(), squeezed(reply.reasoning)] == [text.strip(), squeezed(thought)], recording[
                "source"
            ]
            # A count that the host gives as 0 is estimated.
            tokens = [reply.usage.input_tokens, reply.usage.output_tokens]
            if reply.usage.estimated_requests:
                tokens = [0, rest[2] and tokens[1]]
            assert [calls, *tokens, reply.stop == "length"] == rest
            assert model.streams == (name == "streamed"), recording["source"]
            if api != "responses":
                # The loopback server knows no other host's reasoning items, and checks the others as they come back.
                reply = reply.model_copy(update={"usage": None})
                await model.complete(ask(user(), reply, *results(reply), user("Go on.")))


async def test_no_error_is_read_as_a_reply():
    stops = []
    for recording in recordings("errors", None):
        async with connected(PREFIXES[recording["api"]], lambda body, r=recording: as_sent(r), retries=0) as (model, _):
            with pytest.raises((RunError, ModelError)) as raised:
                await model.complete(ask())
        stops.append(raised.type is RunError)
        said = json.dumps(recording["body"])
        assert stops[-1] == any(word in said for word in ("not_found", "unsupported_value")), recording["source"]
    assert (len(stops), sum(stops)) == (20, 8)
