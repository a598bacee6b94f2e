"""Comparing, matching, counting and reshaping text."""

import difflib
import re
import textwrap
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import Annotated

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.pool.workers_limits import cpu_limit
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ToolError
from toolhall.host.workspace import Workspace
from toolhall.host.workspace import files as disk
from toolhall.servers._lib.amounts import amount, clash
from toolhall.servers._lib.columns import alphabetical
from toolhall.servers._lib.patterns import expression
from toolhall.servers._lib.tool_arguments import File, Line, Text
from toolhall.servers._lib.tool_errors import parsing

server = Server("Comparing, matching, counting and tidying text.")

Pattern = Annotated[Line, Field(examples=[r"(\d+) (\w+)"])]
# As word processors count: what lies between spaces or dashes, and each character of Chinese or Japanese.
WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u2014\u3001\u3002\uff0c\u3040-\u30ff\u3400-\u9fff]+")
SLOW = "Simplify the pattern, avoiding nested repeats such as (a+)+."
patterned = parsing("The pattern or its replacement is not valid", "Put a backslash before ( [ * + ? to match them.")


@server.tool(read_only=True, heavy=True)
def diff(workspace: Workspace, path: File, other: File, context: Annotated[int, Field(ge=0, le=100)] = 3) -> str:
    """Show how two text files differ, line by line, as a unified diff."""
    old, new = (_lines(disk.read_text(workspace, name)) for name in (path, other))
    with cpu_limit(10, "Compare smaller files."):
        if changes := "\n".join(difflib.unified_diff(old, new, path, other, n=context, lineterm="")):
            return changes
    is_same = disk.read_bytes(workspace, path) == disk.read_bytes(workspace, other)
    return "No line differs." + " The files differ in their line endings or their encoding." * (not is_same)


@server.tool(heavy=True)
@patterned
def find_matches(text: Text, pattern: Pattern) -> list[JsonObject]:
    """Extract every match of a regular expression from a text, with its place and groups. (?i) ignores case."""
    with cpu_limit(3, SLOW):
        return [
            {"match": match[0], "at": match.start(), "groups": match.groups()}
            for match in _wanted(pattern, text).finditer(text)
        ]


@server.tool(heavy=True)
@patterned
def substitute(text: Text, pattern: Pattern, replacement: Line) -> str:
    r"""Replace every match of a regular expression in a text. \1 in the replacement is the first group."""
    with cpu_limit(3, SLOW):
        wanted = _wanted(pattern, text)
    names = {*map(str, range(1, wanted.groups + 1)), *wanted.groupindex}
    for mark in re.finditer(r"\$(?:(\d)|[{<](\w+)[}>])", replacement):
        if (name := mark[1] or mark[2]) in names:
            raise ToolError(
                rf"{mark[0]} is not a group here. Write \g<{name}> for the group, or \044 for a dollar sign."
            )
    with cpu_limit(3, SLOW):
        return wanted.sub(replacement, text)


@server.tool(heavy=True)
def fuzzy_match(
    query: Line,
    choices: Annotated[list[Line], Field(max_length=50_000)],
    count: Annotated[int, Field(ge=1, le=100)] = 3,
) -> dict[str, float]:
    """Find the choices most like a misspelt or reordered name, with a likeness from 0 to 100."""
    from rapidfuzz import fuzz, process, utils

    # Signs do not count, so C++ is as like C# as itself. Of equals the first is given.
    choices = sorted(choices, key=lambda choice: choice.casefold() != query.casefold())
    found = process.extract(query, choices, scorer=fuzz.token_sort_ratio, processor=utils.default_process, limit=count)
    return {choice: round(score, 1) for choice, score, _ in found}


@server.tool(heavy=True)
def edit_distance(
    first: Annotated[str, Field(max_length=20_000)], second: Annotated[str, Field(max_length=20_000)]
) -> int:
    """Count the fewest insertions, deletions and changes of a character that turn one text into another."""
    from rapidfuzz.distance import Levenshtein

    return int(Levenshtein.distance(first, second))


@server.tool
def count(text: Text, commonest: Annotated[int, Field(ge=0, le=1000)] = 5) -> JsonObject:
    """Count a text's words, characters and lines, and list its commonest words. Use it to keep to a length."""
    words = [word for word in map(_bare, WORD.findall(text.lower())) if word]
    return {
        "words": len(words),
        "characters": len(text),
        "lines": len(text.splitlines()),
        "commonest": dict(Counter(words).most_common(commonest)),
    }


@server.tool(heavy=True)
def wrap(text: Text, width: Annotated[int, Field(ge=10, le=1000)] = 80) -> str:
    """Break a text's paragraphs into lines of at most `width` characters. Long words and addresses stay whole."""
    paragraphs = (" ".join(part.split()) for part in re.split(r"\n[ \t\r]*\n", text) if part.strip())
    return "\n\n".join(
        textwrap.fill(part, width, break_long_words=False, break_on_hyphens=False) for part in paragraphs
    )


@server.tool
def sort_lines(text: Text, unique: bool = False, descending: bool = False) -> str:
    """Sort a text's lines in natural order, so that item2 comes before item10. `unique` drops repeats."""
    lines = list(dict.fromkeys(text.splitlines())) if unique else text.splitlines()

    numbers = _leading_numbers(lines)

    def natural(line: str) -> list[object]:
        parts = enumerate(re.split(r"(\d+)", alphabetical(line)))
        return [numbers.get(line, Decimal("-inf")), *(Decimal(part) if place % 2 else part for place, part in parts)]

    return "\n".join(sorted(lines, key=natural, reverse=descending))


@server.tool
def inspect_characters(text: Line) -> list[str]:
    """Name each character of a text with its Unicode code point, to expose invisible or look-alike ones."""
    return [f"U+{ord(letter):04X} {unicodedata.name(letter, '(control or unnamed)')}" for letter in text]


@server.tool(heavy=True)
def markdown_to_html(text: Text) -> str:
    """Render Markdown, with tables, as HTML. Any HTML in the text is escaped."""
    from markdown_it import MarkdownIt

    return str(MarkdownIt("js-default").render(text))


def _lines(text: str) -> list[str]:
    """As diff counts them: `splitlines` would also end one at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []


def _bare(word: str) -> str:
    """Without the punctuation around it. Marks, such as the vowels of Hindi, belong to the word."""
    kept = [place for place, letter in enumerate(word) if unicodedata.category(letter)[0] in "LNM"]
    return word[kept[0] : kept[-1] + 1] if kept else ""


def _leading_numbers(lines: list[str]) -> dict[str, Decimal]:
    """The number that each line begins with, if all do. Digit by digit, -5 would follow -1, and 1.25 follow 1.5."""
    starts = {line: line.split()[0] for line in lines if line.strip()}
    found = {line: number for line, start in starts.items() if (number := amount(start))}
    # 3.9 beside 3.10 is a version or a section: nobody writes numbers so.
    endings = {parts[1] for start in starts.values() if (parts := re.fullmatch(r"\d+\.([1-9]\d?)", start))}
    versions = "10" in endings and any(len(ending) == 1 for ending in endings)
    if len(found) < len(starts) or versions or clash(found.values()):
        return {}
    return {line: number.value for line, number in found.items()}


def _wanted(pattern: str, text: str) -> re.Pattern[str]:
    wanted = expression(pattern)
    if re.fullmatch(r"/.+/[gimsu]+|/.*[\\[^$].*/", pattern) and not wanted.search(text):
        remedy = "If the slashes only enclose the pattern, leave them out, and begin it with (?i) to ignore case."
        raise ToolError(f"Nothing matches. {remedy}")
    return wanted
