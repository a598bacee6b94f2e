"""The line of totals that a report has below its rows."""

import re
from collections.abc import Collection

from toolhall.servers._lib.columns import Column

_LABEL = re.compile(r"(?:grand |overall )?(?:totals?|sum)\b.{0,20}", re.IGNORECASE)


def total_row(columns: Collection[Column]) -> Column | None:
    """The column whose last cell calls that row a total, if a number in the row is indeed the sum of those above."""
    labelled = (one for one in columns if len(one.cells) > 2 and _LABEL.fullmatch(one.cells[-1] or ""))
    return label if (label := next(labelled, None)) and any(map(_adds_up, columns)) else None


def _adds_up(column: Column) -> bool:
    """To a hundredth, since the rows may be rounded."""
    *above, last = (column.amounts.get(cell or "") for cell in column.cells)
    if not (last and last.value):
        return False
    return 100 * abs(sum(one.value for one in above if one) - last.value) <= abs(last.value)
