"""A comparison as Markdown for a pull request, with the verdict of its gate first."""

from collections.abc import Iterator

from toolhall.host.report.compare import Comparison, Gate
from toolhall.host.report.render import comparison
from toolhall.host.report.render.blocks import Table, shown
from toolhall.host.report.render.paper import as_markdown, markdown_table
from toolhall.host.util.printable import printable


def render(result: Comparison, gate: Gate) -> str:
    return "\n\n".join(_paragraphs(result, gate)) + "\n"


def _paragraphs(result: Comparison, gate: Gate) -> Iterator[str]:
    yield f"## The gate {'passes' if gate.passed else 'fails'}"
    for drop in gate.drops:
        change = f"{drop.figure} of {drop.model} on {drop.suite} changed by {shown(drop.difference)} points"
        yield _text(f"{change}, which is surely a drop of more than {gate.max_drop:g}.")
    yield from map(_text, result.unfinished)
    if gate.passed:
        yield f"No figure has surely dropped by more than {gate.max_drop:g} points."
    if gate.passed and gate.undecided:
        yield "These tasks cannot rule out such a drop either. More tasks would narrow the intervals."
    for section in comparison.sections(result.model_copy(update={"unfinished": []})):
        yield f"### {_text(section.title)}"
        for block in section.blocks:
            yield _table(block) if isinstance(block, Table) else _text(block.text)


def _table(table: Table) -> str:
    lines = [[*map(_text, line)] for line in (table.head, *table.rows)]
    numeric = [False, *[table.numeric] * (len(table.head) - 1)]
    return f"**{_text(table.title)}**\n\n{markdown_table(lines, numeric).rstrip()}"


def _text(text: str) -> str:
    return as_markdown(printable(" ".join(text.split())))
