"""Running selectors on stored attempts: those of a study, and one that `toolhall select` adds."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path

import anyio

from toolhall.host.records.attempts import Attempt
from toolhall.host.records.base import JsonObject, digest
from toolhall.host.records.errors import CannotFork, InputError, ModelError, RunError, SandboxError, ServerError
from toolhall.host.records.manifest import Cell, CellSelector, CellTask
from toolhall.host.records.messages import Image, Usage
from toolhall.host.records.models import ModelSpec
from toolhall.host.records.reasoning import without_reasoning
from toolhall.host.records.selection import Candidate, Choice, Judge, Selection, Selector, Verdict
from toolhall.host.store.reader import Run, open_run
from toolhall.host.store.writer import Store, open_store
from toolhall.host.study.file import Limits, stored_study
from toolhall.host.study.jobs import RunProgress, run_jobs
from toolhall.host.study.meter import Meter, MeteredModel
from toolhall.host.study.models import ModelRegistry
from toolhall.host.study.plan import Plan, cell_selector, open_plan
from toolhall.host.study.probe import ProbeJudge
from toolhall.host.study.runner import Runner
from toolhall.host.trial.candidates import shown_to_selectors
from toolhall.host.util.logs import log
from toolhall.verifiers.judge import ModelJudge
from toolhall.verifiers.selectors import SELECTORS


@dataclass(frozen=True)
class SelectorRun:
    """One selector's work on one cell."""

    store: Store
    cell: Cell
    chosen: CellSelector
    selector: Selector
    prompts: Mapping[str, str]

    @cached_property
    def read_only(self) -> frozenset[str]:
        tools = (self.store.pool(self.cell.pool) or {}).get("tools", ())
        return frozenset(tool["name"] for tool in tools if tool.get("read_only"))

    def is_due(self, task: CellTask) -> bool:
        """False if there is nothing to pick from, or the store holds a ranking of exactly that."""
        attempts = _candidates(self.store, task)
        stored = self._current(task, self.chosen, attempts)
        return bool(attempts) and (stored is None or stored.built_on != _identities(self._others(task, attempts)))

    async def select(
        self, task: CellTask, model: MeteredModel | None, prober: Callable[[Attempt], Judge] | None
    ) -> None:
        """Raises ModelError if the judge cannot be reached. The verdicts that it did give are kept."""
        attempts, memory = _candidates(self.store, task), _Memory(self.store)
        others = self._others(task, attempts)
        identity = model.model.identity if model else ""
        judge = _Remembering(ModelJudge(model), identity, memory) if model else None
        choice = Choice(
            candidates=[candidate_of(self.store, attempt) for attempt in attempts],
            judge=judge,
            noting=(lambda places: replace(judge, about=places)) if judge else None,
            prompts=self.prompts,
            others={label: selection.ranking for label, selection in others.items()},
            read_only=self.read_only,
            form=self.store.task(task).form,
            probers=[
                _Remembering(prober(one), digest(identity, one.state), memory, (place,))
                for place, one in enumerate(attempts)
                if prober
            ],
        )
        self.store.add_selection(
            Selection(
                series=task.series,
                selector=self.chosen.identity,
                attempts=tuple(attempt.id for attempt in attempts),
                ranking=await self.selector.rank(choice),
                usage=sum(memory.asked.values(), Usage()),
                built_on=_identities(others),
                questions=tuple(memory.questions),
            )
        )

    def _others(self, task: CellTask, attempts: Sequence[Attempt]) -> dict[str, Selection]:
        judging = {label: one for label, one in self.cell.selectors.items() if one.judge and self.selector.combines}
        return {label: found for label, one in judging.items() if (found := self._current(task, one, attempts))}

    def _current(self, task: CellTask, chosen: CellSelector, attempts: Sequence[Attempt]) -> Selection | None:
        stored = self.store.selection(task.series, chosen.identity)
        return stored if stored and stored.attempts == tuple(attempt.id for attempt in attempts) else None


def _candidates(run: Run, task: CellTask) -> list[Attempt]:
    return [attempt for attempt in run.attempts(task) if attempt.independent]


def _identities(selections: Mapping[str, Selection]) -> tuple[str, ...]:
    return tuple(sorted(selection.selector for selection in selections.values()))


def candidate_of(run: Run, attempt: Attempt) -> Candidate:
    """All that a selector sees of an attempt."""
    messages = tuple(shown_to_selectors(run.messages(attempt)))
    answer = without_reasoning(attempt.answer)
    return Candidate(answer=answer, deliverable=attempt.deliverable, ending=attempt.ending, messages=messages)


@dataclass(frozen=True)
class _Memory:
    store: Store
    asked: dict[str, Usage] = field(default_factory=dict)
    """What each distinct question cost, whenever it was paid."""
    questions: list[tuple[str, tuple[int, ...]]] = field(default_factory=list)
    locks: defaultdict[str, anyio.Lock] = field(default_factory=lambda: defaultdict(anyio.Lock))


@dataclass(frozen=True)
class _Remembering:
    """Asks each question once in a run's life, so that raising K judges only what is new."""

    judge: Judge
    identity: str
    memory: _Memory
    about: tuple[int, ...] = ()

    async def ask(
        self, prompt: str, schema: JsonObject, images: Sequence[Image] = (), *, odds: bool = False
    ) -> Verdict:
        question, store = digest(self.identity, prompt, schema, *images), self.memory.store
        self.memory.questions.append((question, self.about))
        async with self.memory.locks[question]:
            if (verdict := store.verdict(question)) is None:
                verdict = await self.judge.ask(prompt, schema, images, odds=odds)
                store.add_verdict(question, verdict)
        self.memory.asked[question] = verdict.usage
        return verdict


async def run_selectors(
    cells: Sequence[Cell],
    wanted: Mapping[str, Selector],
    models: ModelRegistry,
    store: Store,
    meter: Meter,
    stack: AsyncExitStack,
    progress: RunProgress,
    runner: Runner | None,
) -> None:
    """Run the `wanted` selectors, by identity, and then those that build on others. Only probing needs a runner."""
    planned = {
        key.series: partial(cell.task, position)
        for cell in (runner.plan.cells if runner else ())
        for position, key in enumerate(cell.cell.tasks)
    }

    async def select(job: tuple[SelectorRun, CellTask]) -> None:
        work, task = job
        model, prober = meter[work.chosen.judge] if work.chosen.judge else None, None
        try:
            if work.selector.probes:
                if not (runner and model and task.series in planned):
                    raise CannotFork("the study no longer makes the world of these attempts")
                prober = partial(ProbeJudge, runner, planned[task.series](), model)
            await work.select(task, model, prober)
        except (ModelError, CannotFork, SandboxError, ServerError) as error:
            progress.failed_selections.append(f"{work.chosen.name}: {error}")
        except RunError:
            raise
        except Exception as error:
            log.debug("selector crashed", task=task.id, exc_info=error)
            progress.failed_selections.append(f"{work.chosen.name}: {type(error).__name__}: {error}")
        progress.advance()

    # One that builds on others is run again when they change. An imported run's own selectors cannot be run.
    known, prompts, runs = cache(SELECTORS.targets), store.manifest.prompts, []
    for cell, one in [(each, one) for each in cells for one in each.selectors.values()]:
        selector = wanted.get(one.identity) or (SELECTORS.get(one.name, store.folder) if one.name in known() else None)
        if selector and (selector.combines or one.identity in wanted):
            runs.append(SelectorRun(store, cell, one, selector, prompts))
    for combines in (False, True):
        stage = (work for work in runs if work.selector.combines == combines)
        jobs = [(work, task) for work in stage for task in work.cell.tasks if work.is_due(task)]
        for judge in filter(None, dict.fromkeys(work.chosen.judge for work, _ in jobs)):
            models.used[judge].check()
            await meter.start(models.used[judge], stack)
        if jobs:
            progress.begin("selections", len(jobs))
            await run_jobs(select, jobs, meter.limits)


def added_selectors(cells: Sequence[Cell], store: Store, plan: Plan) -> dict[str, Selector]:
    """Those that `select` added, by identity, so that a run keeps them up. Their judges join the plan's models."""
    added = [(cell, one) for cell in cells for one in cell.selectors.values() if one.added]
    if not added:
        return {}
    (registry, _), wanted = judges_of(store, None), {}
    for cell, one in added:
        try:
            found = SELECTORS.find(one.name, "select")
            same = cell_selector(found, cell.model, one.judge or cell.model, registry, plan.prompts, "select")
        except InputError:
            same = None
        if same and same.identity == one.identity:
            wanted[one.identity] = found.value
        else:
            log.warning(f"The selector {one.name} has changed or is not here. Give `toolhall select` for it again.")
    plan.models.used = registry.used | plan.models.used
    return wanted


async def add_selector(folder: Path, name: str, judge: ModelSpec | None, progress: RunProgress) -> None:
    """`judge` may be just the name of a model that the run knows. Without it each model judges itself."""
    with open_run(folder) as run:
        tasks = [task for cell in run.manifest.cells for task in cell.tasks]
        if not any(one.independent for task in tasks for one in run.attempts(task)):
            raise InputError(folder, "has no independent attempts to choose from", "Run a study with [parallel] first.")
        probes, combines = (found := SELECTORS.find(name, "select")).value.probes, found.value.combines
        if not (combines or any(cell.transcripts for cell in run.manifest.cells)):
            raise InputError(folder, f"holds no transcripts, which {name} reads", "Import the traces too.")
        if probes and not any(one.state for task in tasks for one in run.attempts(task)):
            remedy = "Run the study into a new folder with --set parallel.keep_states=true."
            raise InputError(folder, f"kept no end states, which {name} needs", remedy)
    async with AsyncExitStack() as stack:
        store = stack.enter_context(open_store(folder))
        manifest = store.manifest
        registry, judge = judges_of(store, judge)
        wanted = [
            cell_selector(found, cell.model, judge.title if judge else cell.model, registry, manifest.prompts, "select")
            if cell.transcripts or combines
            else None
            for cell in manifest.cells
        ]
        limits, plan = limits_for(store, registry), None
        if probes:
            study = stored_study(folder, manifest)
            plan = await stack.enter_async_context(open_plan(study, store.history()))
        cells = tuple(map(_with_selector, manifest.cells, wanted))
        store.put_manifest(manifest.model_copy(update={"cells": cells, "models": manifest.models | registry.records()}))
        meter = progress.meter = Meter(store, limits)
        selectors, runner = (
            {one.identity: found.value for one in wanted if one},
            Runner(plan, store, meter) if plan else None,
        )
        await run_selectors(cells, selectors, registry, store, meter, stack, progress, runner)


def judges_of(run: Run, judge: ModelSpec | None) -> tuple[ModelRegistry, ModelSpec | None]:
    """The models that a run knows, with a further judge, and that judge under a title of its own."""
    manifest = run.manifest
    specs = [ModelSpec(**spec) for spec in manifest.study.get("judges", [])]
    known = {spec.title: spec for spec in (*specs, *(record.stated for record in manifest.models.values()))}
    if judge and judge.base_url:
        if any(cell.model == judge.title for cell in manifest.cells):
            judge = judge.model_copy(update={"label": f"{judge.title} (judge)"})
        known[judge.title] = judge
    folder = (run.folder / manifest.study_file).resolve().parent
    return ModelRegistry(((spec, str(run.folder)) for spec in known.values()), folder, manifest), judge


def limits_for(run: Run, registry: ModelRegistry) -> Limits:
    """The run's limits, once it is sure that the models in use can be asked and can keep them."""
    limits = Limits(**run.manifest.study.get("limits", {}))
    for model in registry.used.values():
        model.check()
        if limits.run_cost and not model.spec.price:
            problem = f"the run has a spending cap, which cannot be kept since {model.spec.title} has no price"
            raise InputError(run.folder, problem, "Declare it in the study under [[judges]], with its `price`.")
    return limits


def _with_selector(cell: Cell, selector: CellSelector | None) -> Cell:
    """It is labelled by its plain name, unless another judge has that already."""
    if selector is None or any(present.identity == selector.identity for present in cell.selectors.values()):
        return cell
    # An edited selector takes the place of its earlier self.
    other = cell.selectors.get(selector.name)
    is_edit = other and ":" in selector.name and other.judge == selector.judge
    label = f"{selector.name}@{selector.judge}" if other and not is_edit else selector.name
    return cell.model_copy(update={"selectors": cell.selectors | {label: selector.model_copy(update={"added": True})}})
