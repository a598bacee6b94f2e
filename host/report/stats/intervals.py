"""Means and ratios over tasks, with 95% intervals."""

from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from toolhall.host.report.schema import Estimate, Score
from toolhall.host.report.stats.estimators import Floats

Range: TypeAlias = tuple[float, float]

RESAMPLES = 2000
FEW_TASKS = 20
"""Below this a percentile bootstrap is too narrow, and the report says so."""
_DIGITS = 12
_NOTHING = 1e-9


def unseen_share(tasks: int) -> float:
    """The largest share of tasks that a sample of this size may well have missed altogether (Clopper-Pearson)."""
    return float(1 - 0.025 ** (1 / tasks))


def batches(draws: int, width: int) -> Iterator[int]:
    """Split random draws so that memory stays bounded however many tasks there are."""
    step = max(1, 2_000_000 // width)
    return (min(step, draws - done) for done in range(0, draws, step))


def ratio(above: Floats, below: Floats, limits: Range | None) -> Estimate | None:
    """sum(above) / sum(below), with an entry of each per task. None if there is nothing to divide by."""
    counts = below > _NOTHING
    if not counts.any():
        return None
    value = above.sum() / below.sum()
    if np.abs(above - value * below).max() <= _NOTHING:
        if limits is None:
            return Estimate(value=_tidy(value), low=None, high=None, method="none")
        share = unseen_share(int(counts.sum()))
        low, high = (_tidy(value + share * (limit - value)) for limit in limits)
        return Estimate(value=_tidy(value), low=low, high=high, method="bound")
    # Drawing how often each distinct task recurs is the same bootstrap, cheaper, and blind to the tasks' order.
    kinds, times = np.unique(np.round(above, _DIGITS) + 1j * np.round(below, _DIGITS), return_counts=True)
    low, high = _bootstrap(tuple(kinds), tuple(times))
    return Estimate(value=_tidy(value), low=_tidy(min(low, value)), high=_tidy(max(high, value)), method="bootstrap")


def mean(values: Floats, limits: Range | None = (0, 1)) -> Estimate | None:
    return ratio(values, np.ones(len(values)), limits)


@lru_cache(maxsize=1024)
def _bootstrap(kinds: tuple[complex, ...], counts: tuple[int, ...]) -> Floats:
    """A report gives many a figure more than once, as in a cell and in the pool of that one cell."""
    parts = np.column_stack([np.real(kinds), np.imag(kinds)])
    sums = np.concatenate([drawn @ parts for drawn in (_few_resamples if len(counts) <= 128 else _resamples)(counts)])
    sums = sums[sums[:, 1] > _NOTHING]
    return np.quantile(sums[:, 0] / sums[:, 1], [0.025, 0.975])


def _resamples(counts: tuple[int, ...]) -> Iterator[Floats]:
    """In batches, how often each kind of task recurs in each resample."""
    random, tasks = np.random.default_rng(0), sum(counts)
    for size in batches(RESAMPLES, len(counts)):
        yield random.multinomial(tasks, np.array(counts) / tasks, size).astype(float)


@lru_cache(maxsize=16)
def _few_resamples(counts: tuple[int, ...]) -> list[Floats]:
    """Drawing them is most of the work, and the points of a curve often have the same."""
    return list(_resamples(counts))


def _tidy(value: float) -> float:
    return round(float(value), _DIGITS) + 0.0


class Panel:
    """Rows of (model, task). A pair's rows are averaged, so that it counts once, and a task's pairs move together.

    Its methods take a value per row, NaN where the row is left out.
    """

    def __init__(self, rows: Sequence[tuple[str, Hashable]]) -> None:
        pairs: dict[tuple[str, Hashable], int] = {}
        tasks: dict[Hashable, int] = {}
        self._pair = np.array([pairs.setdefault(row, len(pairs)) for row in rows], dtype=int)
        self._task = np.array([tasks.setdefault(task, len(tasks)) for _, task in pairs], dtype=int)
        self.pairs = len(pairs)

    def mean(self, values: Floats, limits: Range | None = (0, 1)) -> Estimate | None:
        return ratio(*self._by_task(values), limits)

    def ratio(self, above: Floats, below: Floats, limits: Range) -> Estimate | None:
        return ratio(self._by_task(above)[0], self._by_task(below)[0], limits)

    def score(self, values: Floats, clean: Floats, errors: Floats, limits: Range | None = (0, 1)) -> Score | None:
        """The mean of `values`, beside that of `clean`: the same figure without the attempts that met errors."""
        if (estimate := self.mean(values, limits)) is None:
            return None
        tasks, met = self._count(values), int(errors[~np.isnan(values)].sum())
        return Score(
            **dict(estimate),
            tasks=tasks,
            left_out=self.pairs - tasks,
            errors=met,
            without_errors=self.mean(clean, limits) if met else estimate,
            tasks_without_errors=self._count(clean),
        )

    def _count(self, values: Floats) -> int:
        return int(np.count_nonzero(np.bincount(self._pair[~np.isnan(values)])))

    def _by_task(self, values: Floats) -> tuple[Floats, Floats]:
        known = ~np.isnan(values)
        rows = np.bincount(self._pair[known], minlength=self.pairs)
        sums = np.bincount(self._pair[known], values[known], minlength=self.pairs)
        used = rows > 0
        totals = np.bincount(self._task[used], sums[used] / rows[used])
        pairs = np.bincount(self._task[used])
        return totals[pairs > 0].astype(float), pairs[pairs > 0].astype(float)
