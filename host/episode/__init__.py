"""An episode: one private world, the one path that every tool call takes, and forking."""

import asyncio
import math
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import ContextVar
from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Protocol, Self, TypeVar, cast

import anyio
from pydantic import Field

from toolhall.host.oversight.live import CUT_SHORT
from toolhall.host.oversight.spent import Spent
from toolhall.host.pool.bundled import Server
from toolhall.host.pool.cap import cap
from toolhall.host.pool.host_tools import host_tools
from toolhall.host.pool.pool import HOW_TO_FORK, Pool
from toolhall.host.records.base import JsonObject, Record
from toolhall.host.records.errors import CannotFork, Denied, GraderError, RunError, SandboxError, ServerError, ToolError
from toolhall.host.records.messages import parse_arguments
from toolhall.host.records.tools import RELAY, Actor, Call, End, Tool, ToolResult, View, relayed
from toolhall.host.records.world import Opts, Progress, S, State
from toolhall.host.util.concurrency import cancel_scope
from toolhall.host.util.inputs import suggest
from toolhall.host.util.logs import log
from toolhall.host.util.machine import exhaustion_behind
from toolhall.host.util.secrets import redact_record
from toolhall.host.workspace import GUARD, Workspace
from toolhall.host.workspace.overlay import lift

if TYPE_CHECKING:
    from toolhall.host.records.tasks import Task

T = TypeVar("T")

CALL_SECONDS = 60

_ENDED = ToolResult.of("This episode has ended.", "denied")
_REACHED: ContextVar[set[type[State]] | None] = ContextVar("reached", default=None)


class CallLimits(Record):
    call_seconds: float | None = Field(
        None, gt=0, description=f"The deadline of one tool call: {CALL_SECONDS}, unless the tool has its own."
    )
    result_chars: int = Field(50_000, ge=100, description="A longer result is cut, with a note.")


class Gate(Protocol):
    """Stands on the call path, for the agent's calls. One gate may serve many episodes."""

    async def before(self, episode: "Episode", tool: Tool, arguments: JsonObject) -> ToolResult | None:
        """Return a result to give in place of the call, or None to let it through."""

    def after(self, episode: "Episode", call: Call, seconds: float) -> Call | None:
        """Called for every call before it is recorded, refused and cancelled ones too.

        It may return the call with an `end`, or with a `nudge`, which begins with a line break.
        """


class Screen(Protocol):
    """Keeps tools out of an episode's view, also when the view is replaced."""

    def narrow(self, view: View) -> View: ...

    def why_hidden(self, tool: Tool) -> str | None: ...


class Episode:
    """Use it with `async with`, or close it. Nothing is started or copied until a call needs it."""

    def __init__(
        self,
        pool: Pool,
        view: View | None = None,
        limits: CallLimits | None = None,
        gates: Sequence[Gate] = (),
        screen: Screen | None = None,
    ) -> None:
        self.pool, self._screen = pool, screen
        self.view = pool.tools if view is None else view
        self.limits = limits or CallLimits()
        self.gates = gates
        self.calls: list[Call] = []
        self.end: End | None = None
        """Set once a call has ended the agent's work."""
        self.spent = Spent()
        """The model's usage so far, which the trial keeps up for the gates."""
        self.reach: dict[str, set[type[State]]] = {}
        """The states that each tool has used, of the tools that may change one."""
        self.has_other_writers = False
        """Set once a scaffold has worked here, which changes files without calls."""
        self._running: set[anyio.CancelScope] = set()
        self._states: dict[type[State], State] = {}
        self._closed = self._graded = False

    @cached_property
    def id(self) -> str:
        return secrets.token_hex(16)

    @property
    def view(self) -> View:
        return self._view

    @view.setter
    def view(self, view: View) -> None:
        self._offered, self._view = view, self._screen.narrow(view) if self._screen else view

    async def for_grader(self) -> Self:
        """Take away what is meant for an agent, once none will work here: gates, screen and a condition's files."""
        await lift(self)
        self.gates, self._screen, self._view, self._graded = (), None, self._offered, True
        return self

    async def set_up(self, task: "Task") -> None:
        """Bring a new episode to a task's starting state."""
        for name, data in task.files.items():
            self.state(Workspace).write(name, data)
        if task.setup:
            gates, screen = self.gates, self._screen
            self.gates, self._screen, self._view = (), None, self._offered
            try:
                await task.setup(self)
            finally:
                self.gates, self._screen = gates, screen
                self.view = self._offered

    def state(self, kind: type[S]) -> S:
        if (reached := _REACHED.get()) is not None:
            reached.add(kind)
        if kind not in self._states:
            if self._closed:
                raise ToolError("This episode has ended.")
            self._states[kind] = kind.open(self)
        return self._states[kind]  # type: ignore[return-value]

    def has(self, kind: type[State]) -> bool:
        return kind in self._states

    def options(self, kind: type[Opts]) -> Opts:
        return cast(Opts, self.pool.options.get(kind) or kind())

    def put(self, state: State) -> None:
        if self._states.setdefault(type(state), state) is not state:
            raise ValueError(f"This episode already has its {type(state).__name__}.")

    async def call(
        self,
        name: str,
        arguments: str | JsonObject | None = None,
        *,
        actor: Actor = "agent",
        progress: Progress | None = None,
    ) -> ToolResult:
        """View, gates, argument check, deadline, server, result cap, record. Every failure is a result.

        A grader would take such a result for the agent's work, so its call of a tool that is not there raises.
        """
        result = await self._call(name, arguments, actor, self.gates if actor == "agent" else (), progress)
        if self._graded and result.fault in ("unknown_tool", "server", "sandbox"):
            remedy = " A grader has only the tools of the task's view." * (result.fault == "unknown_tool")
            raise GraderError(f"The grader's call of {name} failed. {result.text}{remedy}")
        return result

    async def _call(
        self,
        name: str,
        arguments: str | JsonObject | None,
        actor: Actor,
        gates: Sequence[Gate] = (),
        progress: Progress | None = None,
    ) -> ToolResult:
        began, view = time.monotonic(), self._view_of(actor)
        parsed: JsonObject = {}
        try:
            parsed = parse_arguments(arguments)
            problem = None
        except ValueError as error:
            problem = f"send one JSON object ({error})"

        if view.behind is not None and (inner := relayed(name, parsed)):
            view, (name, parsed) = view.behind, inner
        pool = host_tools() if name in view.hosts else self.pool

        if (tool := view.get(name)) is None:
            result = self._absent(name, view)
        else:
            deadline = cancel_scope()
            try:
                result = await self._serve(pool, tool, parsed, problem, gates, progress, deadline)
            except BaseException:
                # It may have had its effect, though nobody gets its result.
                cut = Call(name=name, arguments=parsed, result=CUT_SHORT, fault="timeout", actor=actor)
                for gate in gates:
                    gate.after(self, cut, time.monotonic() - began)
                # One that never passed the gates has no deadline, and a replay must not make it.
                if deadline.deadline < math.inf:
                    self.calls.append(cut)
                raise
            result = cap(result, self.limits.result_chars, self)

        plain = Call(name=name, arguments=parsed, result=result.text, fault=result.fault, end=result.end, actor=actor)
        call = plain
        for gate in gates:
            call = gate.after(self, call, time.monotonic() - began) or call
        self.calls.append(call)
        self.end = call.end or self.end
        return result if call is plain else _amended(result, call)

    def may_write(self, tool: Tool) -> bool:
        return self.pool.may_write(tool)

    def hides(self, tool: Tool) -> bool:
        return bool(self._screen and self._screen.why_hidden(tool))

    async def oversee(self, tool: Tool, arguments: JsonObject, work: Callable[[], Awaitable[T]]) -> T:
        """Take a request that is no tool call through the gates, as if it were one of `tool`. Raises Denied."""
        began, call = time.monotonic(), Call(name=tool.name, arguments=arguments, result="")
        unguarded = GUARD.set(None)
        try:
            for gate in self.gates:
                if refusal := await gate.before(self, tool, arguments):
                    raise Denied(refusal.text)
            return await work()
        except BaseException as error:
            fault = "denied" if isinstance(error, Denied) else "tool" if isinstance(error, Exception) else "timeout"
            call = call.model_copy(update={"fault": fault, "result": CUT_SHORT if fault == "timeout" else str(error)})
            raise
        finally:
            GUARD.reset(unguarded)
            for gate in self.gates:
                gate.after(self, call, time.monotonic() - began)

    def _absent(self, name: str, view: View) -> ToolResult:
        if self._screen and (tool := self._offered.whole.get(name)) and (why := self._screen.why_hidden(tool)):
            return ToolResult.of(why, "denied")
        hint = suggest(name, (tool.name for tool in view), "Use a name from the list of tools.")
        return ToolResult.of(f"There is no tool called {name[:100]!r}. {hint}", "unknown_tool")

    async def _serve(
        self,
        pool: Pool,
        tool: Tool,
        arguments: JsonObject,
        problem: str | None,
        gates: Sequence[Gate],
        progress: Progress | None,
        deadline: anyio.CancelScope,
    ) -> ToolResult:
        seconds = self.limits.call_seconds or tool.seconds or CALL_SECONDS
        if self._closed:
            return _ENDED
        # A call that waits at a gate is under way too: `settle` must stop it, but its own clock has not begun.
        self._running.add(deadline)
        outer, unguarded = _REACHED.set(None), GUARD.set(None)
        try:
            with deadline:
                for gate in gates:
                    if refusal := await gate.before(self, tool, arguments):
                        return refusal
                if deadline.cancel_called:
                    return _ENDED
                if problem := problem or pool.checks[tool.name].problem(arguments):
                    return ToolResult.of(f"Invalid arguments for {tool.name}: {problem}", "arguments")
                if pool.may_write(tool):
                    _REACHED.set(self.reach.setdefault(tool.name, set()))
                server, loop = pool.servers[tool.server], asyncio.get_running_loop()
                if isinstance(server, Server):
                    # Most such calls never give way, and a timer would cost as much as they do.
                    loop.call_soon(setattr, deadline, "deadline", loop.time() + seconds)
                else:
                    deadline.deadline = loop.time() + seconds
                return await server.call(self, tool, arguments, progress)
        except ToolError as error:
            return _machine_failure(error) or ToolResult.of(
                str(error), "denied" if isinstance(error, Denied) else "tool"
            )
        except ServerError as error:
            return ToolResult.of(str(error), "server")
        except SandboxError as error:
            return ToolResult.of(str(error), "sandbox")
        except RunError:
            raise
        except Exception as error:
            if failure := _machine_failure(error):
                return failure
            log.exception("tool crashed", tool=tool.name)
            return ToolResult.of(f"The tool failed unexpectedly: {type(error).__name__}: {error}", "crash")
        finally:
            _REACHED.reset(outer)
            GUARD.reset(unguarded)
            self._running.discard(deadline)
        if deadline.deadline == math.inf:
            return _ENDED
        if anyio.current_time() + 0.01 < deadline.deadline:
            return ToolResult.of("The call was stopped, since its episode ended.", "timeout")
        return ToolResult.of(f"The call was stopped at its limit of {seconds:g} s. Ask for less at once.", "timeout")

    @property
    def busy(self) -> bool:
        return bool(self._running)

    async def settle(self) -> None:
        """Stop the calls that are under way, and wait until they have."""
        with anyio.move_on_after(30):
            while self._running:
                for call in self._running:
                    call.cancel()
                await anyio.sleep(0.005)

    async def fork(self) -> "Episode":
        """A copy that shares nothing which can change. Raises CannotFork once an external server is in use."""
        if self._closed:
            raise CannotFork("This episode has ended.")
        copy = Episode(self.pool, self._offered, self.limits, self.gates, self._screen)
        copy.calls, copy.end, copy.spent, copy._graded = list(self.calls), self.end, self.spent, self._graded
        copy.has_other_writers = self.has_other_writers
        copy.reach = {name: set(kinds) for name, kinds in self.reach.items()}
        try:
            self.refuse_external(self.calls)
            for kind, state in list(self._states.items()):
                # In the order of their making, so that a state finds those that its `open` asked for.
                copy._states[kind] = await state.fork(copy)
        except BaseException:
            await copy.close()
            raise
        return copy

    async def replay(self, calls: Iterable[Call], needed: Callable[[str], bool] = lambda _: True) -> None:
        """Rebuild a stored state by making again the calls that could change it, of the tools that are `needed`.

        They pass no gate a second time. Raises CannotFork rather than repeat a real write, or go on from a state that
        may be another.
        """
        calls = list(calls)
        self.refuse_external(calls)
        for call in calls:
            view = self._view_of(call.actor)
            tool = view.whole.get(call.name)
            if tool is None or not self.pool.may_write(tool) or not call.reached_server or not needed(call.name):
                self.calls.append(call)
                continue
            again = (call.name, call.arguments)
            if view.behind is not None:
                again = (RELAY, {"name": call.name, "arguments": call.arguments})
            # A server that is said to have no state may answer otherwise each time, as a clock does.
            if redact_record((await self._call(*again, call.actor)).text) != call.result and not tool.read_only:
                raise CannotFork(f"A replay of {call.name} gave another result than the stored one.")
            self.calls[-1] = call

    def refuse_external(self, calls: Iterable[Call]) -> None:
        tools = (self._view_of(call.actor).whole.get(call.name) for call in calls if call.reached_server)
        if used := self.pool.external(View(filter(None, tools))):
            raise CannotFork(f"The state of {', '.join(used)} is external and cannot fork. {HOW_TO_FORK}")

    def _view_of(self, actor: Actor) -> View:
        return self.view if actor == "agent" else self.pool.counterpart_tools

    async def close(self) -> None:
        self._closed = True
        with anyio.CancelScope(shield=True):
            await self.settle()
            while self._states:
                _, state = self._states.popitem()
                try:
                    await state.close()
                except Exception:
                    log.exception("state did not close", state=type(state).__name__)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self.close()


def _machine_failure(error: Exception) -> ToolResult | None:
    return ToolResult.of(f"The machine failed: {lack}.", "server") if (lack := exhaustion_behind(error)) else None


def _amended(result: ToolResult, call: Call) -> ToolResult:
    """A nudge is a block of its own, so that a client still finds the tool's blocks as they were."""
    content = result.content
    if call.nudge:
        content = (*(content or ToolResult.of(call.result).content), {"type": "text", "text": call.nudge[1:]})
    return result.model_copy(update={"content": content, "end": call.end, "nudge": call.nudge})
