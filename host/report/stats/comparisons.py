"""Paired differences within a run, with intervals that hold for all of them at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import sqrt
from typing import Literal

import numpy as np

from toolhall.host.records.manifest import CONDITION, STRATEGY, Cell
from toolhall.host.report.schema import Comparison, Estimate
from toolhall.host.report.stats.estimators import Floats
from toolhall.host.report.stats.measures import Measure
from toolhall.host.report.stats.rows import Row, budgets_of, is_continuous, usual_k
from toolhall.host.report.stats.spending import Way, Ways

LEVEL = 0.05
RANDOM, ONE_ATTEMPT = "a random pick", "one attempt"


@dataclass(frozen=True)
class _Paired:
    kind: Literal["model", "condition", "selector", "strategy"]
    first: str
    second: str
    cell: Cell
    condition: dict[str, str]
    figure: str
    table: Floats
    """A line for each task: the first's score, the second's, and their errors."""
    equal_spend: bool | None = None


def comparisons(cells: Sequence[Sequence[Row]], spending: Sequence[Ways]) -> list[Comparison]:
    cells = [rows for rows in cells if any(row.attempts for row in rows)]
    found = [*_models(cells), *_conditions(cells)]
    found += [pair for rows in cells for pair in _selectors(rows)]
    found += [pair for ways in spending for pair in _strategies(ways)]
    found = [pair for pair in found if len(pair.table)]
    return [_compared(pair, LEVEL / len(found)) for pair in found]


def paired(differences: Floats, level: float) -> Estimate:
    """A t interval of the mean, with half a task added at each extreme and one at 0 (after Agresti and Min).

    Those keep it from being too narrow where few tasks differ, or none.
    """
    from scipy.special import stdtrit

    value, count = float(differences.mean()), len(differences) + 2
    centre = differences.sum() / count
    error = sqrt(((differences**2).sum() + 1 - count * centre**2) / (count - 1) / count)
    margin = stdtrit(count - 1, 1 - level / 2) * error
    low, high = max(-1, min(value, centre - margin)), min(1, max(value, centre + margin))
    return Estimate(value=round(value, 12) + 0.0, low=round(low, 12), high=round(high, 12), method="paired")


def _compared(pair: _Paired, level: float) -> Comparison:
    first, second, errors = pair.table.T
    difference, sound = paired(second - first, level), (second - first)[errors == 0]
    without = paired(sound, level) if len(sound) else None
    return Comparison(
        kind=pair.kind,
        first=pair.first,
        second=pair.second,
        suite=pair.cell.suite,
        model=None if pair.kind == "model" else pair.cell.model,
        condition=pair.condition,
        figure=pair.figure,
        first_score=first.mean(),
        second_score=second.mean(),
        difference=difference,
        tasks=len(first),
        errors=round(errors.sum()),
        without_errors=without,
        better=_better(difference) if without and _better(without) == _better(difference) else None,
        equal_spend=pair.equal_spend,
    )


def _better(difference: Estimate) -> Literal["first", "second"] | None:
    return "second" if (difference.low or 0) > 0 else "first" if (difference.high or 0) < 0 else None


def _between(first: Sequence[Row], second: Sequence[Row], *, changed: bool = False) -> tuple[str, Floats]:
    """Two cells by their mean score, or without independent attempts by the largest budget that both have."""
    measure = Measure("best_of" if is_continuous([*first, *second]) else "pass_at", 1)
    if not (usual_k(first) and usual_k(second)):
        measure = Measure("budget", max({*budgets_of(first)} & {*budgets_of(second)}, default=0))
    theirs = {row.task.id: measure.part(row) for row in second if row.task.changes or not changed}
    pairs = [(measure.part(row), theirs[row.task.id]) for row in first if row.task.id in theirs]
    return measure.name, _known([(one.value, other.value, one.errors + other.errors) for one, other in pairs])


def _known(lines: Sequence[tuple[float, float, float]]) -> Floats:
    table = np.array(lines, dtype=float).reshape(-1, 3)
    return np.asarray(table[np.isfinite(table).all(axis=1)])


def _models(cells: Sequence[Sequence[Row]]) -> Iterator[_Paired]:
    groups = defaultdict(list)
    for rows in cells:
        groups[rows[0].cell.suite, frozenset(rows[0].cell.condition.items())].append(rows)
    for first, second in (pair for members in groups.values() for pair in combinations(members, 2)):
        cell = first[0].cell
        yield _Paired("model", cell.model, second[0].cell.model, cell, cell.condition, *_between(first, second))


def _conditions(cells: Sequence[Sequence[Row]]) -> Iterator[_Paired]:
    """Each against the first that the study lists on the one axis where they differ."""
    groups = defaultdict(list)
    for rows in cells:
        groups[rows[0].cell.model, rows[0].cell.suite, rows[0].cell.condition.get(STRATEGY)].append(rows)
    for members in groups.values():
        for first, second in combinations(members, 2):
            before, after = first[0].cell.condition, second[0].cell.condition
            axis, *others = [axis for axis in before | after if before.get(axis) != after.get(axis)] or [""]
            if axis and not others and before.get(axis) == members[0][0].cell.condition.get(axis):
                names = [f"{axis}={one.get(axis, 'none')}" for one in (before, after)]
                shared = {key: at for key, at in before.items() if key != axis}
                # A task that a condition leaves as it is would only dilute the difference.
                figure, table = _between(first, second, changed=axis == CONDITION)
                yield _Paired("condition", names[0], names[1], first[0].cell, shared, figure, table)


def _selectors(rows: Sequence[Row]) -> Iterator[_Paired]:
    cell, k = rows[0].cell, usual_k(rows)
    if k < 2:
        return
    scores = {RANDOM: [Measure("best_of", 1).part(row).value for row in rows]}
    scores |= {label: [Measure("selector", k, label).part(row).value for row in rows] for label in cell.selectors}
    for first, second in combinations(scores, 2):
        table = _known(list(zip(scores[first], scores[second], (row.errors for row in rows), strict=True)))
        yield _Paired("selector", first, second, cell, cell.condition, f"pick of {k}", table)


def _strategies(ways: Ways) -> Iterator[_Paired]:
    def against(first: Way, name: str, second: Way, *, equal_spend: bool | None = None) -> _Paired:
        table = np.column_stack([first.table[:, 0], second.table[:, 0], first.table[:, 1] + second.table[:, 1]])
        return _Paired("strategy", name, second.label, ways.cell, ways.condition, "score", table, equal_spend)

    strategies = [way for way in ways.ways if way.kind == "strategy"]
    largest = {way.label: way for way in ways.ways if way.kind == "selector"}
    for strategy in strategies:
        if ways.one_attempt:
            yield against(ways.one_attempt, ONE_ATTEMPT, strategy)
        for label, most in largest.items():
            rival = (equal := ways.at_equal_spend(strategy, label)) or most
            yield against(rival, f"{label} of {round(rival.at, 1):g}", strategy, equal_spend=bool(equal))
    yield from (against(first, first.label, second) for first, second in combinations(strategies, 2))
