"""Where policy, limits, detectors and the audit log meet the call path."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Protocol, Self

from toolhall.host.oversight.audit import Sink
from toolhall.host.oversight.audit_writer import AuditWriter
from toolhall.host.oversight.detectors import Detectors, Watch
from toolhall.host.oversight.limits import Account, amount_of
from toolhall.host.oversight.live import LiveEpisode, LiveState
from toolhall.host.oversight.policy import Policy
from toolhall.host.oversight.rules import Decision, Reach, Rulebook, denial
from toolhall.host.oversight.spans import Traced, tracer
from toolhall.host.oversight.spent import Spent
from toolhall.host.records.base import JsonObject
from toolhall.host.records.tools import Call, End, Tool, ToolResult, View
from toolhall.host.records.world import State, World
from toolhall.host.util.logs import log
from toolhall.host.util.prompts import render
from toolhall.host.workspace import GUARD, Workspace

_NUDGE = "\n[Oversight, {}: "


class GatedEpisode(World, Protocol):
    spent: Spent

    def may_write(self, tool: Tool) -> bool: ...

    async def settle(self) -> None: ...


class PolicyEngine:
    """What all the episodes of a host or a run share."""

    def __init__(self, policy: Policy, prompts: Mapping[str, str], tools: View, reach: Callable[[Tool], Reach]) -> None:
        self.policy, self.prompts = policy, prompts
        self.books = {role: Rulebook(policy, role, tools, reach) for role in policy.role_names}
        self.accounts: dict[tuple[str, int], Account] = defaultdict(Account)
        self.clients: dict[Hashable, dict[int, Account]] = defaultdict(lambda: defaultdict(Account))
        """What each client of a host has used of its own limits, in all its sessions."""
        self.live, self.tracer = LiveState(), tracer()
        self.sink: Sink | None = None
        """Every audit entry goes through this."""
        self.writer = AuditWriter(lambda entries: self.sink(entries) if self.sink else None)

    async def stop(self, entry: LiveEpisode, *, stopped: bool) -> None:
        """A person stops an agent, with all the episodes of its client, or lets it go on."""
        if entry.client is not None:
            (self.live.stopped_clients.add if stopped else self.live.stopped_clients.discard)(entry.client)
        same = [one for one in self.live.episodes.values() if entry.client is not None and one.client == entry.client]
        for one in same or [entry]:
            one.stopped = stopped
        call = Call(name="(stopped by a person)" if stopped else "(resumed by a person)", arguments={}, result="")
        self.live.record(entry, call, "oversight", 0, ())
        if self.sink:
            self.writer.note(entry, call, 0, (), approved=False)
        for one in (same or [entry]) if stopped else ():
            if one.settle:
                await one.settle()


class OversightState(State):
    """What oversight remembers of one episode."""

    def __init__(self, engine: PolicyEngine, entry: LiveEpisode, watch: Watch) -> None:
        self._engine, self.entry, self.watch = engine, entry, watch
        self.accounts: dict[int, Account] = defaultdict(Account)
        self.approved: list[tuple[str, JsonObject]] = []
        """The calls under way that a person let through."""
        self.caught_up = False

    async def fork(self, world: World) -> Self:
        entry = LiveEpisode(world.id, {**self.entry.about, "parent": self.entry.episode}, stopped=self.entry.stopped)
        forked = type(self)(self._engine, entry, self.watch.fork())
        forked.accounts.update({number: copy.deepcopy(account) for number, account in self.accounts.items()})
        forked.caught_up = self.caught_up
        self._engine.live.episodes[entry.episode] = entry
        return forked

    async def close(self) -> None:
        self._engine.live.episodes.pop(self.entry.episode, None)
        self._engine.writer.flush()


class OversightGate:
    """For one agent's episode and its forks. `about` names at least its `role` and its `agent`."""

    def __init__(
        self,
        engine: PolicyEngine,
        detectors: Detectors,
        about: dict[str, str],
        *,
        fresh: bool = False,
        client: Hashable = None,
    ) -> None:
        """If `fresh`, the calls that the episode already holds are another agent's, and do not count."""
        self._engine, self._detectors, self._about, self._fresh = engine, detectors, about, fresh
        self._client = client
        self.book = engine.books[about["role"]]

    def attend(self, world: World) -> None:
        """Begin to watch a new episode."""
        watched = self._unwatched(world)
        world.put(watched)
        self._engine.live.episodes[world.id] = watched.entry
        if source := self._engine.tracer:
            named = {f"toolhall.{key}": value for key, value in self._about.items() if key != "agent"}
            world.put(Traced(source, self._about["agent"], named | {"gen_ai.conversation.id": world.id}))

    async def before(self, episode: GatedEpisode, tool: Tool, arguments: JsonObject) -> ToolResult | None:
        watched = self._of(episode)
        if refusal := self._unlogged() or await self._refusal(episode, watched, tool, arguments):
            return refusal
        if self._engine.sink and episode.may_write(tool):
            self._engine.writer.begin(watched.entry, tool.name, arguments)
            return self._unlogged()
        return None

    def _unlogged(self) -> ToolResult | None:
        """No call is made that the log cannot take. A host refuses it, and a study stops."""
        if self._engine.live.attended and (failure := self._engine.writer.failure):
            return ToolResult.of(failure, "server")
        self._engine.writer.check()
        return None

    async def _refusal(
        self, episode: GatedEpisode, watched: OversightState, tool: Tool, arguments: JsonObject
    ) -> ToolResult | None:
        if self._engine.live.attended:
            watched.entry.settle = episode.settle
            watched.entry.running.append((time.time(), tool.name, arguments))
        if watched.entry.stopped:
            return ToolResult.of("Oversight has stopped this work, and it takes no more calls.", "denied")
        if seen := watched.watch.blocks(tool.name, arguments, episode.spent):
            return ToolResult.of(f"This call was blocked. {self._say(*seen)}", "denied")
        # The host's own tools reach nothing but the view, which the policy has narrowed.
        if not self.book.restricts or tool.name in episode.view.hosts:
            return None
        try:
            decision = self.book.decide(tool, arguments, _root(episode))
            if decision.action == "ask":
                # Nobody is asked about a call that a limit would refuse anyway.
                if refusal := self._charge(watched, tool, arguments, only_check=True):
                    decision = Decision("deny", refusal)
                else:
                    decision = await self._ask(episode, watched, tool, arguments, decision.why)
            GUARD.set(self.book.private_from(tool))
            why = decision.why if decision.action == "deny" else self._charge(watched, tool, arguments)
        except Exception:
            log.exception("the policy could not be checked", tool=tool.name)
            why = "Its arguments could not be checked."
        return None if why is None else ToolResult.of(denial(tool, why), "denied")

    def after(self, episode: GatedEpisode, call: Call, seconds: float) -> Call:
        watched = self._of(episode)
        flags = watched.watch.saw(call, episode.spent)
        for flag in flags:
            # Work that this very call has ended needs no telling.
            if flag.action != "log" and not call.end:
                watched.entry.stopped |= (stops := flag.action == "stop")
                said = f"The work is stopped: {flag.detail}." if stops else self._say(flag.detector, flag.detail)
                nudge = f"{call.nudge}{_NUDGE.format(flag.detector)}{said}]"
                call = call.model_copy(update={"nudge": nudge, "end": End(outcome="stopped") if stops else None})
        # An agent can make up any number of names.
        tool = "unknown" if call.fault == "unknown_tool" else call.name
        self._engine.live.record(watched.entry, call, tool, seconds, flags, watched.watch.holding)
        if self._engine.tracer and episode.has(Traced):
            episode.state(Traced).record(call, tool, seconds, flags)
        if approved := bool(watched.approved) and (call.name, call.arguments) in watched.approved:
            watched.approved.remove((call.name, call.arguments))
        if self._engine.sink:
            self._engine.writer.note(watched.entry, call, seconds, flags, approved)
        return call

    async def _ask(
        self, world: World, watched: OversightState, tool: Tool, arguments: JsonObject, why: str
    ) -> Decision:
        seconds = self._engine.policy.ask_seconds
        if refusal := await self._engine.live.ask(watched.entry, tool.name, arguments, why, seconds):
            return Decision("deny", f"{refusal} {why}")
        watched.approved.append((tool.name, arguments))
        if watched.entry.stopped or self._engine.writer.failure:
            return Decision("deny", "The work was stopped meanwhile.")
        # Other calls went on meanwhile, and may have moved a link.
        return self.book.decide(tool, arguments, _root(world))

    def _charge(
        self, watched: OversightState, tool: Tool, arguments: JsonObject, *, only_check: bool = False
    ) -> str | None:
        """Before the call, so that calls side by side cannot share the last of an allowance. Returns a refusal."""
        now, charges = time.monotonic(), []
        for number, limit in self.book.limits_of(tool):
            shared = limit.per == "role"
            account = self._engine.accounts[self.book.role, number] if shared else watched.accounts[number]
            if refusal := account.refusal(limit, amount := amount_of(limit, tool, arguments), now):
                return refusal
            charges.append((account, limit, amount))
        for account, limit, amount in () if only_check else charges:
            assert amount is not None
            account.charge(limit, amount, now)
        return None

    def _of(self, world: World) -> OversightState:
        # A closed episode has no states, and a call to it is still recorded.
        watched = world.state(OversightState) if world.has(OversightState) else self._unwatched(world)
        if not watched.caught_up:
            watched.caught_up = True
            for call in () if self._fresh else (call for call in world.calls if call.actor == "agent"):
                self._recall(world, watched, call)
        return watched

    def _recall(self, world: World, watched: OversightState, call: Call) -> None:
        """Count a call that was replayed, and so passed no gate."""
        watch, before = watched.watch, watched.watch.holding
        watch.saw(call, Spent())
        # A call does not hold the model's usage, but its nudge shows what the agent has been told.
        watch.holding |= {name: "" for name in ("context", "spend") if name in before or _nudged(call, name)}
        watched.entry.stopped |= call.end is not None and call.end.outcome == "stopped"
        if call.fault != "denied" and (tool := world.view.whole.get(call.name)):
            for number, limit in self.book.limits_of(tool):
                if not limit.seconds and (amount := amount_of(limit, tool, call.arguments)):
                    watched.accounts[number].charge(limit, amount, 0)

    def _unwatched(self, world: World) -> OversightState:
        entry = LiveEpisode(
            world.id, self._about, self._client, stopped=self._client in self._engine.live.stopped_clients
        )
        state = OversightState(self._engine, entry, Watch(self._detectors))
        if self._client is not None:
            state.accounts = self._engine.clients[self._client]
        return state

    def _say(self, detector: str, detail: str) -> str:
        return render(f"nudge-{detector}", self._engine.prompts, detail=detail)


def _nudged(call: Call, detector: str) -> bool:
    return _NUDGE.format(detector) in call.nudge


def _root(world: World) -> Path | None:
    return world.state(Workspace).root if world.has(Workspace) else None
