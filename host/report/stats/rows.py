"""What the store holds on each task of a cell, without transcripts, and what each task adds to a curve."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import nan
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from toolhall.host.records.attempts import Attempt
from toolhall.host.records.manifest import Cell, CellTask
from toolhall.host.records.outcomes import ERRORS
from toolhall.host.records.selection import Selection
from toolhall.host.report.stats import estimators
from toolhall.host.report.stats.effects import shared_state
from toolhall.host.report.stats.estimators import Floats
from toolhall.host.report.stats.intervals import Panel
from toolhall.host.store.reader import Run

K = TypeVar("K")


class Picks(NamedTuple):
    """The true scores of three picks among a task's attempts, at each k. NaN where the selector's is not known."""

    chosen: Floats
    random: Floats
    oracle: Floats


@dataclass(frozen=True)
class Row:
    cell: Cell
    task: CellTask
    attempts: list[Attempt]
    independent: list[Attempt]
    selections: dict[str, Selection]
    """By label; only those made among exactly the independent attempts."""
    _picks: dict[tuple[str, int], Picks] = field(default_factory=dict)

    @cached_property
    def sound(self) -> list[Attempt]:
        """The independent attempts that met no error."""
        return [one for one in self.independent if one.outcome not in ERRORS]

    @cached_property
    def scores(self) -> tuple[float, ...]:
        """Those of the independent attempts."""
        return tuple(one.score for one in self.independent)

    @cached_property
    def errors(self) -> int:
        return len(self.independent) - len(self.sound)

    @cached_property
    def is_continuous(self) -> bool:
        scores = self.scores if len(self.attempts) == len(self.independent) else [one.score for one in self.attempts]
        return self.cell.continuous or not {0, 1}.issuperset(scores)

    def picks(self, label: str, *, without_errors: bool = False) -> Picks:
        among = self.sound if without_errors and self.errors else self.independent
        if (key := (label, len(among))) not in self._picks:
            self._picks[key] = _choose(self.selections.get(label), among)
        return self._picks[key]


def _choose(selection: Selection | None, among: Sequence[Attempt]) -> Picks:
    if selection is None or not among:
        return Picks(np.empty(0), np.empty(0), np.empty(0))
    place = {key: i for i, key in enumerate(selection.attempts)}
    places, scores, ranking = [place[one.id] for one in among], tuple(one.score for one in among), selection.ranking
    backing = None if ranking.support is None else np.array(ranking.support)[np.ix_(places, places)]
    chosen = estimators.picked(scores, [ranking.merit[i] for i in places], backing)
    picks = Picks(chosen, np.full(len(scores), fmean(scores)), estimators.best_of(scores))
    if ranking.whole_only:
        picks = Picks(*map(np.copy, picks))
        for curve in picks:
            curve[1 : len(place) - 1] = nan
    return picks


def read_rows(run: Run, cell: Cell) -> list[Row]:
    """Their cell also has the caveats that only its attempts show."""
    rows, stored = [], [run.attempts(task) for task in cell.tasks]
    if caveats := tuple(shared_state(one for attempts in stored for one in attempts)):
        cell = cell.model_copy(update={"caveats": (*cell.caveats, *caveats)})
    for task, attempts in zip(cell.tasks, stored, strict=True):
        if not attempts and task.id in cell.skipped:
            continue
        independent = [attempt for attempt in attempts if attempt.independent]
        rows.append(Row(cell, task, attempts, independent, run.selections(cell, task, attempts)))
    return rows


def usual_k(rows: Iterable[Row]) -> int:
    """The K at which the tasks that have so many attempts hold the most of them. In a finished cell it is its K."""
    counts = sorted((len(row.independent) for row in rows), reverse=True)
    return max(((k * tasks, k) for tasks, k in enumerate(counts, 1)), default=(0, 0))[1]


def common_tasks(has: Mapping[K, NDArray[np.bool_]]) -> tuple[list[K], NDArray[np.bool_]]:
    """The lines that can share a figure, and the tasks that they all have. Each line is a mask over the tasks.

    The first that has any is always among them. One that would take over half of the remaining tasks away is left out.
    """
    first, *others = [key for key, mask in has.items() if mask.any()]
    kept, shared = {first}, has[first]
    for key in sorted(others, key=lambda key: -int(has[key].sum())):
        if 2 * (shared & has[key]).sum() >= shared.sum():
            kept, shared = kept | {key}, shared & has[key]
    return [key for key in has if key in kept], shared


def is_continuous(rows: Sequence[Row]) -> bool:
    return any(row.is_continuous for row in rows)


def budgets_of(rows: Sequence[Row]) -> list[int]:
    return sorted({one.budget for row in rows for one in row.attempts if one.budget is not None})


def panel_of(rows: Iterable[Row]) -> Panel:
    return _panel(tuple([(row.cell.model, (row.cell.suite, row.task.id)) for row in rows]))


_panel = lru_cache(maxsize=8)(Panel)
"""Most figures of a cell rest on the same rows."""


def outcomes_of(attempts: Iterable[Attempt]) -> dict[str, int]:
    return dict(sorted(Counter(attempt.outcome for attempt in attempts).items()))
