"""A model behind an HTTP API: a dialect to spell its requests, an address, and the shared transport."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

from toolhall.host.models import wire
from toolhall.host.models.anthropic_messages import AnthropicMessages
from toolhall.host.models.dialect import Dialect, visible
from toolhall.host.models.failures import TOOL_PARSER, Refusal
from toolhall.host.models.llama_server import REMEDY, LlamaServer
from toolhall.host.models.ollama import FINGERPRINT, Ollama
from toolhall.host.models.openai_chat import OpenAIChat
from toolhall.host.models.openai_responses import OpenAIResponses
from toolhall.host.models.prefixes import SHORTEST_TOKENS, Prefixes
from toolhall.host.models.providers import Address, Provider, split_name
from toolhall.host.models.sizes import Sizes, characters
from toolhall.host.models.transport import Transport
from toolhall.host.models.wire import BYTES_PER_TOKEN
from toolhall.host.records.base import JsonObject, digest
from toolhall.host.records.errors import ContextOverflow, InputError, ModelError, Rejected, RunError
from toolhall.host.records.messages import Message, Usage
from toolhall.host.records.models import ModelSpec, Request
from toolhall.host.records.reasoning import split_reasoning
from toolhall.host.records.tools import View

IMAGE_TOKENS = 1_000
_DIALECTS: dict[str, type[Dialect]] = {"chat": OpenAIChat, "responses": OpenAIResponses, "messages": AnthropicMessages}
_RESERVED = frozenset({"model", "messages", "tools", "tool_choice", "stream", "stream_options", "seed"})
_CALL_AS_TEXT = re.compile(
    r"(?:<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|tool\u2581call\u2581begin|<function=)(?=(.{0,200}))",
    re.DOTALL,
)


class HostedModel:
    def __init__(self, spec: ModelSpec, place: object, provider: Provider) -> None:
        dialect = _DIALECTS[provider.api]
        _check_parameters(spec.parameters, _RESERVED | dialect.reserved, place)
        self.spec, self._place = spec, place
        self._address = Address(provider, spec, place)
        at_openai = self._address.is_home and provider.vendor == "openai"
        self._dialect = dialect(spec, at_openai)
        self.window = spec.window
        self.max_tools = spec.max_tools or (dialect.openai_max_tools if at_openai else None)
        self.parameters = self._dialect.parameters()
        self.identity = digest(
            spec.name, spec.revision or self._address.url, self._dialect.naming(), spec.send_seed is not False
        )
        self._head = wire.dumps(self._settings())[:-1]
        self._transport: Transport | None = None
        self._prefixes = Prefixes()
        self._sizes = Sizes(spec.window, spec.max_tokens)
        self._ollama: Ollama | None = None
        self._llama: LlamaServer | None = None
        self._entries = 0
        self._answered = self._parses_calls = False

    @property
    def streams(self) -> bool:
        """Whether its last reply came as a stream."""
        return self._transport is not None and self._transport.streamed

    def check(self) -> None:
        self._address.key()
        self._address.headers()

    def body(self, request: Request, changes: JsonObject | None = None) -> bytes:
        """Exactly what `complete` posts."""
        if request.verbatim is not None:
            written = {key: value for key, value in request.verbatim.items() if self._dialect.sends(key)}
            return wire.dumps(written | self._settings() | (changes or {}))
        head = wire.dumps(self._settings() | changes)[:-1] if changes else self._head
        return b"".join([head, *self._dialect.fields(request), b"}"])

    def _settings(self) -> JsonObject:
        return {"model": split_name(self.spec.name)[1], **self._dialect.parameters(), **self._dialect.streaming()}

    def estimate(self, request: Request) -> int:
        if request.verbatim is not None:
            return len(self.body(request)) // BYTES_PER_TOKEN
        images = [image for message in request.messages if message.images for image in visible(message)[1]]
        size = sum(map(len, self._dialect.fields(request))) - sum(len(image.data) for image in images)
        return max(size, 0) // BYTES_PER_TOKEN + IMAGE_TOKENS * len(images)

    async def __aenter__(self) -> Self:
        self._transport = self._transport or Transport(self._address, self.spec)
        self._entries += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self._entries -= 1
        if self._transport is not None and not self._entries:
            transport, self._transport = self._transport, None
            await transport.close()

    async def complete(self, request: Request) -> Message:
        if (transport := self._transport) is None:
            raise RuntimeError("enter the model with `async with` before asking it")
        reply = await self._prefixes.in_order(self._shared_prefixes(request), partial(self._ask, transport, request))
        if reply.calls and request.tools and request.tool_choice == "none" and self._dialect.takes_calls_without_tools:
            # Some servers, such as Ollama, pay no heed to `tool_choice`.
            _lose(request, reply.usage)
            return await self._ask(transport, request, View())
        return reply

    async def _ask(self, transport: Transport, request: Request, tools: View | None = None) -> Message:
        """Ask until the server refuses nothing that toolhall can change. `tools` replace the request's."""
        sent = request if tools is None else replace(request, tools=tools)
        read = partial(self._read, turn=len(request.messages))
        changes: JsonObject = {}
        while True:
            body, betas = self.body(sent, changes), self._dialect.betas
            try:
                reply = await transport.send(body, betas, read, partial(self._lost, sent))
            except Refusal as refusal:
                if refusal.is_block:
                    return Message(role="assistant", stop="refusal", usage=Usage(requests=1))
                changes = changes or self._dialect.room(refusal)
                # Another request may have learnt the same meanwhile.
                if self.body(sent, changes) == body and not self._adjust(sent, refusal, body, changes):
                    raise self._explain(sent, refusal, transport.who) from None
            else:
                self._answered = True
                await self._check_whole(transport, sent, body, reply)
                return self._checked(sent, reply, len(body), transport.who, is_as_asked=tools is None)

    def _read(self, reply: JsonObject, turn: int) -> Message:
        if reply.get("system_fingerprint") == FINGERPRINT and not self._ollama:
            self._ollama = Ollama(self._address, split_name(self.spec.name)[1])
        if not self._llama and LlamaServer.signs_as(reply.get("system_fingerprint")):
            self._llama = LlamaServer()
        return self._dialect.read(reply, turn)

    async def _check_whole(self, transport: Transport, request: Request, body: bytes, reply: Message) -> None:
        async def count(probe: bytes) -> int:
            try:
                probed = await transport.send(probe, (), partial(self._read, turn=0), partial(self._lost, request))
            except Refusal as refusal:
                raise ModelError(f"{transport.who}: {refusal}") from None
            _lose(request, probed.usage)
            return (probed.usage or Usage()).input_tokens

        if not ((usage := reply.usage) and usage.input_tokens):
            return
        if self._ollama and (cut := await self._ollama.cut(body, usage, count)):
            _lose(request, usage)
            raise ModelError(f"{transport.who}: the server cut the prompt: {cut}. Raise OLLAMA_CONTEXT_LENGTH.")
        # A call shows that the model has seen its tools.
        unproven = not (self._parses_calls or reply.calls)
        if unproven and self._llama and await self._llama.drops_tools(body, usage.input_tokens, count):
            _lose(request, usage)
            raise RunError(f"{transport.who}: the server's chat template leaves the tools out of the prompt. {REMEDY}")

    def _adjust(self, request: Request, refusal: Refusal, body: bytes, changes: JsonObject) -> bool:
        """Change a setting of toolhall's own that the refusal names. False if there is none."""
        if refusal.overflows or not (refusal.is_invalid or refusal.code == 403):
            return False

        def changed() -> bool:
            self._head = wire.dumps(self._settings())[:-1]
            return self.body(request, changes) != body

        setting = self._dialect.adjust(refusal, changed)
        changed()
        if setting and request.ledger:
            request.ledger.adjusted(setting, str(refusal))
        return bool(setting)

    def _explain(self, request: Request, refusal: Refusal, who: str) -> Exception:
        said = f"{who}: {refusal}"
        if refusal.overflows:
            return ContextOverflow(said)
        if refusal.is_bad_generation:
            return ModelError(said)
        if remedy := refusal.remedy(self._address.key_env, answered=self._answered):
            return RunError(f"{said.rstrip('.')}. {remedy}")
        if refusal.is_invalid and self._sizes.overflowed(request, self.estimate(request), refusal):
            return ContextOverflow(said)
        named = [key for field, key in self._stated() if refusal.names(field)] if refusal.is_invalid else []
        if (named and not self._answered) or refusal.is_unsupported:
            keys = " and ".join(f"`{key}`" for key in dict.fromkeys(named)) or "that setting"
            return RunError(f"{said.rstrip('.')}. Remove or change {keys} in {self._place}.")
        return (Rejected if 400 <= refusal.code < 500 else ModelError)(said)

    def _stated(self) -> Iterator[tuple[str, str]]:
        """The fields of a request that the user asked for, each with the key that did."""
        spec = self.spec
        if spec.temperature is not None:
            yield "temperature", "temperature"
        if spec.max_tokens:
            yield from ((field, "max_tokens") for field in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        yield from [("seed", "send_seed")] * bool(spec.send_seed) + [("stream", "stream")] * bool(spec.stream)
        for key, value in spec.parameters.items():
            yield from ((field, f"parameters.{key}") for field in (key, *(value if isinstance(value, dict) else ())))

    def _checked(self, request: Request, reply: Message, size: int, who: str, *, is_as_asked: bool) -> Message:
        """The reply with its reasoning apart and its usage. Raises if it is the server's work and not the model's."""
        thought, said = split_reasoning(reply.content)
        usage = reply.usage or Usage()
        if not usage.input_tokens:
            written = len(reply.content + reply.reasoning) + sum(len(one.name + one.arguments) for one in reply.calls)
            usage = self._estimated(request, usage.output_tokens or -(-written // BYTES_PER_TOKEN))
        elif (
            is_as_asked
            and not self._ollama
            and (lost := self._sizes.missing(request, usage.input_tokens, size // BYTES_PER_TOKEN))
        ):
            _lose(request, usage)
            raise ModelError(
                f"{who}: the server cut the prompt: it read {usage.input_tokens:,} tokens, and {lost:,} or more are "
                "missing. Give it a larger window (Ollama: OLLAMA_CONTEXT_LENGTH)."
            )
        self._parses_calls = self._parses_calls or bool(reply.calls)
        if not (reply.calls or reply.stop) and request.tool_choice == "auto" and _has_a_call(said, request.tools):
            _lose(request, usage)
            problem = f"{who}: the server left a tool call in the reply's text"
            raise ModelError(problem) if self._parses_calls else RunError(f"{problem}. {TOOL_PARSER}")
        # A request without its tools is smaller, and no measure for the next.
        raw = reply.raw and is_as_asked and reply.raw.model_copy(update={"asked": characters(request.messages)})
        reasoning = "\n\n".join(filter(None, (reply.reasoning, thought)))
        return reply.model_copy(
            update={"content": said, "reasoning": reasoning, "usage": usage, "raw": raw or reply.raw}
        )

    def _lost(self, request: Request, part: JsonObject) -> None:
        usage = self._dialect.usage(part.get("usage"))
        written = len(wire.dumps(part.get("choices") or part.get("content") or "")) // BYTES_PER_TOKEN
        _lose(request, usage if usage.input_tokens else self._estimated(request, written))

    def _estimated(self, request: Request, written: int) -> Usage:
        return Usage(input_tokens=self.estimate(request), output_tokens=written, requests=1, estimated_requests=1)

    def _shared_prefixes(self, request: Request) -> list[int]:
        """What an opening may share: its tools and system prompt, and all of it. A later turn is its own."""
        if not self.spec.cache or any(message.role == "assistant" for message in request.messages):
            return []
        system = [message for message in request.messages if message.role == "system"]
        parts = [Request(messages, request.tools) for messages in (system, request.messages)]
        cached = [part for part in parts if self.estimate(part) >= SHORTEST_TOKENS]
        return list({hash(tuple(self._dialect.fields(part))) for part in cached})


def _lose(request: Request, usage: Usage | None) -> None:
    if request.ledger and usage:
        request.ledger.lost(usage)


def _has_a_call(text: str, tools: View) -> bool:
    """A server that has no parser for its model's calls passes them on as text."""
    names = (name for found in _CALL_AS_TEXT.finditer(text) for name in re.findall(r"[\w-]+", found[1]))
    return any(map(tools.get, names))


def _check_parameters(parameters: JsonObject, reserved: frozenset[str], place: object) -> None:
    if taken := sorted(reserved & parameters.keys()):
        raise InputError(
            place, f"parameters sets {', '.join(taken)}, which toolhall decides for each request", "Remove it."
        )
    try:
        json.dumps(parameters, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError(
            place, "parameters holds a date, nan or inf, which JSON cannot carry", "Quote it, or give a number."
        ) from None
