"""How a CSV file's column is stored, so that SQL compares and adds what its cells mean."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from toolhall.servers._lib.amounts import clash, is_missing
from toolhall.servers._lib.columns import Column

_ISO = re.compile(r"(\d{4}-\d\d-\d\d[T ]?)?(\d\d:\d\d[-+:.\dZ]*)?")


class Stored(NamedTuple):
    kind: str
    values: Sequence[object]
    note: str = ""
    """What differs from the file, or what a query must allow for."""


def stored(column: Column) -> Stored:
    column.require_clear()
    if dates := column.clear_dates:
        # SQLite's date functions read ISO 8601 alone, and only that sorts rightly as text.
        changed = {text: read for text, read in dates.items() if not _ISO.fullmatch(text)}
        values: list[object] = [changed.get(cell or "", cell) for cell in column.filled()]
        note = "".join(f"{text!r} is stored as {changed[text]}, and the rest likewise. " for text in list(changed)[:1])
        return Stored("TEXT", values, (note + _nulls(column)).strip())
    if column.dates:
        return Stored("TEXT", column.cells, "these dates stay text and do not sort: day and month may be either way.")
    if column.has_codes or not column.mostly_numbers:
        return Stored("TEXT", column.cells)
    if problem := clash(column.amounts.values()):
        return Stored("TEXT", column.cells, f"it {problem}, so it stays text. Convert it before you compare or add.")
    numbers = {
        text: int(found.value) if found.value.as_tuple().exponent == 0 else float(found.value)
        for text, found in column.amounts.items()
    }
    values = [None if not cell or is_missing(cell) else numbers.get(cell, cell) for cell in column.cells]
    notes = [f"{text!r} is stored as {numbers[text]}." for text, found in column.amounts.items() if found.unit][:1]
    notes += [_nulls(column)]
    if column.stray:
        notes += [f"{column.stray[:60]!r} is no number. To compare or add, leave out rows whose typeof() is 'text'."]
    whole = all(isinstance(number, int) for number in numbers.values())
    # REAL would round a long whole number, such as an id.
    rounded = not whole and any(float(number) != number for number in numbers.values())
    kind = "NUMERIC" if column.stray or rounded else "INTEGER" if whole else "REAL"
    return Stored(kind, values, " ".join(filter(None, notes)))


def _nulls(column: Column) -> str:
    found = sorted({cell for cell in column.cells if cell and is_missing(cell)})
    return f"NULL stands for {', '.join(map(repr, found))}." if found else ""
