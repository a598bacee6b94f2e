"""Loading what a study names: its tasks, its files of task ids and its prompts."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from toolhall.host.pool.pool import Pool
from toolhall.host.records.base import digest
from toolhall.host.records.errors import InputError
from toolhall.host.records.tasks import Grader, Source, TaskSet
from toolhall.host.study.file import Study, TaskSource
from toolhall.host.study.problems import Problems
from toolhall.host.util.datasets import fetched
from toolhall.host.util.inputs import read_text, suggest
from toolhall.host.util.plugins import Plugin
from toolhall.host.util.prompts import placeholders, shipped
from toolhall.tasks import SUITES
from toolhall.tasks.file import load as load_file
from toolhall.tasks.file.hub import is_on_hub, load_from_hub

_MOST_NAMED = 20
"""So many unknown ids, or absent servers, are named in one error."""


def read_prompts(study: Study) -> dict[str, str]:
    replacements = {}
    for name, file in study.settings.prompts.items():
        if name not in shipped():
            raise InputError(study.place("prompts"), f"unknown prompt {name!r}", suggest(name, shipped()))
        text = replacements[name] = read_text(study.path(file)).strip()
        if not text:
            raise InputError(study.path(file), "is empty", "Write the prompt in it.")
        if lacking := sorted(placeholders(shipped()[name]) - placeholders(text)):
            raise InputError(study.path(file), f"has no ${lacking[0]}", f"The prompt {name!r} needs it: add it.")
    return replacements


def name_of(source: TaskSource) -> str:
    stem = PureWindowsPath((source.file or "").removesuffix(".gz")).stem
    return source.name or (source.suite or "").rpartition(":")[2] or unicodedata.normalize("NFC", stem)


def load_suite(name: str, source: Source) -> TaskSet:
    """Without `data`, a suite gets what `toolhall data fetch` has stored for it, if anything."""
    suite = (found := SUITES.find(name, source.place, source.folder)).value
    if not found.code:
        return _as_member(suite.load(replace(source, data=source.data or fetched(name, suite.downloads))), name)
    # An edit of the user's file may have changed a grader.
    loaded = suite.load(source)
    return replace(loaded, tasks=[replace(task, grader=_named_by(task.grader, found)) for task in loaded.tasks])


def _named_by(grader: Grader, file: Plugin[object]) -> Grader:
    logic = digest(grader.logic or grader.identity, file.logic)
    return replace(grader, identity=digest(grader.identity, file.code), logic=logic)


def _as_member(loaded: TaskSet, suite: str) -> TaskSet:
    """Record which benchmark of a published score these tasks are, since a study may give them another `name`."""
    if not ((overall := loaded.standing.overall) and overall.members):
        return loaded
    standing = loaded.standing.model_copy(update={"overall": overall.model_copy(update={"suite": suite})})
    return replace(loaded, standing=standing)


def data_of(study: Study, source: TaskSource, place: str) -> Source:
    """What a suite is told of an entry, apart from the prompts."""
    if given := source.file or source.data:
        data: Path | None = study.path(given)
    else:
        name = source.suite or ""
        data = fetched(name, SUITES.get(name, place).downloads) if ":" not in name else None
    told = Source(place, data, source.options, judged=bool(source.judge))
    return replace(told, servers=study.settings.servers, folder=study.file.parent)


def load_tasks(study: Study, source: TaskSource, place: str, prompts: dict[str, str]) -> TaskSet:
    data, told = source.file or source.data, replace(data_of(study, source, place), prompts=prompts)
    if source.suite:
        loaded = load_suite(source.suite, told)
    else:
        loaded = load_from_hub(data, told) if data and is_on_hub(data) else load_file(told)
    tasks = list(loaded.tasks)
    known = {task.id for task in tasks} | set(loaded.skipped)
    ids = (*source.ids, *read_ids(study.path(source.ids_file), known)) if source.ids_file else source.ids
    if unknown := [name for name in ids if name not in known]:
        raise InputError(place, _no_such_tasks(unknown), suggest(unknown[0], known, "Correct `ids`."))
    keep = set(ids) or known
    if source.sample:
        keep = set(sorted(keep, key=lambda name: digest(study.settings.seed, name))[: source.sample])
    skipped = {name: reason for name, reason in loaded.skipped.items() if name in keep}
    tasks = [task for task in tasks if task.id in keep]
    if source.obligations:
        from toolhall.verifiers.obligations.conduct import obliged
        from toolhall.verifiers.obligations.contracts import read_contract

        contract = read_contract(study.path(source.obligations))
        tasks = [obliged(task, contract) for task in tasks]
    whole_only = loaded.standing.overall and loaded.standing.overall.official_only
    part = (f"Only {len(keep):,} of its {len(known):,} tasks were chosen.",) if whole_only and keep != known else ()
    return replace(loaded, tasks=tasks, skipped=skipped, caveats=(*loaded.caveats, *part))


def runnable(loaded: TaskSet, pool: Pool, place: str) -> TaskSet:
    """Refuse or skip a task whose own servers are not there: it would fail, and the agent would get the blame."""
    known = {name for tool in pool.tools for name in (tool.server, tool.name)}

    def reason(name: str) -> str:
        if name in pool.failed:
            return f"needs the server {name!r}, which did not start: {pool.failed[name]}"
        return f"needs {name!r}, which is not in the pool"

    lacks = {task.id: tuple(name for name in task.servers if name not in known) for task in loaded.tasks}
    lacks = {task: names for task, names in lacks.items() if names}
    if not loaded.outside_servers:
        problems, first_tasks = Problems(), dict[str, str]()
        for task, name in ((task, name) for task, names in lacks.items() for name in names):
            first_tasks.setdefault(name, task)
        for name, task in list(first_tasks.items())[:_MOST_NAMED]:
            absent = "Add its registry under [tools], or widen `only`."
            remedy = "Mend its entry." if name in pool.failed else suggest(name, known, absent)
            problems.add(InputError(place, f"task {task!r} {reason(name)}", remedy))
        problems.refuse()
    return replace(
        loaded,
        tasks=[task for task in loaded.tasks if task.id not in lacks],
        skipped={**loaded.skipped, **{task: f"it {'; it '.join(map(reason, names))}" for task, names in lacks.items()}},
        absent_servers={**loaded.absent_servers, **lacks},
    )


def _no_such_tasks(ids: Sequence[str]) -> str:
    first, *others = (repr(name[:200]) for name in ids[:_MOST_NAMED])
    more = f"{', '.join(others)}{', ...' * (len(ids) > _MOST_NAMED)}"
    return f"there is no task {first}" + (f", nor {len(ids) - 1:,} more: {more}" if others else "")


_HEADINGS = ("id", "ids", "task_id", "task id", "instance_id")


def read_ids(path: Path, known: Collection[str]) -> list[str]:
    """Each as `known` spells it."""
    composed = {unicodedata.normalize("NFC", name): name for name in known}
    ids: list[str] = []
    unknown: dict[int, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        bare = unicodedata.normalize("NFC", line.strip().rstrip(",;\t").strip('"').strip())
        if name := line.strip() if line.strip() in known else composed.get(bare, composed.get(bare.removesuffix(".0"))):
            ids.append(name)
        elif bare and (ids or unknown or bare.lower() not in _HEADINGS):
            unknown[number] = bare
    if unknown:
        remedy = suggest(unknown[first := min(unknown)], known, "Write one id on each line, and nothing else.")
        raise InputError(f"{path}, line {first}", _no_such_tasks(list(unknown.values())), remedy)
    if not ids:
        raise InputError(path, "holds no ids", "Write one on each line, or leave out `ids_file` to run every task.")
    return ids
