"""A trial: an attempt in progress. Whatever drives it, it has the same limits, answer and grade."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

from anyio.lowlevel import checkpoint_if_cancelled

from toolhall.host.episode import Episode
from toolhall.host.oversight.call_statistics import call_statistics
from toolhall.host.oversight.detectors import OFF, Detectors, flags_of
from toolhall.host.oversight.spans import within
from toolhall.host.oversight.spent import Spent
from toolhall.host.pool.backend import EDITION
from toolhall.host.pool.effects import Effects
from toolhall.host.pool.host_tools import FIND
from toolhall.host.records.attempts import Attempt, BranchPoint, Context
from toolhall.host.records.base import digest
from toolhall.host.records.errors import CannotFork, ContextOverflow, GraderError, ModelError, ToolError
from toolhall.host.records.messages import Message, Usage, calls_of
from toolhall.host.records.models import Price, Request
from toolhall.host.records.reasoning import without_reasoning
from toolhall.host.records.selection import Candidate, Judge
from toolhall.host.records.tasks import Speaker, Speech, Task
from toolhall.host.records.tools import End
from toolhall.host.trial.calls import NoCallAfterTheEnd, run_calls
from toolhall.host.trial.candidates import shown_to_selectors
from toolhall.host.trial.conversation import Conversation
from toolhall.host.trial.disk import DiskWatch
from toolhall.host.trial.endings import AttemptLimits, Ending, completed, ending_of
from toolhall.host.trial.grading import grade
from toolhall.host.util.deadlines import Clock, running
from toolhall.host.util.secrets import redact_record


class Agent(Protocol):
    async def act(self, trial: "Trial") -> None:
        """Take one turn or more, and add them to the trial's conversation."""


@dataclass(frozen=True)
class Setup:
    """What a trial is made from. It holds nothing of a plan or a store but the two names that its attempt gets."""

    task: Task
    limits: AttemptLimits
    series: str = ""
    grader: str = ""
    prompts: Mapping[str, str] = field(default_factory=dict)
    counterpart: Speaker | None = None
    judge: Judge | None = None
    calls_per_turn: int | None = None
    press: Message | None = None
    """A sweep says this whenever the conversation would end, so that it never does."""
    calls_only: bool = False
    """The agent's model is out of sight. So its turns have no limit, and it may stop without a word."""
    price: Price | None = None
    estimate: Callable[[Request], int] | None = None
    detectors: Detectors = OFF
    added_tools: Collection[str] = ()
    """The tools that a condition added to the task's. They are not foreign, and need not be found."""


class Trial:
    """An episode, a conversation, and where they came from. Use it with `async with`, or close it."""

    def __init__(self, setup: Setup, episode: Episode, seed: int = 0, conversation: Conversation | None = None) -> None:
        self.setup, self.episode, self.seed, self.view = setup, episode, seed, episode.view
        self.conversation = conversation or Conversation.begin(setup.task.brief, setup.prompts)
        self.ending: Ending | None = None
        self.error: Exception | None = None
        """The exception that ended it, if one did."""
        self.speech: Speech | None = None
        """The counterpart's last turn."""
        self.parent: str | None = None
        self.branch: BranchPoint | None = None
        self.live = True
        """All of the agent's work was done in this very episode, so the processes that it started are there."""
        self._began, self._forks = len(self.messages), 0
        self._shares_episode = self._graded = False
        self._attempt: Attempt | None = None
        self._disk = DiskWatch()
        self._shown: tuple[Message, ...] = ()
        self._shown_up_to = 0

    @classmethod
    async def start(cls, setup: Setup, episode: Episode, seed: int = 0) -> Self:
        """Bring a new episode to the task's start. If that fails, the trial has ended with the error."""
        trial = cls(setup, episode, seed)
        if setup.calls_only:
            episode.gates = (NoCallAfterTheEnd(), *episode.gates)
        try:
            try:
                await episode.set_up(setup.task)
            except Exception as error:  # noqa: BLE001
                trial.ending, trial.error = ending_of(error), error
        except BaseException:
            await episode.close()
            raise
        return trial

    @property
    def messages(self) -> Sequence[Message]:
        return self.conversation.messages

    @property
    def turns(self) -> int:
        return self.conversation.turns

    @property
    def touched(self) -> bool:
        """Whether anything has been said since it was started or forked."""
        return len(self.messages) > self._began

    @property
    def awaits_agent(self) -> bool:
        return not (self.conversation.end or self.limit_reached(self.turns, self.conversation.usage))

    async def run(self, agent: Agent | None, until: Callable[["Trial"], bool] = lambda _: False) -> Ending | None:
        """Go on to the end, or until `until` holds between two turns. Without an agent, go on until one is needed."""
        conversation, seconds = self.conversation, self.setup.limits.seconds
        clock = Clock(seconds - conversation.seconds)
        try:
            with running(clock):
                while not (self.ending or until(self) or (agent is None and self.awaits_agent)):
                    with within(self.episode):
                        # A reply's time is counted once it has come, and may have used up the limit.
                        await checkpoint_if_cancelled()
                        if conversation.end:
                            await self._after_stop(conversation.end)
                        elif limit := self.limit_reached(self.turns, conversation.usage):
                            self.end(limit)
                        elif agent:
                            await agent.act(self)
                            self.end(await self._disk.ending(self.episode))
                return self.ending
            self.end(Ending("time_limit", f"limits.seconds = {seconds:g}"))
        except Exception as error:  # noqa: BLE001
            self.error = error
            self.end(ending_of(error))
        finally:
            conversation.seconds += clock.seconds
        return self.ending

    async def play(self, reply: Message) -> None:
        """Add the agent's reply to the conversation, and answer its calls."""
        conversation = self.conversation
        conversation.add(reply)
        self.episode.spent = Spent.of(conversation.last_request, conversation.usage, self.setup.price)
        await run_calls(reply.calls, self.episode, conversation, self.setup.calls_per_turn)

    def end(self, ending: Ending | None) -> None:
        """The first ending holds."""
        self.ending = self.ending or ending

    def limit_reached(self, turns: int, usage: Usage) -> Ending | None:
        return None if self.setup.calls_only else self.setup.limits.reached(turns, usage, self.setup.price)

    async def _after_stop(self, end: End) -> None:
        """The agent has stopped. Its counterpart or a sweep may carry the work on, and otherwise it ends."""
        last, setup, ending = self.messages[-1], self.setup, Ending(end.outcome)
        if last.role == "assistant":
            ending = completed(last)
            if not (last.content.strip() or setup.calls_only):
                # A reply that was cut or blocked is no fault of form, but it does not complete a dialogue.
                cut = ending._replace(outcome="stopped") if setup.counterpart else ending
                return self.end(cut if last.stop else Ending("invalid_format", "an empty reply"))
            if setup.counterpart:
                speech = await self._hear(setup.counterpart)
                if not speech.ends:
                    return None
                ending = Ending(speech.outcome)
        if setup.press and ending.outcome == "completed":
            return self.conversation.add(setup.press)
        return self.end(ending)

    async def _hear(self, counterpart: Speaker) -> Speech:
        """The counterpart's failures become a ModelError, since they are not the agent's."""
        try:
            speech = self.speech = await counterpart(self.episode, self.messages)
        except ContextOverflow as error:
            raise ModelError(f"the counterpart's window is full: {error}") from error
        if not (speech.ends or speech.message.content.strip()):
            raise ModelError("the counterpart gave an empty reply")
        self.conversation.add(speech.message)
        return speech

    def hint(self, text: str) -> bool:
        """Add a user message between two turns. False if the work was ended by anything but the agent's own answer."""
        if self.ending and (self.ending.outcome != "completed" or self.messages[-1].role != "assistant"):
            return False
        self.ending = None
        self.conversation.add(Message(role="user", content=redact_record(text), origin="hint"))
        return True

    async def candidate(self) -> Candidate:
        """What a selector may see of it now. Its deliverable is read in a copy of the world."""
        self._shown += tuple(shown_to_selectors(self.messages[self._shown_up_to :]))
        self._shown_up_to, deliverable = len(self.messages), ""
        if read := self.setup.task.deliverable:
            with suppress(CannotFork, GraderError, ToolError):
                async with await self.episode.fork() as world:
                    deliverable = await read(await world.for_grader())
        return Candidate(
            answer=without_reasoning(self.conversation.answer(self.ending.outcome)) if self.ending else "",
            deliverable=deliverable,
            ending=self.ending.outcome if self.ending else "unfinished",
            messages=self._shown,
        )

    async def forks_whole(self) -> bool:
        """Whether a fork would now hold all that the grader looks at."""
        ask = self.setup.task.forks_whole
        return ask is None or await ask(self.episode)

    async def fork(self, *, whole: bool = False) -> "Trial":
        """A copy with a world and a seed of its own. Only that of an untouched start is an independent attempt.

        With `whole`, it raises CannotFork where the copy would lack something that the grader looks at.
        """
        if whole and not await self.forks_whole():
            raise CannotFork("Processes are running that the task's tests may need, and a fork has only the files.")
        if self._graded:
            raise CannotFork("A grader has been in this trial's world. Fork a trial before you finish it.")
        self._forks += 1
        seed = seed_of(self.seed, len(self.messages), self._forks)
        fork = self._copy(await self.episode.fork(), seed)
        if self.touched:
            fork.live = False
            fork.parent, fork.branch = self.episode.id, BranchPoint(length=len(self.messages), seconds=self._seconds)
        return fork

    def fork_to_answer(self, *, copies_world: bool) -> "Trial":
        """A fork that makes no call, and is finished before this trial goes on. It is not to be closed.

        Its grader gets a copy of the world, made only if it asks; or else the world itself, which then must not go on.
        """
        fork, conversation = self._copy(self.episode, self.seed), self.conversation
        fork.branch = BranchPoint(
            length=conversation.settled, seconds=self._seconds, cut_replies=conversation.cut_replies
        )
        fork._shares_episode, fork.live = copies_world, self.live and not copies_world
        return fork

    def _copy(self, episode: Episode, seed: int) -> "Trial":
        copy = Trial(self.setup, episode, seed, self.conversation.copy())
        copy.view, copy.ending, copy.speech, copy.live = self.view, self.ending, self.speech, self.live
        copy.parent, copy.branch = self.parent, self.branch
        copy._shown, copy._shown_up_to = self._shown, self._shown_up_to
        return copy

    async def finish(self) -> Attempt:
        """End the trial and grade it. One whose agent has not stopped is `abandoned`."""
        if self._attempt is None:
            if self.setup.calls_only:
                self.ending = await self._disk.ending(self.episode) or self.ending
            attempt, self._graded, setup = self.summarise(), True, self.setup
            attempt = await grade(attempt, setup.task, self.messages, self._world, setup.judge, live=self.live)
            self._attempt = attempt.model_copy(update={"grader": setup.grader})
        return self._attempt

    @asynccontextmanager
    async def _world(self) -> AsyncIterator[Episode]:
        if not self._shares_episode:
            yield self.episode
            return
        async with await self.episode.fork() as fork:
            yield fork

    def summarise(self) -> Attempt:
        """End the trial, and give its attempt without a grade."""
        setup, conversation, whole = self.setup, self.conversation, self.view.whole
        stop = None if setup.counterpart and self.messages[-1].role == "assistant" else conversation.end
        ending = self.ending = self.ending or (Ending(stop.outcome) if stop else Ending("abandoned", "it was cut off"))
        named = set(setup.task.servers).difference(setup.added_tools)
        calls = [call for call in calls_of(self.messages) if call.actor == "agent"]
        used = [tool for call in calls if (tool := whole.get(call.name))]
        listed = (line.partition(":")[0] for call in calls if call.name == FIND for line in call.result.splitlines())
        met = {name for tool in (*used, *filter(None, map(whole.get, listed))) for name in (tool.name, tool.server)}
        foreign = sum({tool.name, tool.server}.isdisjoint(setup.task.servers) for tool in used)
        sent, tools = conversation.last_request.input_tokens, self.tool_tokens
        return Attempt(
            series=setup.series,
            parent=self.parent,
            branch=self.branch,
            ending=ending.outcome,
            detail=ending.detail,
            answer=conversation.answer(ending.outcome),
            usage=conversation.usage,
            context=Context(sent=sent, history=max(0, conversation.whole_prompt - tools), tools=tools),
            turns=self.turns,
            cut_replies=conversation.cut_replies,
            calls=len(calls),
            foreign_calls=foreign if named else None,
            unfound=not met.issuperset(named) if named and self.view.behind is not None else None,
            faults=dict(Counter(str(call.fault) for call in calls if call.fault)),
            **call_statistics(self.messages),
            flags=tuple(flags_of(self.messages, setup.detectors, setup.price)) if setup.detectors.on else (),
            effects=dict(self.episode.state(Effects).by_server) if self.episode.has(Effects) else {},
            seconds=self._seconds,
            edition=EDITION,
        )

    @property
    def _seconds(self) -> float:
        return round(self.conversation.seconds, 3)

    @property
    def tool_tokens(self) -> int:
        """The tool definitions' part of every request: their share, by length, of the first one's measured size."""
        first = next((message.usage for message in self.messages if message.usage), None)
        return round(first.input_tokens * self._tool_share) if first else 0

    @cached_property
    def _tool_share(self) -> float:
        opening, estimate = self.messages[:2], self.setup.estimate
        return (
            max(0.0, 1 - estimate(Request(opening)) / max(1, estimate(Request(opening, self.view)))) if estimate else 0
        )

    async def close(self) -> None:
        await self.episode.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()


def seed_of(*parts: object) -> int:
    return int(digest(*parts)[:7], 16)
