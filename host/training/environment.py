"""The environment: reset, step, fork and close, and groups of rollouts from wherever it stands."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from random import Random
from typing import Self, TypeAlias

from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import InputError
from toolhall.host.records.named_paths import beside
from toolhall.host.study.changes import changed
from toolhall.host.study.file import Settings, Study, read_study
from toolhall.host.study.outside import TaskName, TaskRegistry
from toolhall.host.study.runner import open_run_folder
from toolhall.host.training.chat import Action
from toolhall.host.training.rollouts import Rollout, RolloutGroup, rollout_of, with_advantages
from toolhall.host.training.stepping import AGENT, SteppedTrial
from toolhall.host.training.steps import Step
from toolhall.host.trial.endings import Ending
from toolhall.host.util.concurrency import gather
from toolhall.host.util.inputs import validate
from toolhall.tasks import SUITES

Policy: TypeAlias = Callable[[Step], Action | Awaitable[Action]]


class Environment:
    """It holds one episode at a time. Its forks share its pool and its run folder, and run side by side."""

    def __init__(self, registry: TaskRegistry, agent: str, trials: "_OpenTrials", random: Random) -> None:
        self._registry, self._agent, self._trials, self._random = registry, agent, trials, random
        self._stepped: SteppedTrial | None = None

    @property
    def tasks(self) -> list[TaskName]:
        return list(self._registry.tasks)

    async def reset(self, task: str | None = None, *, suite: str | None = None, seed: int | None = None) -> Step:
        """Begin an episode of this task, or of one drawn at random. `seed` fixes this draw and the later ones."""
        self._trials.check()
        if seed is not None:
            self._random = Random(int(seed))
        name = self._registry.find(None if task is None else str(task), suite, self._random)
        await self.close()
        self._stepped = self._trials.add(
            await SteppedTrial.start(self._registry, self._registry.for_trainer(name, self._agent))
        )
        return self._stepped.latest

    async def step(self, action: Action, *, policy: str = "") -> Step:
        """Give one assistant message, and play on until the next is due. `policy` is recorded with it."""
        stepped = self._current("step")
        step = await stepped.step(action, policy)
        if step.done:
            await self._trials.close(stepped)
        return step

    async def fork(self) -> "Environment":
        """Another environment at the same point, or with no episode if this has none. Raises CannotFork."""
        self._trials.check()
        copy = Environment(self._registry, self._agent, self._trials, Random())
        copy._random.setstate(self._random.getstate())
        if self._stepped:
            copy._stepped = self._trials.add(await self._stepped.fork())
        return copy

    async def rollouts(
        self, policies: Policy | Mapping[str, Policy], k: int = 4, *, seed: int = 0, concurrency: int | None = None
    ) -> RolloutGroup:
        """Play `k` episodes on from here, and stay here. Each step's policy is drawn evenly, by `seed`."""
        trunk = self._current("rollouts")
        named = dict(policies) if isinstance(policies, Mapping) else {self._agent: policies}
        if not named or k < 1:
            raise InputError("rollouts", "there is nothing to sample", "Give at least one policy, and k of 1 or more.")
        cell, here = trunk.planned.cell, trunk.latest
        prefix = len(trunk.trial.messages) if here.turns else 0

        async def one(number: int) -> Rollout:
            draws = Random(f"{seed}/{here.suite}/{here.task}/{prefix}/{number}")
            # A start is made anew, which also works where the world cannot fork.
            stepped = self._trials.add(
                await (trunk.fork() if prefix else SteppedTrial.start(trunk.tasks, trunk.planned))
            )
            try:
                while (attempt := stepped.latest.attempt) is None:
                    action = named[name := draws.choice(list(named))](stepped.latest)
                    await stepped.step(await action if inspect.isawaitable(action) else action, name)
            finally:
                await self._trials.close(stepped)
            return rollout_of(attempt, stepped.trial.messages, cell.model)

        made = await gather(one, range(k), concurrency or trunk.tasks.plan.settings.limits.concurrency)
        about = {"model": cell.model, "suite": cell.suite, "condition": cell.condition, "task": here.task}
        return with_advantages([RolloutGroup(**about, prefix=prefix, tools=here.tools, rollouts=tuple(made))])[0]

    async def close(self) -> None:
        """End its episode. It can be reset again."""
        stepped, self._stepped = self._stepped, None
        if stepped:
            await self._trials.close(stepped)

    def _current(self, place: str) -> SteppedTrial:
        self._trials.check()
        if self._stepped is None:
            raise InputError(place, "no episode has begun", "Reset first.")
        return self._stepped

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()


class _OpenTrials:
    """The open episodes of an environment and of its forks."""

    def __init__(self) -> None:
        self._open: set[SteppedTrial] = set()
        self._over = False

    def check(self) -> None:
        if self._over:
            raise InputError("The environment", "has been shut", "Use it inside its `with` block.")

    def add(self, stepped: SteppedTrial) -> SteppedTrial:
        self._open.add(stepped)
        return stepped

    async def close(self, stepped: SteppedTrial) -> None:
        """One that took no step was only a point to start from, and is no attempt."""
        self._open.discard(stepped)
        await stepped.close(Ending("abandoned", "it was closed") if stepped.trial.touched else None)

    async def shut(self) -> None:
        self._over = True
        async with AsyncExitStack() as stack:
            for stepped in self._open:
                stack.push_async_callback(self.close, stepped)


@asynccontextmanager
async def open_environment(
    source: str | Path,
    *,
    data: str | Path | None = None,
    options: JsonObject | None = None,
    changes: Sequence[str] = (),
    out: str | Path | None = None,
    agent: str = AGENT,
) -> AsyncIterator[Environment]:
    """An environment over a suite, a task file or a study. Every fork of it is closed with the block.

    `data` and `options` are those of a `[[tasks]]` entry, and `changes` are as for `--set`. With `out`, attempts are
    stored in that run folder, under the name `agent`.
    """
    study, trials = _study_of(source, data, options, changes), _OpenTrials()
    if len(study.settings.tools.view) > 1:
        remedy = 'Choose one, with changes=["tools.view=task"].'
        raise InputError(study.place("tools.view"), "lists several views, and an environment has one", remedy)
    async with open_run_folder(study.for_others(), Path(out) if out else None) as runner:
        try:
            yield Environment(await TaskRegistry.open(runner), agent, trials, Random(study.settings.seed))
        finally:
            await trials.shut()


def _study_of(source: str | Path, data: str | Path | None, options: JsonObject | None, changes: Sequence[str]) -> Study:
    """A suite alone has the `task` view, as in `toolhall check`."""
    if isinstance(changes, str):
        changes = [changes]
    path = beside(Path(), source)
    named = isinstance(source, str) and (
        source in SUITES.targets() or ".py:" in source or not (path.suffix or path.exists())
    )
    if not named and (path.is_dir() or path.suffix.lower() == ".toml"):
        if data or options:
            raise InputError(
                path, "a study takes no `data` or `options`", "Put them in its [[tasks]], or in `changes`."
            )
        return read_study(path, changes)
    entry = {"suite" if named else "file": str(source), "data": data and str(data), "options": dict(options or {})}
    settings = changed({"tasks": [entry], "tools": {"view": "task" if named else "all"}}, changes)
    return Study(file=Path(path.name), settings=validate(Settings, settings, source))
