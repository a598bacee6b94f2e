"""What attempts and selections used: tokens and cost, each NaN where it is not known."""

from collections.abc import Mapping, Sequence
from math import nan

import numpy as np

from toolhall.host.records.attempts import Attempt
from toolhall.host.records.models import Price
from toolhall.host.report.stats.rows import Row
from toolhall.host.study.bills import Bill, cost_of

Prices = Mapping[str, Price | None]


def mean_bill(row: Row, attempts: Sequence[Attempt], prices: Prices) -> Bill:
    """Of one of these attempts, with each model at its own price."""
    tokens, cost, agent = 0, 0.0, row.cell.model
    for one in attempts:
        if not one.is_measured:
            return np.full(2, nan)
        for title, usage in one.usage_by_model(agent).items():
            tokens += usage.tokens
            cost += cost_of(usage, prices.get(title))
    return np.array([tokens / len(attempts), cost / len(attempts)]) if attempts else np.full(2, nan)


def parts_of(row: Row, label: str) -> list[str]:
    """A selector, and those that its selection was built on."""
    if not (built_on := row.selections[label].built_on if label in row.selections else ()):
        return [label]
    return [label, *(name for name, one in row.selections.items() if one.selector in built_on)]


def judge_bill(row: Row, label: str, prices: Prices) -> Bill:
    """What one selection used, with the selections that it was built on."""
    tokens, cost = 0, 0.0
    for part in parts_of(row, label):
        if (usage := row.selections[part].usage).requests > 0 == usage.tokens:
            return np.full(2, nan)
        tokens += usage.tokens
        cost += cost_of(usage, prices.get(row.cell.selectors[part].judge or ""))
    return np.array([tokens, cost])
