"""Tools, their results, and the log of calls."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, Self, TypeAlias

from toolhall.host.records.base import JsonObject, Record
from toolhall.host.records.outcomes import Outcome

Actor: TypeAlias = Literal["agent", "counterpart"]

Forking: TypeAlias = Literal["none", "copied", "replayed", "external"]
"""How a server's state forks: it has none, is copied, is rebuilt from its calls, or is out of our reach."""

Fault: TypeAlias = Literal["tool", "unknown_tool", "arguments", "denied", "timeout", "crash", "server", "sandbox"]
"""Why a call failed. After `server` or `sandbox` the episode is no longer the world that the task set up."""


class Tool(Record):
    name: str
    """The name in the pool, `server__tool`."""
    server: str
    local_name: str
    """The name that its own server knows it by."""
    description: str
    input_schema: JsonObject
    read_only: bool = False
    """It changes nothing in the episode, so it may run beside other calls and is never replayed."""
    actor: Actor = "agent"
    seconds: float | None = None
    """Its own deadline, where the usual one is too short. A study's `call_seconds` overrides it."""
    extras: JsonObject = {}
    """The rest of its MCP definition (`title`, `outputSchema`, `annotations`...), as on the wire."""


class View:
    """The tools that one agent sees, in a fixed order so that prompt caches hit."""

    def __init__(self, tools: Iterable[Tool] = (), behind: "View | None" = None, hosts: Iterable[Tool] = ()) -> None:
        own = {tool.name: tool for tool in tools}
        self.hosts = {tool.name: tool for tool in hosts}
        """The host's own tools among those listed."""
        self._tools = own | self.hosts
        self.whole: View = behind if behind is not None else View(own.values()) if self.hosts else self
        """The pool's tools that it reaches, listed or not."""
        self.behind = behind
        """Tools that are not listed, and are found and called through those that are."""
        self.encodings: dict[str, bytes] = {}
        """The list as each consumer sends it, so that it is encoded once."""

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def where(self, keep: Callable[[Tool], bool]) -> "View":
        kept = View(filter(keep, self.whole))
        return View(kept, None, self.hosts.values()) if self.behind is None else View((), kept, self.hosts.values())

    def plus(self, hosts: Iterable[Tool]) -> "View":
        return View(self.whole if self.behind is None else (), self.behind, [*self.hosts.values(), *hosts])


RELAY = "tools__call"


def relayed(name: str, arguments: JsonObject) -> tuple[str, JsonObject] | None:
    """The call that a well-formed call of RELAY stands for."""
    if name != RELAY or not arguments.keys() <= {"name", "arguments"}:
        return None
    inner, values = arguments.get("name"), arguments.get("arguments", {})
    return (inner, values) if isinstance(inner, str) and isinstance(values, dict) else None


class End(Record):
    """Says that a call has ended the agent's work: it handed in an answer, or the game is over."""

    answer: str = ""
    outcome: Outcome = "completed"


class ToolResult(Record):
    content: tuple[JsonObject, ...]
    """MCP content blocks, as on the wire."""
    structured: JsonObject | None = None
    meta: JsonObject | None = None
    """The vendors' keys of its `_meta`, which are for the client and not for the model."""
    lost_structure: bool = False
    """Its structured content was too large to pass on."""
    fault: Fault | None = None
    end: End | None = None
    nudge: str = ""
    """The end of `text` that oversight added, and the tool did not say."""

    @classmethod
    def of(cls, text: str, fault: Fault | None = None, *, end: End | None = None) -> Self:
        return cls(content=({"type": "text", "text": text},), fault=fault, end=end)

    @property
    def is_error(self) -> bool:
        return self.fault is not None

    @property
    def text(self) -> str:
        """Every block as text. One that has none is named, so that nothing vanishes unremarked."""
        if len(self.content) == 1:
            return _block_text(self.content[0])
        if not self.content and self.structured is not None:
            return json.dumps(self.structured, ensure_ascii=False)
        return "\n".join(map(_block_text, self.content))


def _block_text(block: JsonObject) -> str:
    inner = block.get("resource")
    body = inner if isinstance(inner, dict) else block
    if isinstance(text := body.get("text"), str):
        return text
    facts = (block.get("type"), body.get("mimeType"), body.get("uri"))
    return f"[{' '.join(str(fact) for fact in facts if fact)}]"


class Call(Record):
    """One entry of an episode's log."""

    name: str
    arguments: JsonObject
    result: str
    fault: Fault | None = None
    end: End | None = None
    actor: Actor = "agent"
    nudge: str = ""
    """What the agent was told after `result`."""

    @property
    def reached_server(self) -> bool:
        return self.fault not in ("unknown_tool", "arguments", "denied")
