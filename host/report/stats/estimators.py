"""What one task's n attempts say about k of them. Each function gives the values for k = 1..n."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from math import ceil, comb
from operator import itemgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from toolhall.host.records.selection import TIE

Floats: TypeAlias = NDArray[np.float64]
Support: TypeAlias = Sequence[Sequence[float]] | Floats

SUBSETS = 2000
"""The most subsets that are enumerated, and about how many are sampled beyond that."""


@lru_cache(maxsize=1024)
def _within(n: int, m: int) -> Floats:
    """C(m, k) / C(n, k): the chance that k of n all lie among a given m."""
    drawn = np.arange(n)
    return _frozen(np.cumprod(np.maximum(m - drawn, 0) / (n - drawn), dtype=np.float64))


def _frozen(values: Floats) -> Floats:
    """What is cached serves many tasks."""
    values.flags.writeable = False
    return values


def pass_at(scores: Sequence[float]) -> Floats:
    return _any_of(len(scores), scores.count(1))


@lru_cache(maxsize=1024)
def _any_of(n: int, passes: int) -> Floats:
    return _frozen(1 - _within(n, n - passes))


def pass_hat(scores: Sequence[float]) -> Floats:
    return _within(len(scores), scores.count(1))


def best_of(scores: Sequence[float]) -> Floats:
    return _best_of(tuple(sorted(scores)))


@lru_cache(maxsize=1024)
def _best_of(scores: tuple[float, ...]) -> Floats:
    return _by_merit(scores, scores)


def picked(scores: Sequence[float], merit: Sequence[float], support: Support | None) -> Floats:
    """The true score of a ranking's pick, averaged over ties and over subsets."""
    if support is None or len(set(scores)) < 2:
        return _by_merit(scores, merit)
    n, backing, true, own = len(scores), np.array(support, dtype=float), np.asarray(scores), np.asarray(merit)
    # Attempts that a ranking cannot tell apart, such as those with one answer, are counted together.
    kinds = _alike(backing, own, true)
    first, last = kinds.argmax(axis=1), n - 1 - kinds[:, ::-1].argmax(axis=1)
    np.fill_diagonal(backing, 0)
    among = backing[np.ix_(first, last)]
    alone, bits, result = (own[first] - among.diagonal())[:, None], _as_bits(kinds)[:, :, None], np.empty(n)
    counted = np.stack([true[first], np.ones(len(first))])
    for k in range(1, n + 1):
        members = np.bitwise_count(bits & _subsets(n, k)[:, None, :]).sum(axis=0, dtype=float)
        strength = among @ members + alone
        np.putmask(strength, members == 0, -np.inf)
        members *= strength >= strength.max(axis=0) - TIE
        total, leaders = counted @ members
        result[k - 1] = (total / leaders).mean()
    return result


def _alike(backing: Floats, merit: Floats, scores: Floats) -> NDArray[np.bool_]:
    """A mask for each kind of attempt. Two are of one kind if exchanging them would change nothing."""
    kinds, left = [], np.ones(len(merit), dtype=bool)
    while left.any():
        one = int(left.argmax())
        differs = (backing != backing[one]) | (backing[:, one] != backing.T)
        differs[:, one] = backing[one] != backing[:, one]
        np.fill_diagonal(differs, False)
        kinds.append(left & ~differs.any(axis=1) & (merit == merit[one]) & (scores == scores[one]))
        left = left & ~kinds[-1]
    return np.array(kinds)


def _as_bits(masks: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """A column for each mask, with a row for every 64 attempts."""
    padded = np.pad(masks, ((0, 0), (0, -masks.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1).view(np.uint64).T)


def stack(curves: Sequence[Floats], width: int) -> Floats:
    """A line per k and a column per curve, NaN where the curve is shorter than k."""
    lengths = np.fromiter(map(len, curves), int, len(curves))
    table = np.full((len(curves), max(width, lengths.max(initial=0))), np.nan)
    table[np.arange(table.shape[1]) < lengths[:, None]] = np.concatenate([np.empty(0), *curves])
    return table[:, :width].T


def is_enumerated(n: int, k: int) -> bool:
    return comb(n, k) <= SUBSETS


def _by_merit(scores: Sequence[float], merit: Sequence[float]) -> Floats:
    ranked = sorted(zip(merit, scores, strict=True), key=itemgetter(0), reverse=True)
    groups, start = [], 0
    for end in range(1, len(ranked) + 1):
        if end == len(ranked) or ranked[start][0] - ranked[end][0] > TIE:
            groups.append(ranked[start][1:] if end - start == 1 else tuple([score for _, score in ranked[start:end]]))
            start = end
    return _by_rank(tuple(groups))


@lru_cache(maxsize=4096)
def _by_rank(groups: tuple[tuple[float, ...], ...]) -> Floats:
    """From the scores of equals, best first. A group wins when the subset misses all above it, and not it too."""
    n = left = sum(map(len, groups))
    result = np.zeros(n)
    for group in groups:
        result += sum(group) / len(group) * (_within(n, left) - _within(n, left - len(group)))
        left -= len(group)
    return _frozen(result)


@lru_cache(maxsize=256)
def _subsets(n: int, k: int) -> NDArray[np.uint64]:
    if is_enumerated(n, k):
        chosen = np.array(list(combinations(range(n), k)))
    else:
        # Every window of a shuffled ring: each attempt is in equally many, so a blind pick scores exactly pass@1.
        rings = np.random.default_rng([n, k]).permuted(np.tile(np.arange(n), (ceil(SUBSETS / n), 1)), axis=1)
        chosen = rings[:, (np.arange(n)[:, None] + np.arange(k)) % n].reshape(-1, k)
    members = np.zeros((len(chosen), n), dtype=bool)
    np.put_along_axis(members, chosen, True, axis=1)
    return _as_bits(members)
