"""Servers written as typed functions and run in this process."""

import inspect
import sys
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

import pydantic_core

from toolhall.host.pool import by_path, workers
from toolhall.host.pool.backend import REVISION
from toolhall.host.pool.signatures import Signature, schemas
from toolhall.host.records.base import JsonObject, digest
from toolhall.host.records.options import Options
from toolhall.host.records.tools import Actor, Forking, Tool, ToolResult
from toolhall.host.records.world import Progress, State, World
from toolhall.host.util.sources import without_comments
from toolhall.host.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])


class Server:
    """A set of tools. Name its module in a registry, as `{"module": "package.module"}`.

    Tools keep what they must remember in a `State`, never in the module: only then has each
    episode its own, and a fork a copy. Pass `forks="external"` if they change something outside.
    """

    problems: Sequence[str] = ()
    revision = 1
    """A bundled server's version. Raise it when a tool's results change: stored attempts are then stale."""

    def __init__(
        self,
        description: str,
        *,
        forks: Forking | None = None,
        options: Sequence[type[Options]] = (),
        unknown_arguments: Literal["forbid", "ignore"] = "forbid",
    ) -> None:
        """`options` lists those that its states read. Those that its tools take are found by themselves.

        Ignore `unknown_arguments` only to behave like another server that does.
        """
        self._unknown_arguments = unknown_arguments
        self.description = description
        self._forks, self._options = forks, options
        self.sources: set[Path] = set()
        """Files that its behaviour depends on, besides those that define its tools."""
        self._functions: dict[str, _Function] = {}

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        read_only: bool = False,
        heavy: bool = False,
        actor: Actor = "agent",
        seconds: float | None = None,
    ) -> Callable[[F], F]: ...
    def tool(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        read_only: bool = False,
        heavy: bool = False,
        actor: Actor = "agent",
        seconds: float | None = None,
    ) -> F | Callable[[F], F]:
        """Make a function a tool. Its docstring is the description, and its signature the schema.

        A parameter annotated with a `State` or `Options` class, or with `World`, receives the episode's
        own. Text is returned as it is, and anything else as JSON. `read_only` promises that it changes no
        state. `seconds` is its deadline. A tool whose `actor` is the counterpart is hidden from the agent.

        A `heavy` tool, one that can run long or grow large, runs in a worker that can be killed, and
        takes no state but the `Workspace`. Any other holds up the host while it runs, unless it awaits.
        """

        def add(function: F) -> F:
            made = _Function(function, read_only, heavy, actor, seconds, self._unknown_arguments)
            self._functions[name or function.__name__] = made
            return function

        return add(function) if function else add

    @cached_property
    def tools(self) -> Sequence[Tool]:
        derived = schemas([function.signature for function in self._functions.values()])
        return [
            Tool(
                name=name,
                server="",
                local_name=name,
                description=function.description,
                input_schema=schema,
                read_only=function.read_only or (not function.states and self._forks != "external"),
                actor=function.actor,
                seconds=function.seconds,
            )
            for (name, function), schema in zip(self._functions.items(), derived, strict=True)
        ]

    @property
    def options(self) -> set[type[Options]]:
        return {*self._options, *(kind for function in self._functions.values() for kind in function.options.values())}

    def states_of(self, tool: Tool) -> set[type]:
        """The classes of the states that a tool of this server is given."""
        return set(self._functions[tool.local_name].states.values())

    @property
    def is_ours(self) -> bool:
        """It ships with toolhall."""
        return self._code is None

    @property
    def forks(self) -> Forking:
        return self._forks or ("copied" if any(function.states for function in self._functions.values()) else "none")

    @cached_property
    def identity(self) -> str:
        return REVISION.format(self.revision) if self._code is None else digest(self._code)

    @cached_property
    def behaviour(self) -> str:
        """Its identity without comments and layout."""
        return self.identity if self._code is None else digest([without_comments(code) for code in self._code])

    @cached_property
    def _code(self) -> list[bytes] | None:
        """The source of a server that does not ship with toolhall."""
        names = [function.code.__module__ for function in self._functions.values()]
        if all(name.startswith("toolhall.") and not name.startswith(by_path.__name__) for name in names):
            return None
        modules = map(sys.modules.get, names)
        files = self.sources | {Path(file) for module in modules if (file := getattr(module, "__file__", None))}
        return [file.read_bytes().replace(b"\r\n", b"\n") for file in sorted(files) if file.is_file()]

    async def call(self, world: World, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        function = self._functions[tool.local_name]
        values = function.signature.parse(arguments)
        for name, kind in function.states.items():
            values[name] = world if kind is World else world.state(kind)
        for name, kind in function.options.items():
            values[name] = world.options(kind)
        if Workspace not in function.states.values():
            return await function.run(values)
        async with world.state(Workspace).still():
            return await function.run(values)


@dataclass(frozen=True)
class _Function:
    code: Callable[..., Any]
    read_only: bool
    heavy: bool
    actor: Actor
    seconds: float | None
    unknown_arguments: Literal["forbid", "ignore"]

    def __post_init__(self) -> None:
        if not self.description:
            raise TypeError(f"The tool {self.code.__name__} needs a docstring: it is what the agent reads.")
        if self.heavy and (set(self.states.values()) - {Workspace} or inspect.iscoroutinefunction(self.code)):
            raise TypeError(f"The heavy tool {self.code.__name__} must be a plain function of no state but Workspace.")

    async def run(self, values: JsonObject) -> ToolResult:
        if self.heavy:
            return await workers.run(_call_and_render, self.code, values)
        value = self.code(**values)
        return _render(await value if hasattr(value, "__await__") else value)

    @cached_property
    def description(self) -> str:
        paragraphs = inspect.cleandoc(self.code.__doc__ or "").split("\n\n")
        return "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)

    @cached_property
    def hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.code, include_extras=True)

    @cached_property
    def states(self) -> dict[str, Any]:
        return {
            name: hint
            for name, hint in self.hints.items()
            if name != "return" and (hint is World or State in getattr(hint, "__mro__", ()))
        }

    @cached_property
    def options(self) -> dict[str, Any]:
        return {name: hint for name, hint in self.hints.items() if Options in getattr(hint, "__mro__", ())}

    @cached_property
    def signature(self) -> Signature:
        parameters, supplied = inspect.signature(self.code).parameters, self.states | self.options
        asked = [parameter for name, parameter in parameters.items() if name not in supplied]
        return Signature(asked, self.hints, self.unknown_arguments)


def _call_and_render(code: Callable[..., Any], values: JsonObject) -> ToolResult:
    return _render(code(**values))


def _render(value: object) -> ToolResult:
    if isinstance(value, str):
        return ToolResult.of(value)
    if isinstance(value, ToolResult):
        return value
    return ToolResult.of(pydantic_core.to_json(value, inf_nan_mode="strings").decode())
