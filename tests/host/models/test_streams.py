"""A stream gives the whole reply, or no reply."""

import json
import socket
import threading
import time

import pytest

from tests.support.providers import HANG_UP, SERVERS, calls, in_turn, streamed
from tests.support.providers_client import ask, connected, every_api
from toolhall.host.records.errors import ModelError

DONE = b"data: [DONE]\n\n"
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def events(api, text="Answer: 1234"):
    with SERVERS[api](in_turn(text)) as server:
        body = {"model": "m", "stream_options": {"include_usage": True}, "include": ["reasoning.encrypted_content"]}
        return list(server.api.events(body, server.api.reply(body, text, [], 10, 5)))


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


@every_api
@pytest.mark.parametrize("stream", [None, False])
async def test_a_reply_is_the_same_streamed_or_whole(api, stream):
    async with connected(api, in_turn(calls(("calc__add", {"a": 1}), text="é\u2028漢")), stream=stream) as (
        model,
        server,
    ):
        reply = await model.complete(ask())
        assert (model.streams, server.requests[0].get("stream", False)) == (stream is None,) * 2
    assert (reply.content, json.loads(reply.calls[0].arguments)) == ("é\u2028漢", {"a": 1})
    assert not reply.usage.estimated_requests


@every_api
@pytest.mark.parametrize("end", [[], [HANG_UP], [OVERLOADED], [b"data: {"], [DONE]], ids=range(5))
async def test_a_stream_that_stops_anywhere_is_never_a_short_answer(api, end):
    whole = events(api)
    # A chat's reply is whole once it has its reason for finishing.
    cuts = iter(range(len(whole) - 2 * (api == "openai")))
    async with connected(api, lambda body: streamed(*whole[: next(cuts)], *end), retries=0) as (model, _):
        for _ in range(len(whole) - 2 * (api == "openai")):
            with pytest.raises(ModelError):
                await model.complete(ask())


@every_api
async def test_a_broken_stream_is_tried_again(api):
    async with connected(api, in_turn(streamed(*events(api)[:2], OVERLOADED), "Answer: 5")) as (model, server):
        assert (await model.complete(ask())).content == "Answer: 5"
    assert len(server.requests) == 2


async def test_a_stream_with_a_hole_is_no_reply():
    async with connected(
        "openai", in_turn(streamed(chunk(content="1"), b"data: {\n\n", chunk("stop"), DONE)), retries=0
    ) as (model, _):
        with pytest.raises(ModelError, match="ended early"):
            await model.complete(ask())


@pytest.mark.slow
@every_api
async def test_the_timeout_is_on_silence_and_not_on_the_whole(api):
    signs = [b": still thinking\n\n"] * 12
    async with connected(api, in_turn(streamed(*signs, *events(api), pause=0.1)), timeout=1, retries=0) as (model, _):
        assert (await model.complete(ask())).content == "Answer: 1234"


@pytest.mark.parametrize("silence", ["whole", "with signs of life"])
async def test_a_stalled_stream_is_an_error(silence):
    over = threading.Event()
    rest = [lambda: over.wait(60)] if silence == "whole" else [b":\n\n"] * 1000
    async with connected(
        "openai", in_turn(streamed(chunk(content="1"), *rest, pause=0.01)), timeout=0.2, retries=0
    ) as (model, _):
        with pytest.raises(ModelError, match=r"no reply within 0\.2 s"):
            await model.complete(ask())
        over.set()


async def test_a_whole_stream_that_stays_open_is_taken():
    reply = streamed(chunk("stop", content="1"), DONE, lambda: time.sleep(1))
    async with connected("openai", in_turn(reply), timeout=0.3, retries=0) as (model, _):
        assert (await model.complete(ask())).content == "1"


@pytest.mark.parametrize("more", [{}, {"index": 0}, {"index": 0, "id": ""}])
async def test_calls_that_share_an_index_stay_apart(more):
    parts = [{"function": {"name": "calc__add", "arguments": f'{{"a": {n}}}'}} | more for n in (1, 2)]
    async with connected("openai", in_turn(streamed(*(chunk(tool_calls=[p]) for p in parts), chunk("stop")))) as (
        model,
        _,
    ):
        assert [json.loads(call.arguments) for call in (await model.complete(ask())).calls] == [{"a": 1}, {"a": 2}]


async def test_connections_are_probed_while_they_are_silent(monkeypatch):
    made = []

    class Noted(socket.socket):
        def setsockopt(self, *option):
            made.append(option)
            super().setsockopt(*option)

    monkeypatch.setattr(socket, "socket", Noted)
    async with connected("openai", in_turn("ok")) as (model, _):
        await model.complete(ask())
    assert (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1) in made
