"""From a study to its cells, each with what is needed to run it. Nothing is spent or written."""

import os
import platform
import shutil
import subprocess
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from toolhall.host.agents import outside
from toolhall.host.agents.command.spec import Command
from toolhall.host.agents.context import ContextPolicy
from toolhall.host.models.prices import LIST
from toolhall.host.pool.bundled import Server
from toolhall.host.pool.opening import open_pool
from toolhall.host.pool.pool import Pool
from toolhall.host.pool.views import Views
from toolhall.host.records.base import digest
from toolhall.host.records.errors import InputError
from toolhall.host.records.manifest import IDEAL, Cell, CellSelector, CellTask, Manifest
from toolhall.host.records.models import Model, Price
from toolhall.host.records.reasoning import as_said
from toolhall.host.records.selection import Judge, Selector
from toolhall.host.records.tasks import Parts, Speaker, Task, TaskRecord, TaskSet
from toolhall.host.records.tools import View
from toolhall.host.store.reader import History
from toolhall.host.store.writer import Store
from toolhall.host.study.departures import departures
from toolhall.host.study.file import Context, Study, TaskSource
from toolhall.host.study.meter import BaseMeter
from toolhall.host.study.models import ModelRegistry
from toolhall.host.study.oversight import Oversight
from toolhall.host.study.perturbations.applying import Perturbation, perturb
from toolhall.host.study.scaffolds import Scaffold, scaffolds_of
from toolhall.host.study.series import SeriesNames
from toolhall.host.study.sources import load_tasks, name_of, read_prompts, runnable
from toolhall.host.study.strategies import PlannedStrategy, strategies_of
from toolhall.host.util.plugins import Plugin
from toolhall.host.util.prompts import family, template
from toolhall.verifiers.judge import ModelJudge
from toolhall.verifiers.selectors import SELECTORS

NO_IMAGES = "To run them without their images, set options = { images = [] }."


@dataclass(frozen=True)
class Group:
    """The tasks of one `[[tasks]]` entry, with the models that grade them and play their parts."""

    name: str
    place: str
    loaded: TaskSet
    judge: Model | None
    counterpart: Model | None
    budgets: tuple[int, ...] = ()
    perturbation: Perturbation = field(default_factory=Perturbation)
    from_file: bool = False

    @cached_property
    def records(self) -> dict[str, tuple[str, TaskRecord]]:
        """By task: the name under which its record is stored, and the record."""
        return {task.id: (digest(record := TaskRecord.of(task)), record) for task in self.loaded.tasks}

    def grader_identity(self, task: Task) -> str:
        scoring = self._with_judge(task, task.grader.identity)
        scoring = digest(scoring, task.grader.revision) if task.grader.revision else scoring
        return digest(scoring, task.obligations.identity) if task.obligations else scoring

    def _with_judge(self, task: Task, grader: str) -> str:
        return digest(grader, self.judge.identity if self.judge and task.grader.needs_judge else None)

    def task_identity(self, task: Task) -> str:
        return digest(self.name, *self._shaping(task, task.grader.identity))

    def task_causes(self, task: Task) -> tuple[str | None, ...]:
        return self._shaping(task, task.grader.logic or task.grader.identity)

    def _shaping(self, task: Task, grader: str) -> tuple[str | None, ...]:
        feedback = self._with_judge(task, grader) if task.gives_feedback else None
        return task.identity, self.counterpart.identity if self.counterpart else None, feedback

    def grading_judge(self, meter: BaseMeter) -> Judge | None:
        return ModelJudge(meter[self.judge.spec.title]) if self.judge else None

    def speaker(self, task: Task, meter: BaseMeter) -> Speaker | None:
        """The task's counterpart with the model that plays it; None if it has none, or cannot speak without one."""
        player = meter[self.counterpart.spec.title] if self.counterpart else None
        if not (speak := task.counterpart) or (task.needs_player and not player):
            return None
        return lambda world, messages: speak(world, [*map(as_said, messages)], Parts(player, self.grading_judge(meter)))


@dataclass(frozen=True)
class PlannedTask:
    """One task in one cell: all that a runner needs to start a trial of it."""

    cell: Cell
    group: Group
    task: Task
    key: CellTask
    view: View
    """Before the policy has narrowed it."""
    model: Model | None = None
    """None for an agent that is not the study's."""
    context: ContextPolicy = field(default_factory=ContextPolicy)
    command: Command | None = None
    strategy: PlannedStrategy | None = None


@dataclass(frozen=True)
class PlannedCell:
    cell: Cell
    model: Model | None
    """None for a scaffold in a study without models."""
    group: Group
    views: Views
    context: ContextPolicy
    oversight: Oversight
    scaffold: Scaffold = field(default_factory=Scaffold)
    strategy: PlannedStrategy | None = None
    _widened: dict[View, View] = field(default_factory=dict)

    @property
    def judges(self) -> list[Model]:
        """Those of its strategy, which are asked where its jobs run."""
        return list(filter(None, (self.strategy.judge, self.strategy.selector_judge))) if self.strategy else []

    def view(self, task: Task) -> View:
        return self.oversight.book.narrow(self.offered(task))

    def offered(self, task: Task) -> View:
        """The view before the policy has narrowed it."""
        if (plain := self.views.of(task.servers, task.id)) not in self._widened:
            self._widened[plain] = self.context.widen(plain)
        return self._widened[plain]

    def task(self, position: int) -> PlannedTask:
        task, key, command = self.group.loaded.tasks[position], self.cell.tasks[position], self.scaffold.command
        view = self.offered(task)
        return PlannedTask(self.cell, self.group, task, key, view, self.model, self.context, command, self.strategy)

    @property
    def tasks(self) -> list[tuple[Task, CellTask]]:
        return list(zip(self.group.loaded.tasks, self.cell.tasks, strict=True))


class Plan:
    def __init__(
        self,
        study: Study,
        pool: Pool,
        prompts: dict[str, str],
        loaded: Sequence[TaskSet],
        history: History,
        *,
        adopt: bool = False,
    ) -> None:
        self.study, self.pool, self.settings, self.prompts = study, pool, study.settings, prompts
        self.history, self.adopt = history, adopt
        self.models = ModelRegistry(
            (
                (spec, study.place(f"{key}[{number}]"))
                for key, specs in (("models", self.settings.models), ("judges", self.settings.judges))
                for number, spec in enumerate(specs, 1)
            ),
            study.file.parent,
            history.manifest,
        )
        self.oversight = Oversight(
            pool,
            self.settings.oversight,
            place=study.place("oversight"),
            folder=study.file.parent,
            prompts=prompts,
            models=[self.models.completed(spec) for spec in self.settings.models],
        )
        tools, seed = self.settings.tools, self.settings.seed
        self.views = [
            Views(pool, kind, study.place("tools.view"), seed=seed, compress=tools.compress, search=tools.search)
            for kind in tools.view
        ]
        self.groups: list[Group] = []
        for (source, place), tasks in zip(study.sources, loaded, strict=True):
            self.groups.append(self._group(source, place, runnable(tasks, pool, place)))
        self.selectors: dict[str, Selector] = {}
        """By identity."""
        models = [self.models.get(spec.title, study.place("models")) for spec in self.settings.models]
        context = self.settings.context or Context()
        policies = [
            ContextPolicy(name, context.turns, context.limit, prompts) for name in dict.fromkeys(context.policy)
        ]
        perturbed = [pair for group in self.groups for views in self.views for pair in self._perturbed(group, views)]
        strategies = {model: strategies_of(study, model.spec.title, self.models, prompts) for model in models}
        cells = [
            planned
            for model in models
            for group, views in perturbed
            for policy in policies
            for planned in self._cells(model, group, views, policy, strategies[model])
        ]
        scaffolds = scaffolds_of(study, prompts)
        self.names, self._tools = SeriesNames(history, adopt=adopt), dict[tuple[View, bool], str]()
        placed = (replace(each, cell=one.placed(each.cell), scaffold=one) for each in cells for one in scaffolds)
        alone = (self._alone(one, *pair) for one in scaffolds if one.command and not models for pair in perturbed)
        self.cells = [replace(planned, cell=self._named(planned)) for planned in (*placed, *alone)]

    def _alone(self, scaffold: Scaffold, group: Group, views: Views) -> PlannedCell:
        """The cell of a scaffold that has no model of the study's, and so stands in a model's place."""
        assert scaffold.name
        cell = self.cell_of(scaffold.name, (scaffold.name, template("system", self.prompts)), group, views)
        cell = scaffold.alone(self._scaled(cell, group, views))
        return PlannedCell(cell, None, group, views, ContextPolicy(), self.oversight, scaffold)

    def _named(self, planned: PlannedCell) -> Cell:
        settings, group, command = self.settings, planned.group, planned.scaffold.command
        price = self.models.record(planned.cell.model).stated.price if planned.model else None
        shared = {
            "the model": digest(planned.model and planned.model.identity, price if settings.limits.cost else None),
            "the system prompt": digest(template("system", self.prompts)),
            "the context policy": digest(planned.context.identity),
            "the view": digest(*planned.views.identity),
            "the seed": str(settings.seed),
            "the limits": digest(settings.limits.of_attempt()),
            "the oversight": digest(self.oversight.identity(price)),
            "the scaffold": command.identity if command else "",
        } | ({"the strategy": planned.strategy.identity} if planned.strategy else {})
        causes: list[Mapping[str, str]] = [
            shared | {"the tools": self._tools_of(planned, task), "the task": digest(group.task_causes(task))}
            for task in group.loaded.tasks
        ]
        sweep = None if planned.strategy else settings.sequential
        shape = sweep and (sweep.count, template("press", self.prompts), template("final", self.prompts))
        cell = self.names.name(planned.cell, causes, lambda series: digest(series, shape) if shape else None)
        caveats = (*cell.caveats, *departures(self, planned))
        return cell.model_copy(update={"setting": digest(shared), "caveats": caveats})

    def _tools_of(self, planned: PlannedCell, task: Task) -> str:
        if (key := (view := planned.offered(task), bool(task.counterpart))) not in self._tools:
            tools = [*view, *(view.behind or ()), *(self.pool.counterpart_tools if task.counterpart else ())]
            self._tools[key] = self.pool.behind(tools, self.settings.servers)
        return self._tools[key]

    @cached_property
    def keeps_states(self) -> bool:
        probing = any(selector.probes for selector in self.selectors.values())
        return probing or bool(self.settings.parallel and self.settings.parallel.keep_states)

    @cached_property
    def read_only(self) -> frozenset[str]:
        return frozenset(tool.name for tool in self.pool.tools if tool.read_only)

    def record_in(self, store: Store) -> None:
        """Store what the cells of a manifest refer to."""
        store.put_pool(self.pool.fingerprint, self.pool.record)
        store.put_series(self.names.records)
        store.put_tasks(dict(pair for group in self.groups for pair in group.records.values()))

    def manifest(self, folder: Path) -> Manifest:
        versions = {name: version(name) for name in ("toolhall", "mcp", "openai", "anthropic", LIST)}
        return Manifest(
            title=self.settings.title or self.study.file.stem,
            description=self.settings.description,
            seed=self.settings.seed,
            versions=versions | {"python": platform.python_version()} | _commit_of(self.study.file),
            study=self.settings.model_dump(mode="json", exclude_none=True),
            study_file=os.path.relpath(self.study.file.absolute(), folder.resolve()),
            prompts=self.prompts,
            models=self.models.records(),
            cells=tuple(planned.cell for planned in self.cells),
        )

    def _group(self, source: TaskSource, place: str, loaded: TaskSet) -> Group:
        name = name_of(source)
        if any(group.name == name for group in self.groups):
            raise InputError(place, f"two sets of tasks are called {name!r}", "Give one of them a `name`.")
        if not loaded.tasks:
            reason = next(iter(loaded.skipped.values()), "there are none")
            raise InputError(place, f"no task can run: {reason}", "Choose other tasks, or add what they need.")
        judge, counterpart = (
            self.models.get(name, place) if name else None for name in (source.judge, source.counterpart)
        )
        if not judge and (judged := next((task for task in loaded.tasks if task.grader.needs_judge), None)):
            raise InputError(place, f"task {judged.id!r} is graded by a model", 'Add judge = "provider/model" here.')
        return Group(name, place, loaded, judge, counterpart, source.budgets, from_file=bool(source.file))

    def _perturbed(self, group: Group, views: Views) -> Iterator[tuple[Group, Views]]:
        """The group under each of the study's conditions, the ideal form first."""
        settings = self.settings
        if not settings.conditions:
            yield group, views
            return
        for label in dict.fromkeys((IDEAL, *settings.conditions)):
            loaded, kind, perturbation = perturb(group.loaded, label, views.kind, settings.seed, self.prompts)
            loaded = runnable(loaded, self.pool, f"{group.place}, under the condition {label!r}")
            shown = views
            if kind != views.kind:
                shown = Views(self.pool, kind, group.place, compress=views.compress, search=views.search)
            yield replace(group, loaded=loaded, perturbation=perturbation), shown

    def cell_of(self, agent: str, identity: object, group: Group, views: Views, price: Price | None = None) -> Cell:
        """A cell without a plan of attempts, for an agent that `identity` stands for."""
        shared = (
            identity,
            self.pool.fingerprint,
            *views.identity,
            self.settings.seed,
            self.settings.limits.of_attempt(),
            *self.oversight.identity(price),
        )
        tasks = group.loaded.tasks
        notes = [*group.loaded.notes, *self.pool.problems, *self.oversight.warnings, *group.perturbation.notes]
        # A suite that shows no tools means to. A user's file may only lack the column.
        if group.from_file and (bare := sum(not views.of(task.servers, task.id) for task in tasks)):
            notes.append(
                f"The agent has no tools in {bare:,} of {len(tasks):,} tasks, which name no server. For tools, give "
                'the tasks a `servers` column, or set view = "all" and narrow it with `only` under [tools].'
            )
        notes += views.notes
        external = self.external(group, views)
        if inside := [name for name in external if isinstance(self.pool.servers[name], Server)]:
            notes.append(f"Attempts may share state through {', '.join(inside)}, whose state is external.")
        return Cell(
            model=agent,
            suite=group.name,
            condition={"view": views.kind, **group.perturbation.axes},
            tasks=tuple(
                CellTask(
                    id=task.id,
                    series=digest(shared, group.task_identity(task)),
                    grader=group.grader_identity(task),
                    record=group.records[task.id][0],
                    domain=task.domain,
                    changes=group.perturbation.changes.get(task.id, ()),
                )
                for task in tasks
            ),
            continuous=any(task.grader.continuous for task in tasks),
            ratios=tuple(dict.fromkeys(ratio for task in tasks for ratio in task.grader.ratios)),
            pool=self.pool.fingerprint,
            data_version=group.loaded.data_version,
            origin=group.loaded.origin,
            caveats=(*group.loaded.caveats, *self.pool.caveats, *group.perturbation.caveats),
            skipped=dict(group.loaded.skipped),
            standing=group.loaded.standing,
            notes=tuple(notes),
        )

    def _cells(
        self, model: Model, group: Group, views: Views, policy: ContextPolicy, strategies: Sequence[PlannedStrategy]
    ) -> Iterator[PlannedCell]:
        """The cell of the plain attempts and the sweep, if there are any, and one for each strategy."""
        # A list price names no series, since the list changes by itself. A run keeps the one that it began with.
        stated = self.models.record(model.spec.title).stated.price
        price = stated if self.settings.limits.cost else None
        identity = (model.spec.title, model.identity, price, template("system", self.prompts), policy.identity)
        cell = self.cell_of(model.spec.title, identity, group, views, stated)
        condition = cell.condition | ({"context": policy.name} if self.settings.context else {})
        bare = PlannedCell(
            cell.model_copy(update={"condition": condition}), model, group, views, policy, self.oversight
        )
        if self.study.k or self.settings.sequential:
            yield replace(bare, cell=self._scaled(bare.cell, group, views))
        yield from (replace(bare, cell=one.placed(bare.cell), strategy=one) for one in strategies)

    def _scaled(self, cell: Cell, group: Group, views: Views) -> Cell:
        cell = cell.model_copy(update={"k": self.study.k, "selectors": self._selectors(cell.model)})
        if cell.selectors and any(task.gives_feedback for task in group.loaded.tasks):
            told = "Selectors read the feedback that the agent got, which tells them how its stages went."
            cell = cell.model_copy(update={"notes": (*cell.notes, told)})
        if not (sequential := self.settings.sequential):
            return cell
        unforkable = (
            f"The state of {', '.join(self.external(group, views))} cannot fork, so a sweep runs once for each budget."
        )
        return cell.model_copy(
            update={
                "budgets": group.budgets or sequential.budgets,
                "budgets_count": sequential.count,
                "notes": (*cell.notes, unforkable) if self.external(group, views) else cell.notes,
            }
        )

    def external(self, group: Group, views: Views) -> list[str]:
        distinct = {views.of(task.servers, task.id) for task in group.loaded.tasks}
        return sorted({server for view in distinct for server in self.pool.external(view.whole)})

    def _selectors(self, agent: str) -> dict[str, CellSelector]:
        if not (parallel := self.settings.parallel):
            return {}
        place, selectors = self.study.place("parallel"), {}
        for label in parallel.selectors:
            name, _, judge = label.partition("@")
            found, judge = SELECTORS.find(name, place, self.study.file.parent), judge or parallel.judge or ""
            if found.value.needs_judge and not (judge or self.settings.models):
                problem = f"the selector {name} needs a judge, and the scaffold {agent!r} has no model to be one"
                raise InputError(place, problem, 'Add judge = "provider/model" here.')
            one = selectors[label] = cell_selector(found, agent, judge or agent, self.models, self.prompts, place)
            self.selectors[one.identity] = found.value
        return selectors


def cell_selector(
    found: Plugin[Selector], agent: str, judge: str, registry: ModelRegistry, prompts: Mapping[str, str], place: str
) -> CellSelector:
    """A selector for the attempts of `agent`. The model `judge` is called on only if the selector needs one."""
    name, code = found.name, [found.code] if found.code else []
    if not found.value.needs_judge:
        return CellSelector(name=name, identity=digest(name, *code))
    if judge == agent and not registry.knows(agent):
        raise InputError(place, f"{agent} is not a model that can be asked to judge", "Name one with --judge.")
    model = registry.get(judge, place)
    own_prompts = family(name, prompts, found.value.prompts)
    return CellSelector(
        name=name,
        judge=model.spec.title,
        self_choice=model.spec.title == agent,
        identity=digest(name, model.identity, own_prompts, *code),
    )


@asynccontextmanager
async def open_plan(
    study: Study, history: History | None = None, *, over_mcp: bool = False, adopt: bool = False
) -> AsyncIterator[Plan]:
    """The plan of a study, for the run folder that has this `history`.

    An outside agent speaks to a counterpart through a tool, which `over_mcp` adds to the pool if need be.
    """
    tools, prompts = study.settings.tools, read_prompts(study)
    loaded = [load_tasks(study, source, place, prompts) for source, place in study.sources]
    if over_mcp and any(task.brief.images for tasks in loaded for task in tasks.tasks):
        raise InputError(study.file, "has tasks with images, which an outside agent is not sent", NO_IMAGES)
    modules = {name: module for tasks in loaded for name, module in tasks.servers.items()}
    only = tools.only
    if over_mcp and any(task.counterpart for tasks in loaded for task in tasks.tasks):
        modules[outside.NAME] = outside.__name__
        only = only and (*only, outside.NAME)
    async with open_pool(
        [study.path(name) for name in tools.registry],
        only=only,
        enable=tools.enable,
        modules=modules,
        options=study.settings.servers,
        folder=study.file.parent,
        in_study=True,
    ) as pool:
        if tools.only and not pool.tools:
            remedy = " ".join([*pool.problems, "`toolhall tools` lists the pool."])
            raise InputError(study.place("tools.only"), "matches no tool", remedy)
        history = history or History()
        pool.keep_fingerprint(history.pools)
        plan = Plan(study, pool, prompts, loaded, history, adopt=adopt)
        for views in dict.fromkeys((*plan.views, *(planned.views for planned in plan.cells))):
            await views.prepare()
        yield plan


def _commit_of(file: Path) -> dict[str, str]:
    """The version of the user's own code, if the study lies in a git checkout."""
    folder = file.absolute().parent
    if not (shutil.which("git") and any((place / ".git").exists() for place in (folder, *folder.parents))):
        return {}
    command = [
        "git",
        "-C",
        str(folder),
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "describe",
        "--always",
        "--dirty",
        "--abbrev=12",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return {} if done.returncode else {"study": done.stdout.strip()}
