"""Early stopping: what it would have saved and lost to draw attempts only until enough of them agree."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import comb, nan

import numpy as np

from toolhall.host.records.outcomes import ERRORS
from toolhall.host.report.schema import EarlyStop
from toolhall.host.report.stats.estimators import Floats
from toolhall.host.report.stats.rows import Row, panel_of

QUORUMS = (2, 3, 4)


def early_stops(rows: Sequence[Row], label: str, picks: Floats) -> dict[str, EarlyStop]:
    """By quorum. `picks` has each row's score under the selector at its K, which stands where no quorum is reached."""
    grouped = [row.selections[label].ranking.groups if label in row.selections else None for row in rows]
    widest = max((len(groups) for groups in grouped if groups), default=0)
    panel, stops = panel_of(rows), {}
    for quorum in (quorum for quorum in QUORUMS if quorum < widest):
        score, drawn, spent, whole = np.array(
            [
                _expected(row, label, groups, quorum, pick) if groups else (nan,) * 4
                for row, groups, pick in zip(rows, grouped, picks, strict=True)
            ]
        ).T
        stops[str(quorum)] = EarlyStop(
            score=panel.mean(score),
            lost=panel.mean(picks - score, (-1, 1)),
            attempts=panel.mean(drawn, (quorum, widest)),
            tokens_saved=panel.ratio(whole - spent, whole, (0, 1)),
            errors=sum(
                one.outcome in ERRORS
                for row, groups in zip(rows, grouped, strict=True)
                if groups
                for one in row.independent
            ),
        )
    return stops


def _expected(
    row: Row, label: str, groups: Sequence[int | None], quorum: int, pick: float
) -> tuple[float, float, float, float]:
    """The score, the attempts drawn and their tokens, over all orders; and the tokens of all attempts."""
    by_id = {one.id: one for one in row.independent}
    attempts = [by_id[key] for key in row.selections[label].attempts]
    drawn, picked = chances(tuple(groups), quorum)
    tokens = np.array([one.usage.tokens for one in attempts], dtype=float)
    score = float(picked @ np.array([one.score for one in attempts])) if picked.any() else pick
    return score, float(drawn.sum()), float(drawn @ tokens), float(tokens.sum())


@lru_cache(maxsize=4096)
def chances(groups: tuple[int | None, ...], quorum: int) -> tuple[Floats, Floats]:
    """For each attempt, the chance that it is drawn, and that it is the pick from the first quorum.

    A random order is a uniform arrival time for each attempt. The chances are then integrals of
    polynomials in that time, which Gauss-Legendre quadrature gives exactly.
    """
    time, weights = _quadrature(min(len(groups), 500))

    def exactly(count: int, of: int) -> Floats:
        chance: Floats = comb(of, count) * time**count * (1 - time) ** max(0, of - count)
        return chance

    def short(of: int) -> Floats:
        return sum((exactly(count, of) for count in range(quorum)), np.zeros_like(time))

    sizes = Counter(group for group in groups if group is not None)
    waiting = {group: short(size) for group, size in sizes.items() if size >= quorum}
    drawn, picked = {}, {}
    for group in set(groups):
        rivals = np.prod([np.ones_like(time), *(odds for other, odds in waiting.items() if other != group)], axis=0)
        fellows = 0 if group is None else sizes[group] - 1
        drawn[group] = weights @ (rivals * short(fellows))
        picked[group] = weights @ (rivals * exactly(quorum - 1, fellows))
    return np.array([drawn[group] for group in groups]), np.array([picked[group] for group in groups])


@lru_cache(maxsize=64)
def _quadrature(points: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return (nodes + 1) / 2, weights / 2
