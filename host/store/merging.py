"""Joining runs. Each series keeps its own attempts, and runs that disagree about a task are refused."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from toolhall.host.records.errors import InputError
from toolhall.host.records.manifest import Cell, CellTask, Manifest
from toolhall.host.records.outcomes import ERRORS
from toolhall.host.store.reader import Run
from toolhall.host.store.writer import Store

_ANOTHER_CELL = "Give the model another `label` and run it again, which costs nothing."
_ONE_STUDY = "Give both studies the same {}, and run each again. That only {}."


def merge(runs: Sequence[Run], store: Store, out: Path) -> None:
    """The first run gives the title and the study. `out` is where the store's folder will lie."""
    manifest = _manifest(runs)
    study_file = os.path.relpath((runs[0].folder / manifest.study_file).resolve(), out.resolve())
    with store.transaction():
        store.put_manifest(manifest.model_copy(update={"study_file": study_file}))
        # A folder may have been copied while it was in use, so the largest account of a sitting is the whole one.
        sittings = (pair for run in runs for pair in run.spent_by_sitting().items())
        for (title, sitting), usage in sorted(sittings, key=lambda pair: (pair[1].requests, pair[1].tokens)):
            store.put_spent(title, sitting, usage)
        for run in runs:
            for fingerprint, pool in run.pools().items():
                store.put_pool(fingerprint, pool)
            store.put_series(run.history().series)
            for question, verdict in run.verdicts().items():
                store.add_verdict(question, verdict)
            ids: dict[int, int] = {}
            for cell in run.manifest.cells:
                for task in cell.tasks:
                    _copy_task(run, cell, task, store, ids)
            for old, label in run.labels().items():
                if old in ids:
                    store.add_label(label.model_copy(update={"attempt": ids[old]}))


def _copy_task(run: Run, cell: Cell, task: CellTask, store: Store, ids: dict[int, int]) -> None:
    """`ids` gains the new id of each attempt that is copied."""
    store.put_tasks({task.record: run.task(task)})
    present = store.attempts(task)
    sound = {(one.index, one.budget) for one in present if one.outcome not in ERRORS}
    # An outside agent's attempts have no seeds, so all of them are samples of their own.
    shift = max((one.index + 1 for one in present), default=0) if cell.source == "serve" else 0
    for attempt in run.attempts(task):
        if (attempt.index + shift, attempt.budget) not in sound:
            if attempt.state and run.state(attempt.state).is_dir():
                shutil.copytree(run.state(attempt.state), store.state(attempt.state), dirs_exist_ok=True)
            for node in range(len(attempt.tree.nodes) if attempt.tree else 0):
                store.add_transcript(run.branch_messages(attempt, node))
            moved = attempt.model_copy(update={"index": attempt.index + shift})
            ids[attempt.id] = store.add_attempt(moved, run.messages(attempt)).id
    for selector in cell.selectors.values():
        if (made := run.selection(task.series, selector.identity)) and ids.keys() >= set(made.attempts):
            store.add_selection(made.model_copy(update={"attempts": tuple(ids[old] for old in made.attempts)}))


def _manifest(runs: Sequence[Run]) -> Manifest:
    first = runs[0].manifest
    cells: dict[object, Cell] = {}
    models, adjusted = dict(first.models), dict(first.adjusted)
    for run in runs:
        for title, model in run.manifest.models.items():
            if models.setdefault(title, model).spec.price != model.spec.price:
                raise InputError(
                    run.folder, f"has another price for {title}", "State one `price` in both, and run each."
                )
        adjusted = run.manifest.adjusted | adjusted
        for cell in run.manifest.cells:
            place = (cell.source, cell.model, cell.suite, *sorted(cell.condition.items()))
            cells[place] = _joined(cells[place], cell, run) if place in cells else cell
    return first.model_copy(update={"cells": tuple(cells.values()), "models": models, "adjusted": adjusted})


def _joined(cell: Cell, other: Cell, run: Run) -> Cell:
    tasks = {task.id: task for task in cell.tasks}
    causes = {
        "setting": (cell.setting, other.setting),
        "way of counting budgets": (cell.budgets_count, other.budgets_count),
    }
    differing = {name: _ANOTHER_CELL for name, (ours, theirs) in causes.items() if ours != theirs}
    for task in other.tasks:
        known = tasks.setdefault(task.id, task)
        if (known.series, known.sweep) != (task.series, task.sweep):
            differing[f"version of task {task.id!r}"] = _ANOTHER_CELL
        elif known.grader != task.grader:
            differing[f"grader for task {task.id!r}"] = _ONE_STUDY.format("grader", "grades the attempts again")
    if cell.data_version != other.data_version:
        differing["version of the data"] = _ANOTHER_CELL
    if not cell.setting and {task.id for task in cell.tasks}.isdisjoint(task.id for task in other.tasks):
        differing["setting, for all that these folders record"] = _ANOTHER_CELL
    for label in sorted(cell.selectors.keys() & other.selectors.keys()):
        if cell.selectors[label].identity != other.selectors[label].identity:
            differing[f"selector {label}"] = _ONE_STUDY.format("selector", "selects again")
    for cause, remedy in differing.items():
        problem = f"has {cell.model} on {cell.suite} with another {cause} than an earlier run"
        raise InputError(run.folder, problem, remedy)
    joined = {
        "tasks": tuple(tasks.values()),
        "skipped": {name: why for name, why in (cell.skipped | other.skipped).items() if name not in tasks},
        "k": max(cell.k, other.k),
        "budgets": tuple(sorted({*cell.budgets, *other.budgets})),
        "selectors": cell.selectors | other.selectors,
        "caveats": tuple(dict.fromkeys((*cell.caveats, *other.caveats))),
        "notes": tuple(dict.fromkeys((*cell.notes, *other.notes))),
    }
    return cell.model_copy(update=joined)
