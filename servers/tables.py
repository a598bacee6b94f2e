"""Everyday operations on CSV files."""

import json
import operator
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Annotated, Any, Literal

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ToolError
from toolhall.host.workspace import Workspace
from toolhall.servers._lib.columns import Column
from toolhall.servers._lib.csv_files import csv_text, read_csv, write_csv
from toolhall.servers._lib.tool_arguments import File, Line, Number, Part, pick
from toolhall.servers._lib.totals import total_row

server = Server("Profiling, filtering, joining, grouping and reshaping CSV tables.")

Table = Annotated[File, Field(examples=["sales.csv"])]
To = Annotated[File, Field(description="A CSV file to save the result in. If empty, the first 200 rows are shown.")]
Columns = Annotated[list[Line], Field(max_length=200)]
Summary = Literal["sum", "mean", "median", "min", "max", "count", "distinct"]
Frame = dict[str, Column]
Key = tuple[str, ...]
SHOWN = 200
CELLS = 5_000_000
TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
CALCULATIONS: dict[str, Callable[..., Any]] = {"sum": sum, "mean": statistics.mean, "median": statistics.median}


class Condition(Part):
    column: Line
    test: Literal["=", "!=", "<", "<=", ">", ">=", "contains", "empty", "not empty"]
    value: Line | int | Number = ""


@server.tool(read_only=True, heavy=True)
def profile(workspace: Workspace, path: Table) -> JsonObject:
    """Get to know a CSV file: its row count, and each column's type, empty cells, distinct values and range."""
    table, columns = read_csv(workspace, path), {}
    for name, column in table.items():
        facts: JsonObject = {
            "type": "number" if column.is_numbers else "text",
            "empty": column.filled().count(None),
            "distinct": int(_summariser(column, "distinct")(range(len(column.cells))) or 0),
        }
        try:
            ends = {end: _summariser(column, end)(range(len(column.cells))) or "" for end in ("min", "max")}
        except ToolError as error:
            ends = {"note": str(error)}
        columns[name] = facts | ends
    return {"rows": _length(table), "columns": columns}


@server.tool(name="filter", heavy=True)
def filter_rows(
    workspace: Workspace, path: Table, where: list[Condition], columns: Columns | None = None, to: To = ""
) -> str:
    """Keep the rows of a CSV file that meet every condition, and only the given `columns` if any."""
    table = read_csv(workspace, path)
    rows: Sequence[int] = range(_length(table))
    for condition in where:
        # Only the rows that are left are read, so that one condition can clear the way for the next.
        column = _take(pick(table, condition.column, "column"), rows)
        rows = list(compress(rows, _meeting(column, condition.test, str(condition.value).strip())))
    return _give(workspace, to, [_take(column, rows) for column in _known(table, columns or list(table))])


@server.tool(heavy=True)
def sort(workspace: Workspace, path: Table, by: Columns, descending: bool = False, to: To = "") -> str:
    """Sort the rows of a CSV file by columns: numbers by size, text ignoring case, and empty cells last."""
    table = read_csv(workspace, path)
    rows = list(range(_length(table)))
    for column in reversed(_known(table, by)):
        rows = _ordered(column.ranks(), rows, descending=descending)
    return _give(workspace, to, [_take(column, rows) for column in table.values()])


@server.tool(heavy=True)
def group(workspace: Workspace, path: Table, by: Columns, column: Line, summary: Summary = "sum", to: To = "") -> str:
    """Total, average or count a column of a CSV file for each group of rows. With no `by`, all rows are one group."""
    table = read_csv(workspace, path)
    keys, values = _known(table, by), pick(table, column, "column")
    if not keys and (label := total_row(table.values())):
        remedy = f"Filter it out first, with {label.name!r} != {label.cells[-1]!r}."
        raise ToolError(f"The last row is the total of the others, and would count as one of them. {remedy}")
    parts = list(_groups(keys).values()) if keys else [list(range(_length(table)))]
    results = Column(f"{summary}_{values.name}", list(map(_summariser(values, summary), parts)))
    return _give(workspace, to, [*(_take(key, [part[0] for part in parts]) for key in keys), results])


@server.tool(heavy=True)
def pivot(
    workspace: Workspace, path: Table, down: Line, across: Line, column: Line, summary: Summary = "sum", to: To = ""
) -> str:
    """Make a pivot table of a CSV file: a row for each value of `down`, and a column for each value of `across`."""
    side, top, values = _known(read_csv(workspace, path), [down, across, column])
    lines, headings, parts = _groups([side]), _groups([top]), _groups([side, top])
    _require_small(len(lines) * len(headings))
    summarise = _summariser(values, summary)
    results = [
        Column(
            top.cells[rows[0]] or "(empty)",
            [summarise(parts[line + heading]) if line + heading in parts else None for line in lines],
        )
        for heading, rows in headings.items()
    ]
    return _give(workspace, to, [_take(side, [rows[0] for rows in lines.values()]), *results])


@server.tool(heavy=True)
def unpivot(workspace: Workspace, path: Table, keep: Columns, to: To = "") -> str:
    """Turn a wide CSV table into a long one: every column but those to `keep` becomes rows of variable and value."""
    table = read_csv(workspace, path)
    kept = _known(table, keep)
    melted = [column for name, column in table.items() if name not in {column.name for column in kept}]
    _require_small(_length(table) * len(melted) * (len(kept) + 2))
    places = [(row, column) for row in range(_length(table)) for column in melted]
    variable = Column("variable", [column.name for _, column in places])
    value = Column("value", [column.cells[row] for row, column in places], any(column.unclear for column in melted))
    return _give(workspace, to, [*(_take(column, [row for row, _ in places]) for column in kept), variable, value])


@server.tool(heavy=True)
def join(
    workspace: Workspace,
    path: Table,
    other: Table,
    on: Annotated[Columns, Field(min_length=1)],
    keep: Literal["matched", "left", "all"] = "matched",
    to: To = "",
) -> str:
    """Join two CSV files on columns that both have, like VLOOKUP. `left` keeps the first file's unmatched rows too."""
    left, right = read_csv(workspace, path), read_csv(workspace, other)
    keys = {ours.name: (ours, theirs) for ours, theirs in zip(_known(left, on), _known(right, on), strict=True)}
    added = [column for name, column in right.items() if name not in {theirs.name for _, theirs in keys.values()}]
    sides = [_matching(ours, theirs) for ours, theirs in keys.values()]
    found = _places(zip(*(theirs for _, theirs in sides), strict=True))
    pairs: list[tuple[int | None, int | None]] = []
    for row, key in enumerate(zip(*(ours for ours, _ in sides), strict=True)):
        matches = [] if "" in key else found.get(key, [])
        pairs += [(row, match) for match in matches] or [(row, None)] * (keep != "matched")
        _require_small(len(pairs) * (len(left) + len(added)))
    if keep == "all":
        used = {match for _, match in pairs}
        pairs += [(None, row) for row in range(_length(right)) if row not in used]
    result = {name: _take(column, [row for row, _ in pairs]) for name, column in left.items()}
    for name, (ours, theirs) in keys.items():
        cells = [theirs.cells[match or 0] if row is None else ours.cells[row] for row, match in pairs]
        result[name] = replace(ours, cells=cells)
    taken = {name.lower() for name in left}
    renamed = [replace(column, name=column.name + "_other" * (column.name.lower() in taken)) for column in added]
    return _give(workspace, to, [*result.values(), *(_take(column, [row for _, row in pairs]) for column in renamed)])


@server.tool(heavy=True)
def deduplicate(workspace: Workspace, path: Table, by: Columns | None = None, to: To = "") -> str:
    """Drop the repeated rows of a CSV file, keeping the first. With `by`, only those columns are compared."""
    table = read_csv(workspace, path)
    rows = [part[0] for part in _groups(_known(table, by or list(table))).values()]
    return _give(workspace, to, [_take(column, rows) for column in table.values()])


@server.tool(heavy=True)
def concatenate(
    workspace: Workspace, paths: Annotated[list[File], Field(min_length=2, max_length=100)], to: To = ""
) -> str:
    """Stack CSV files into one table, matching their columns by name."""
    tables = [_by_lower_name(read_csv(workspace, path)) for path in paths]
    names = dict.fromkeys(name for table in tables for name in table)
    _require_small(len(names) * sum(map(_length, tables)))
    result = []
    for name in names:
        parts = [table[name] for table in tables if name in table]
        cells = [cell for table in tables for cell in _column(table, name).cells]
        result.append(Column(parts[0].name, cells, any(part.unclear for part in parts)))
    return _give(workspace, to, result)


@server.tool(read_only=True, heavy=True)
def compare(workspace: Workspace, path: Table, other: Table, key: Line) -> JsonObject:
    """Reconcile two CSV files by a key column: which rows the `other` adds or lacks, and which cells differ."""
    before, after = read_csv(workspace, path), read_csv(workspace, other)
    ours, theirs = pick(before, key, "column"), pick(after, key, "column")
    old, new = ({value: row for row, value in enumerate(side)} for side in _matching(ours, theirs))
    if len(old) < _length(before) or len(new) < _length(after):
        raise ToolError(f"The column {key!r} repeats a value. Deduplicate first, or choose another key.")
    before, after = _by_lower_name(before), _by_lower_name(after)
    columns = []
    for name in before | after:
        was, now = _column(before, name), _column(after, name)
        columns.append(((was if name in before else now).name, was, now, _matching(was, now)))
    changed = [
        {"key": ours.cells[row] or "", "column": name, "old": was.cells[row] or "", "new": now.cells[new[value]] or ""}
        for value, row in old.items()
        if value in new
        for name, was, now, (first, second) in columns
        if first[row] != second[new[value]]
    ]
    return {
        "added": [theirs.cells[row] or "" for value, row in new.items() if value not in old],
        "removed": [ours.cells[row] or "" for value, row in old.items() if value not in new],
        "changed": changed,
    }


@server.tool(read_only=True, heavy=True)
def render(workspace: Workspace, path: Table, form: Literal["markdown", "json"]) -> str:
    """Show a CSV file as a Markdown table, or as JSON with an object for each row."""
    table = read_csv(workspace, path)
    if form == "json":
        rows = zip(*map(_json_values, table.values()), strict=True)
        return json.dumps([dict(zip(table, row, strict=True)) for row in rows], ensure_ascii=False)
    lines = [list(table), ["---"] * len(table), *zip(*(column.cells for column in table.values()), strict=True)]
    return "\n".join(
        "| " + " | ".join(re.sub(r"([|\\<])", r"\\\1", cell or "").replace("\n", "<br>") for cell in line) + " |"
        for line in lines
    )


def _json_values(column: Column) -> Sequence[object]:
    """A column with a unit stays text, which keeps the unit."""
    if not column.is_numbers or any(found.unit for found in column.amounts.values()):
        return column.cells
    return [None if number is None else json.loads(str(number)) for number in column.numbers()]


def _length(table: Frame) -> int:
    return len(next(iter(table.values())).cells)


def _known(table: Frame, wanted: Sequence[str]) -> list[Column]:
    return [pick(table, name, "column") for name in wanted]


def _by_lower_name(table: Frame) -> Frame:
    return {name.lower(): column for name, column in table.items()}


def _column(table: Frame, name: str) -> Column:
    return table.get(name) or Column(name, [None] * _length(table))


def _take(column: Column, rows: Iterable[int | None]) -> Column:
    return replace(column, cells=[None if row is None else column.cells[row] for row in rows])


def _meeting(column: Column, test: str, value: str) -> list[bool]:
    if test == "contains":
        return [value.casefold() in (cell or "").casefold() for cell in column.cells]
    if test in ("=", "!="):
        return [same == (test == "=") for same in column.equal(value)]
    if test in TESTS:
        return column.compare(TESTS[test], value)
    return [(cell is None) == (test == "empty") for cell in column.filled()]


def _ordered(ranks: Sequence[Any], rows: Sequence[int], *, descending: bool) -> list[int]:
    """In either direction, words come after numbers, and cells with no value last."""
    ranked = sorted((row for row in rows if ranks[row]), key=ranks.__getitem__, reverse=descending)
    return sorted(ranked, key=lambda row: ranks[row][0]) + [row for row in rows if not ranks[row]]


def _matching(ours: Column, theirs: Column) -> tuple[list[str], list[str]]:
    """Two files' cells match by value if both hold numbers of one unit, or dates; and otherwise by their text."""
    both = Column(ours.name, [*ours.cells, *theirs.cells], ours.unclear or theirs.unclear)
    keys = both.keys()
    return keys[: len(ours.cells)], keys[len(ours.cells) :]


def _places(keys: Iterable[Key]) -> dict[Key, list[int]]:
    places = defaultdict(list)
    for row, key in enumerate(keys):
        places[key].append(row)
    return places


def _groups(columns: Sequence[Column]) -> dict[Key, list[int]]:
    return _places(zip(*(column.keys() for column in columns), strict=True))


def _summariser(column: Column, summary: str) -> Callable[[Sequence[int]], str | None]:
    """A function that sums up some rows of the column, passing over cells with no value."""
    if summary in ("count", "distinct"):
        cells, keys, gather = column.filled(), column.keys(), list if summary == "count" else set
        return lambda rows: str(len(gather(keys[row] for row in rows if cells[row])))
    if summary in ("min", "max"):
        ranks: list[Any] = column.ranks()

        def extreme(rows: Sequence[int]) -> str | None:
            valued = [row for row in rows if ranks[row]]
            among = [row for row in valued if not ranks[row][0]] or valued
            return column.cells[(min if summary == "min" else max)(among, key=ranks.__getitem__)] if among else None

        return extreme
    numbers = column.numbers()

    def calculate(rows: Sequence[int]) -> str | None:
        values = [number for row in rows if (number := numbers[row]) is not None]
        return f"{CALCULATIONS[summary](values):f}" if values else None

    return calculate


def _require_small(cells: int) -> None:
    if cells > CELLS:
        raise ToolError(f"The result would have more than {CELLS:,} cells. Filter or deduplicate first.")


def _give(workspace: Workspace, to: str, columns: Sequence[Column]) -> str:
    names, length = [column.name for column in columns], len(columns[0].cells)
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ToolError(f"The result would have two columns called {twice[0]!r}. Rename that column in the file.")
    _require_small(len(names) * length)
    lines = [names, *zip(*(column.cells for column in columns), strict=True)]
    if to:
        # Between commas, a number that was unclear would be read as having a decimal point.
        return write_csv(workspace, to, lines, ";" if any(column.doubtful for column in columns) else ",")
    return csv_text(lines[: SHOWN + 1]) + f"[{length - SHOWN:,} more rows. Save them with `to`.]" * (length > SHOWN)
