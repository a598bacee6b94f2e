"""Which of a file's columns give which part of its tasks: by the study's options, or by their names and values."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from string import ascii_lowercase
from typing import TYPE_CHECKING

from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import InputError
from toolhall.host.util.inputs import suggest
from toolhall.tasks.file import names
from toolhall.tasks.file.names import plain
from toolhall.tasks.file.options import FileOptions
from toolhall.tasks.file.rows import Row, Sheet, is_empty, listed, parts_of, refuse_slips, variable

if TYPE_CHECKING:
    from toolhall.tasks.file.templates import Template


class Layout:
    """toolhall's own names count row by row. Any other must be the same for the whole file."""

    def __init__(self, sheet: Sheet, options: FileOptions, templates: "dict[str, Template]", place: str) -> None:
        self._sheet, self._place, self.templates = sheet, place, templates
        rows = [sheet.header, *sheet.rows] if sheet.header else sheet.rows
        self._shapes = {tuple(row.given): row for row in reversed(rows)}
        self.headings = list(dict.fromkeys(heading for shape in reversed(self._shapes) for heading in shape))
        for template in templates.values():
            template.check(self.headings)
        self.ignored = set(self._find(options.ignore, "ignore"))
        filled = {heading for row in sheet.rows for heading, value in row.given.items() if value is not None}
        self._named = {plain(one): one for one in reversed(self.headings) if one in filled and one not in self.ignored}
        self.templated = {self._named[n] for one in templates.values() for n in one.names if n in self._named}

        self._parts = {
            shape: parts_of([one for one in shape if one not in self.ignored], row.place, templates)
            for shape, row in self._shapes.items()
        }
        own = {part for parts in self._parts.values() for part, heading in parts.items() if heading in filled}
        own |= templates.keys()
        self.tests = self._tests() if not own & {"answer", "stages"} else {}
        self.choices = self._find(options.choices, "choices") if options.choices is not None else self._choices()
        self.distractors = self._matching(names.DISTRACTOR) if options.choices is None and not self.choices else []
        self.images = self._matching(names.IMAGE) if options.images is None else self._find(options.images, "images")
        self.prompt = None if "prompt" in own else self._prompt(has_stages="stages" in own)
        self.answer = None if self.tests or own & {"answer", "stages"} else self._answer()
        # A column that is called `prompt` is the whole prompt.
        whole = "prompt" in self._named or "prompt" in templates
        self.passages = [] if whole else [one for one in self._any(names.PASSAGES) if one != self.prompt]
        self._refuse_slips()

    def read(self, row: Row) -> Row:
        """The row with its cells under the names of their parts."""
        parts = self.parts(row)
        cells: JsonObject = {part: row.given.get(heading) for part, heading in parts.items()}
        cells |= {part: template.fill(row, self.headings) for part, template in self.templates.items()}
        return replace(row, cells={part: value for part, value in cells.items() if not is_empty(value)})

    def parts(self, row: Row) -> dict[str, str]:
        found = {part: heading for part in ("prompt", "answer") if (heading := getattr(self, part))}
        return self._parts[tuple(row.given)] | found

    def _any(self, known: Iterable[str]) -> list[str]:
        return [self._named[name] for name in known if name in self._named]

    def _matching(self, pattern: re.Pattern[str]) -> list[str]:
        return [one for one in self.headings if self._named.get(plain(one)) == one and pattern.fullmatch(plain(one))]

    def _find(self, wanted: Sequence[str], key: str) -> list[str]:
        """The headings that an option names. `column.key` is a part of a column that holds objects."""
        known = {plain(heading): heading for heading in self.headings}
        for name in wanted:
            if plain(name) not in known and plain(name.partition(".")[0]) not in known:
                remedy = f"{suggest(name, self.headings, 'Name one of them.')} {listed(self.headings)}"
                raise InputError(f"{self._place}, options.{key}", f"there is no column {name!r}", remedy)
        parts = ((name, *name.partition(".")) for name in wanted)
        return [known.get(plain(name)) or known[plain(first)] + dot + rest for name, first, dot, rest in parts]

    def _tests(self) -> dict[str, str]:
        found = {name: self._named[name] for name in names.TESTS if name in self._named}
        return found if "test_list" in found or {"test", "entry_point"} <= found.keys() else {}

    def _choices(self) -> list[str]:
        """One column that holds the options, or a run of columns such as A to D, or option1 and option2."""
        if found := self._any(names.CHOICES):
            return found[:1]
        runs: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for name, heading in self._named.items():
            if one := names.ONE_CHOICE.fullmatch(name):
                runs[one["stem"]][one["mark"]] = heading
        for stem, run in runs.items():
            marks = "".join(sorted(run))
            # Bare letters are also the names of a question's numbers.
            long_enough = len(marks) > (1 if stem else 2)
            if long_enough and any(order.startswith(marks) for order in (ascii_lowercase, "0123456789", "123456789")):
                return [run[mark] for mark in marks]
        return []

    def _prompt(self, *, has_stages: bool) -> str | None:
        stems = (*(names.STEMS if self.choices else ()), *(("text",) if self.tests else ()))
        if found := self._any((*names.PROMPTS, *stems)):
            return found[0]
        if has_stages or any("prompt" in parts for parts in self._parts.values()):
            return None
        if empty := [one for one in self.headings if plain(one) in names.PROMPTS and one not in self.ignored]:
            return empty[0]
        first = self._sheet.header or self._sheet.rows[0]
        refuse_slips(first.given, set(names.OWN) - {"prompt"}, first.place)
        raise InputError(first.place, "no column gives the prompt", self.remedy("prompt"))

    def _answer(self) -> str | None:
        found = self._any(names.ANSWERS)
        for other in found[1:]:
            for row in self._sheet.rows:
                if row.given.get(other) != row.given.get(found[0]):
                    problem = f"both {found[0]!r} and {other!r} may give the answer"
                    raise InputError(row.place, problem, self.remedy("answer", found[0]))
        return next(iter(found or self._any(names.LABELS)), None)

    def remedy(self, part: str, heading: str | None = None) -> str:
        """How to name the column of the prompt or of the answer. The example is the longest text, or the last."""
        given = self._sheet.rows[0].given if self._sheet.rows else dict.fromkeys(self.headings, "")
        taken = {one for parts in self._parts.values() for one in parts.values()}
        free = [one for one in given if one not in taken and given[one] is not None] or ["COLUMN"]
        heading = heading or (max(free, key=lambda one: len(str(given.get(one)))) if part == "prompt" else free[-1])
        return f'{listed(self.headings)} Name the {part} with options = {{ {part} = "{variable(heading)}" }}.'

    def _refuse_slips(self) -> None:
        spared = {*self.ignored, *self.templated, *self.choices, *self.images}
        for shape, row in self._shapes.items():
            present = {*self.parts(row), *self.templates, *(["answer"] if self.tests else [])}
            refuse_slips([one for one in shape if one not in spared], present, row.place)


def value_at(row: Row, column: str) -> object:
    """A cell, or the part of it that `column.key` names."""
    if column in row.given:
        return row.given[column]
    first, *keys = column.split(".")
    value = row.given.get(first)
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
