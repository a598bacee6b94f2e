"""A forecast of pass@k beyond the K that was measured, from a beta-binomial over tasks (arXiv 2510.05197).

Tasks that were solved stay solved. The fit only says how many of the others a further attempt would solve.
"""

from collections.abc import Sequence

import numpy as np

from toolhall.host.report.schema import Estimate
from toolhall.host.report.stats.estimators import Floats
from toolhall.host.report.stats.rows import Row, usual_k

REACH = 4
"""The forecast goes up to so many times K."""
DRAWS = 400
# The beta distributions that are tried: by their mean, and by how alike the tasks are.
_ODDS, _SIZES = (grid.ravel() for grid in np.meshgrid(np.exp(np.linspace(-7, 7, 71)), np.geomspace(0.02, 200, 41)))
_A, _B = _SIZES * _ODDS / (1 + _ODDS), _SIZES / (1 + _ODDS)


def forecast(rows: Sequence[Row]) -> dict[str, Estimate]:
    """By k, on the tasks that have exactly K attempts. An error counts as a failure, as it does in pass@k."""
    if (k := usual_k(rows)) < 2:
        return {}
    return extend([row.scores.count(1) for row in rows if len(row.independent) == k], k)


def extend(passes: Sequence[int], k: int) -> dict[str, Estimate]:
    """From each task's passes in k attempts."""
    counts = np.bincount(passes, minlength=k + 1)
    likelihoods = _log_rising(_A, k) + _log_rising(_B, k)[::-1] - _log_rising(_A + _B, k)[-1]
    # A Bayesian bootstrap with one further task of any kind, so that a count which no task had is not ruled out.
    shares = np.vstack([counts / len(passes), np.random.default_rng(0).dirichlet(counts + 1 / (k + 1), DRAWS)])
    best = (shares @ likelihoods).argmax(axis=1)
    a, b, further = _A[best], _B[best], np.arange(k + 1, REACH * k + 1)
    still_unsolved = _log_rising(b + k, len(further)) - _log_rising(a + b + k, len(further))
    scores = 1 - shares[:, 0] * np.exp(still_unsolved[1:])
    lows, highs = np.quantile(scores[:, 1:], [0.025, 0.975], axis=1)
    return {
        str(at): Estimate(value=value, low=min(low, value), high=max(high, value), method="forecast")
        for at, value, low, high in zip(further, scores[:, 0].round(9), lows.round(9), highs.round(9), strict=True)
    }


def _log_rising(starts: Floats, most: int) -> Floats:
    """Row n is the logarithm of x (x + 1) ... (x + n - 1), for each x and for n from 0 to `most`."""
    return np.vstack([np.zeros_like(starts), np.log(starts + np.arange(most)[:, None]).cumsum(axis=0)])
