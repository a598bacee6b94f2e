"""A conversation in no provider's format, and what it used."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field
from pydantic_core import from_json, to_json

from toolhall.host.records.base import JsonObject, Record
from toolhall.host.records.tools import Actor, Call, End, Fault, relayed


class Billed(Record):
    """The counts that a price applies to."""

    input_tokens: int = 0
    """The whole prompt, cached tokens included."""
    output_tokens: int = 0
    """The whole reply, reasoning included."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0

    def plus(self, other: "Billed") -> "Billed":
        return Billed(**{name: getattr(self, name) + getattr(other, name) for name in Billed.model_fields})


class Usage(Billed):
    reasoning_tokens: int = 0
    requests: int = 0
    estimated_requests: int = 0
    """Requests whose server reported no counts, so that they were estimated from the text."""
    tiers: dict[str, Billed] = Field(default_factory=dict, exclude_if=lambda tiers: not tiers)
    """The part of the above from prompts so long that they cost more, by the `above` of their price's tier."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        theirs = other.__dict__
        counts = {name: value + theirs[name] for name, value in self.__dict__.items() if name != "tiers"}
        tiers = {above: part.plus(self.tiers.get(above, Billed())) for above, part in other.tiers.items()}
        return Usage(**counts, tiers=self.tiers | tiers)


class ToolCall(Record):
    id: str
    name: str
    arguments: str
    """JSON text exactly as the model wrote it, which may be malformed."""


def parse_arguments(arguments: str | JsonObject | None) -> JsonObject:
    """The arguments of a call as an object; empty ones mean `{}`. Raises ValueError for anything else."""
    # An object is written out and read again too, so that a lone surrogate or a NaN never reaches a tool.
    text = (arguments.strip() or "{}").encode() if isinstance(arguments, str) else to_json(arguments)
    parsed = from_json(text, allow_inf_nan=False, cache_strings="keys")
    if parsed is None:
        return {}
    if not isinstance(parsed, dict):
        raise ValueError("they are not a JSON object")
    return parsed


class Image(Record):
    media_type: str
    data: str
    """Base64."""


class Raw(Record):
    """A reply as its provider sent it. Signed reasoning is refused unless it comes back unchanged."""

    dialect: str
    body: Any
    asked: int | None = None
    """The characters of the messages that it answered. They tell whether a later request begins with the same."""


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    images: tuple[Image, ...] = ()

    reasoning: str = ""
    """What the model thought before it replied, as far as its provider shows that. It is no part of `content`."""
    calls: tuple[ToolCall, ...] = ()
    raw: Raw | None = None
    usage: Usage | None = None
    stop: Literal["length", "refusal"] | None = None
    """Set on a reply that the model did not bring to its own end."""
    odds: dict[str, float] = Field(default_factory=dict)
    """How likely each digit was in place of the reply's last."""
    policy: str = ""
    """On a trainer's reply: which of its policies wrote it."""

    call_id: str | None = None
    fault: Fault | None = None
    end: End | None = None
    nudge: str = ""
    """The end of `content` that oversight added, and the tool did not say."""

    origin: Literal["press", "final", "counterpart", "notes", "hint"] | None = None
    """Who wrote a user message other than the task: a sweep, the counterpart, the agent for itself, or a strategy."""
    milestone: bool = False
    """On a counterpart's message: a stage is finished, and a killed run resumes from here."""
    fresh: bool = False
    """On a counterpart's message: from here on, the agent is sent nothing earlier but the system prompt."""
    covers: int | None = None
    """On notes: in what is sent from then on, they stand for the turns before this position."""
    uncompacted: int | None = None
    """On a reply to a compacted context: the tokens that the prompt would have had whole."""
    aside: tuple["Message", ...] = ()
    """What the counterpart did out of the agent's sight. No agent and no selector is ever shown it."""

    @cached_property
    def encodings(self) -> dict[str, bytes]:
        """This message as each consumer sends it, so that it is encoded once."""
        return {}

    def __copy__(self) -> Self:
        # `model_copy(update=...)` must not inherit the bytes of the message that it changes.
        copied = super().__copy__()
        copied.__dict__.pop("encodings", None)
        return copied


def calls_of(messages: Iterable[Message], actor: Actor = "agent") -> Iterator[Call]:
    """The calls that a transcript records as answered, in order. Results follow their calls one to one."""
    waiting: list[ToolCall] = []
    for message in messages:
        yield from calls_of(message.aside, "counterpart")
        if message.role == "assistant":
            waiting = list(message.calls)
        elif message.role == "tool" and waiting:
            call = waiting.pop(0)
            try:
                arguments = parse_arguments(call.arguments)
            except ValueError:
                arguments = {}
            name, arguments = relayed(call.name, arguments) or (call.name, arguments)
            yield Call(
                name=name,
                arguments=arguments,
                result=message.content.removesuffix(message.nudge),
                nudge=message.nudge,
                fault=message.fault,
                end=message.end,
                actor=actor,
            )


def messages_of(calls: Iterable[Call], first: int = 1) -> Iterator[Message]:
    """A transcript for an agent of which only the calls are known."""
    for number, call in enumerate(calls, first):
        request = ToolCall(id=f"call_{number}", name=call.name, arguments=to_json(call.arguments).decode())
        exchange = (
            Message(role="assistant", calls=(request,)),
            Message(
                role="tool",
                content=call.result + call.nudge,
                call_id=request.id,
                fault=call.fault,
                end=call.end,
                nudge=call.nudge,
            ),
        )
        yield from exchange if call.actor == "agent" else [Message(role="user", origin="counterpart", aside=exchange)]
