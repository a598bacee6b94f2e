"""A run's scores as one table for a paper or a spreadsheet. Each row rests on one set of tasks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias

from toolhall.host.report.groups import Grouped
from toolhall.host.report.render.blocks import Table, shown
from toolhall.host.report.schema import CellReport, Curves, Estimate, Report, Subject
from toolhall.host.util.printable import printable
from toolhall.host.util.spreadsheets import csv_line

Form: TypeAlias = Literal["markdown", "latex", "csv"]
Row: TypeAlias = dict[str, str | int | Estimate]

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}


def rows_of(report: Report) -> list[Row]:
    """A row for each cell's independent attempts, and one for each budget of its sweep."""
    rows = []
    for cell in report.cells:
        about = _about(cell, cell.suite)
        if cell.curves:
            rows.append(about | _scores(cell.curves, continuous=cell.continuous) | _standing(cell))
        for one in cell.budgets:
            score = one.paired_score or one.score
            swept: Row = {"budget": one.budget, "tasks": score.tasks, "errors": score.errors, "score": score}
            rows.append(about | swept | _standing(cell))
    return rows


def rows_by_column(grouped: Grouped) -> list[Row]:
    rows = []
    for one in grouped.groups:
        figures = _scores(one.curves, continuous=one.continuous) | {"comparable": "yes" if one.comparable else "no"}
        about = _about(one, one.suite)
        name = f"{grouped.column} (column)" if grouped.column in about | figures else grouped.column
        rows.append(about | {name: one.value or "(none)"} | figures)
    return rows


def _about(subject: Subject | CellReport, suite: str) -> Row:
    return {"model": subject.model, "suite": suite, **subject.condition}


def _standing(cell: CellReport) -> Row:
    return {"comparable": "yes" if cell.comparable else "no"} | ({"skipped": len(cell.skipped)} if cell.skipped else {})


def _scores(curves: Curves, *, continuous: bool) -> Row:
    k, first = str(curves.k), curves.oracle["1"]
    row: Row = {"tasks": first.tasks, "errors": first.errors, "mean" if continuous else "pass@1": first}
    if curves.k > 1:
        row[f"best-of-{k}" if continuous else f"pass@{k}"] = curves.oracle[k]
        row |= {f"{label}, k={k}": picks[k].score for label, picks in curves.selectors.items()}
    return row


def _head(rows: Sequence[Row]) -> list[str]:
    """Names come first, then counts, then scores."""
    kinds = {name: type(value) for row in rows for name, value in row.items()}
    return sorted(kinds, key=lambda name: 3 if name == "comparable" else {str: 0, int: 1}.get(kinds[name], 2))


def _text(value: str | int | Estimate) -> str:
    return shown(value) if isinstance(value, Estimate) else " ".join(printable(str(value)).split())


def as_table(title: str, rows: Sequence[Row]) -> Table:
    """For a terminal, without the columns of text that all rows share."""
    head = [name for name in _head(rows) if not all(row.get(name) == rows[0].get(name) for row in rows[1:] or [{}])]
    head += [name for name in _head(rows) if name not in head and not isinstance(rows[0][name], str)]
    head = [name for name in _head(rows) if name in head]
    return Table(title, head, [[_text(row.get(name, "")) for name in head] for row in rows])


def render(rows: Sequence[Row], form: Form) -> str:
    head = _head(rows)
    if form == "csv":
        return "".join(map(csv_line, _numbers(head, rows)))
    numeric = [not any(isinstance(row.get(name), str) for row in rows) for name in head]
    escape = as_markdown if form == "markdown" else _latex

    def written(value: str | int | Estimate) -> str:
        return _text(value).removesuffix("*") if isinstance(value, Estimate) else escape(_text(value))

    lines = [[*map(written, head)], *([written(row.get(name, "")) for name in head] for row in rows)]
    if form == "markdown":
        return markdown_table(lines, numeric)
    first, *body = (f"{' & '.join(line)} \\\\\n" for line in lines)
    columns = "".join("r" if right else "l" for right in numeric)
    return f"\\begin{{tabular}}{{{columns}}}\n\\hline\n{first}\\hline\n{''.join(body)}\\hline\n\\end{{tabular}}\n"


def _numbers(head: Sequence[str], rows: Sequence[Row]) -> Iterator[Iterable[object]]:
    """A score takes three columns, as fractions."""
    scores = {name for row in rows for name, value in row.items() if isinstance(value, Estimate)}
    yield [name + part for name in head for part in (("", " low", " high") if name in scores else ("",))]
    for row in rows:
        line: list[object] = []
        for name, value in ((name, row.get(name)) for name in head):
            line += (
                [value.value, value.low, value.high]
                if isinstance(value, Estimate)
                else [value] * (3 if name in scores else 1)
            )
        yield line


def markdown_table(lines: Sequence[Sequence[str]], numeric: Sequence[bool]) -> str:
    """The first line is the head, and every cell is Markdown already."""
    rule = ["---:" if right else "---" for right in numeric]
    return "".join(f"| {' | '.join(line)} |\n" for line in (lines[0], rule, *lines[1:]))


def as_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$!]", r"\\\g<0>", text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in text)
