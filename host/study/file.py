"""The study file: its keys, and reading it with the command line's changes."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from toolhall.host.agents.command.spec import ScaffoldSpec
from toolhall.host.agents.context import PolicyName
from toolhall.host.oversight.settings import OversightSettings
from toolhall.host.records.base import JsonObject, Record
from toolhall.host.records.errors import InputError
from toolhall.host.records.manifest import Manifest
from toolhall.host.records.models import ModelSpec
from toolhall.host.records.named_paths import beside
from toolhall.host.records.quantities import Tokens
from toolhall.host.store.database import FILE
from toolhall.host.store.reader import open_run
from toolhall.host.study.changes import changed
from toolhall.host.study.perturbations.names import Label
from toolhall.host.study.tools import Names, Tools, as_texts
from toolhall.host.trial.endings import AttemptLimits
from toolhall.host.util.inputs import read_toml, validate
from toolhall.host.util.logs import log

Budgets = Annotated[tuple[Tokens, ...], AfterValidator(lambda budgets: tuple(sorted(set(budgets))))]


class TaskSource(Record):
    file: str | None = Field(None, description="A task file, or its `hf://datasets/` address.")
    suite: str | None = Field(None, description="A suite, in place of `file`.")
    data: str | None = Field(None, description="The suite's data, as its makers ship it.")
    name: str | None = Field(None, description="Its name in reports; by default the suite, or the file's stem.")
    ids: Names = Field((), description="Only these tasks.")
    ids_file: str | None = Field(None, description="A file of further `ids`, one a line.")
    sample: int | None = Field(None, ge=1, description="How many tasks to draw, by `seed`. Raising it keeps them.")
    judge: str | None = Field(None, description="The model for graders that need one.")
    counterpart: str | None = Field(None, description="The model that plays a simulated user.")
    budgets: Budgets = Field((), max_length=1000, description="In a sweep, these tasks' own in place of the study's.")
    obligations: str | None = Field(None, description="A contract file, checked when each of their episodes ends.")
    options: JsonObject = Field({}, description="Settings of the suite or the task file.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.suite is None):
            raise ValueError("give either `file` or `suite`")
        if self.file and self.data:
            raise ValueError("`data` goes with `suite`, not with `file`")
        return self


class Parallel(Record):
    k: int = Field(4, ge=1, le=10_000, strict=True, description="Independent attempts at each task.")
    selectors: Names = Field((), description="Ways to pick one of them. `NAME@MODEL` gives one its own judge.")
    judge: str | None = Field(None, description="An external verifier. Without it each model judges itself.")
    keep_states: bool = Field(False, description="Keep each attempt's end state, for `probe`. Listing it does so too.")


class Sequential(Record):
    budgets: Budgets = Field(min_length=1, max_length=1000, description="The sizes at which a fork must answer.")
    count: Literal["context", "history"] = Field(
        "context", description="What a budget counts: the whole prompt, or the history without the tool definitions."
    )


class StrategySpec(Record):
    """Its further keys are the strategy's own options."""

    model_config = ConfigDict(extra="allow")

    name: str = Field(description="A [strategy](strategies.md#strategies), whose options are further keys here.")
    label: str | None = Field(None, min_length=1, description="Its name in reports.")
    selector: str = Field("consensus", description="What ranks its branches. `NAME@MODEL` gives that a judge.")
    judge: str | None = Field(None, description="The model that reviews, summarises and ranks; by default the agent's.")
    repeats: int = Field(1, ge=1, le=10_000, strict=True, description="Independent runs on each task.")

    @property
    def title(self) -> str:
        return self.label or self.name


class Context(Record):
    policy: Annotated[tuple[PolicyName, ...], BeforeValidator(as_texts)] = Field(
        ("keep",), min_length=1, description="`keep`, `mask`, `summarise` or `restart`. A list makes it an axis."
    )
    turns: int = Field(5, ge=1, description="How many of the last turns stay whole under `mask` and `summarise`.")
    limit: Tokens | None = Field(None, description="The size of a request from which `summarise` and `restart` act.")

    @model_validator(mode="after")
    def _has_its_limit(self) -> Self:
        if not self.limit and {"summarise", "restart"} & set(self.policy):
            raise ValueError('`summarise` and `restart` need a `limit`, such as "32k"')
        return self


class Limits(AttemptLimits):
    concurrency: int = Field(8, ge=1, le=10_000, description="Attempts under way at once.")
    run_cost: float | None = Field(None, gt=0, description="The spending cap of the run folder, over all its models.")
    run_tokens: Tokens | None = Field(None, description="The same, in tokens.")

    def of_attempt(self) -> AttemptLimits:
        """The limits that shape an attempt. The others can change without making stored attempts stale."""
        return AttemptLimits(**self.model_dump(include=set(AttemptLimits.model_fields)))


class Settings(Record):
    title: str = Field("", description="For the report.")
    description: str = Field("", description="For the report.")
    seed: int = Field(
        0, gt=-(10**18), lt=10**18, description="Seeds sampling, the models that take a seed, and the statistics."
    )
    models: tuple[ModelSpec, ...] = Field((), description="The models under study.")
    judges: tuple[ModelSpec, ...] = Field((), description="Settings of models that only judge or play a part.")
    scaffolds: tuple[ScaffoldSpec, ...] = Field((), description="The programs that drive the models, or work alone.")
    tasks: tuple[TaskSource, ...] = Field(min_length=1, description="Where the tasks come from.")
    conditions: Annotated[tuple[Label, ...], BeforeValidator(as_texts)] = Field(
        (), description="`discovery`, `ambiguity`, `hidden`, `noise`, several joined by `+`, or `realistic`: an axis."
    )
    tools: Tools = Tools()
    servers: dict[str, JsonObject] = Field({}, description="Options of bundled servers, as `[servers.NAME]`.")
    parallel: Parallel | None = None
    sequential: Sequential | None = None
    strategies: tuple[StrategySpec, ...] = Field((), description="Searches over forked worlds, each a cell of its own.")
    context: Context | None = None
    oversight: OversightSettings | None = None
    limits: Limits = Limits()
    prompts: dict[str, str] = Field({}, description="Files that replace prompts, by the prompt's name.")


class Study(Record):
    file: Path
    settings: Settings
    stored_in: Path | None = None
    """The run folder that it was read from, if not from its file."""

    def path(self, name: str) -> Path:
        return beside(self.file.parent, name)

    def place(self, key: str) -> str:
        return f"{self.file}, {key}"

    @property
    def sources(self) -> list[tuple[TaskSource, str]]:
        return [(source, self.place(f"tasks[{number}]")) for number, source in enumerate(self.settings.tasks, 1)]

    @property
    def needs(self) -> list[Path]:
        """The files outside a run folder that it names."""
        settings = self.settings
        names = [name for one in settings.tasks for name in (one.file, one.data, one.ids_file, one.obligations)]
        names += [
            *settings.tools.registry,
            *settings.prompts.values(),
            settings.oversight.policy if settings.oversight else None,
        ]
        names += [name for one in settings.scaffolds for name in (*one.files, *one.mounts)]
        return [self.path(name) for name in dict.fromkeys(names) if name and "://" not in name]

    def for_others(self) -> Self:
        """For agents that are not ours. The study's own models take no part, and so need no key."""
        settings = self.settings
        if settings.conditions:
            problem = "outside agents and trainers get tasks only in their ideal form"
            raise InputError(self.place("conditions"), problem, "Set conditions=[].")
        for key in ("parallel", "sequential", "scaffolds", "strategies"):
            if getattr(settings, key):
                log.warning(f"{self.place(key)}: it is not used for outside agents and trainers.")
        unused = {"models": (), "judges": (*settings.models, *settings.judges), "parallel": None, "sequential": None}
        unused |= {"scaffolds": (), "strategies": ()}
        return self.model_copy(update={"settings": settings.model_copy(update=unused)})

    @property
    def default_folder(self) -> Path:
        return self.stored_in or self.file.parent / "runs" / self.file.stem

    @property
    def k(self) -> int:
        parallel, sequential = self.settings.parallel, self.settings.sequential
        return parallel.k if parallel else 0 if sequential or self.settings.strategies else 1


def read_study(file: Path, changes: Sequence[str] = ()) -> Study:
    """Read a study. Each change is `key.key=value`, and a list's entries count from 1: `models.1.temperature=0`."""
    if (file / FILE).is_file():
        with open_run(file) as run:
            return stored_study(file, run.manifest, changes)
    if file.is_dir():
        file /= "study.toml"
    return study_of(read_toml(file), file, changes)


def study_of(written: JsonObject, file: Path, changes: Sequence[str] = ()) -> Study:
    data = changed(copy.deepcopy(written), changes)
    for key in ("models", "judges", "scaffolds", "strategies", "tasks"):
        if isinstance(data.get(key), dict):
            data[key] = [data[key]]
    return Study(file=file, settings=validate(Settings, data, f"{file} with --set" if changes else file))


def stored_study(folder: Path, manifest: Manifest, changes: Sequence[str] = ()) -> Study:
    """The study that a run folder last ran. Its paths begin where its file was, which need no longer exist."""
    if not (manifest.study.get("models") or manifest.study.get("scaffolds")):
        raise InputError(folder, "was not made by `toolhall run`, and holds no study to resume", "Name a study.")
    settings = validate(Settings, changed(copy.deepcopy(manifest.study), changes), folder)
    return Study(file=(folder / manifest.study_file).resolve(), settings=settings, stored_in=folder)
