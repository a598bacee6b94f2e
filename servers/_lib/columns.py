"""A table's column: cells that stay as they were written, read as numbers or dates when a tool needs that."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NoReturn, TypeVar

from toolhall.host.records.errors import ToolError
from toolhall.servers._lib import cell_dates
from toolhall.servers._lib.amounts import Amount, amount, clash, is_missing

T = TypeVar("T")
# A full stop is a decimal point only where the digits around it have no other.
_NUMBER = re.compile(r"((?:^-)?(?<![\d.])\d++(?:,\d{3}(?!\d))*+(?:\.\d++(?!\.\d))?|\d+)")


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str | None]
    unclear: bool = False
    """Whether the file leaves open which decimal mark its numbers have."""

    @cached_property
    def texts(self) -> list[str]:
        """The distinct cells, apart from those that stand for no value."""
        return [text for text in dict.fromkeys(self.cells) if text and not is_missing(text)]

    @cached_property
    def amounts(self) -> dict[str, Amount]:
        return {text: found for text in self.texts if (found := amount(text))}

    @cached_property
    def has_codes(self) -> bool:
        return any(found.code for found in self.amounts.values())

    @cached_property
    def stray(self) -> str | None:
        """The first cell that is no number."""
        return next((text for text in self.texts if text not in self.amounts), None)

    @cached_property
    def is_numbers(self) -> bool:
        return bool(self.amounts) and not (self.stray or self.unclear or self.has_codes or clash(self.amounts.values()))

    @cached_property
    def mostly_numbers(self) -> bool:
        # Beside 14A, 12B is a seat.
        if self.stray and all(found.scaled for found in self.amounts.values()):
            return False
        return bool(self.amounts) and 2 * sum(cell in self.amounts for cell in self.cells) >= sum(
            not is_missing(cell) for cell in self.cells if cell
        )

    @cached_property
    def dates(self) -> dict[bool, dict[str, str]]:
        return cell_dates.readings(self.texts)

    @cached_property
    def clear_dates(self) -> dict[str, str]:
        """Each cell in ISO 8601, if there is one way to read them."""
        first, *others = self.dates.values() or [{}]
        return first if all(other == first for other in others) else {}

    def filled(self) -> list[str | None]:
        """The cells, with None also for an N/A among numbers or dates."""
        known = set(self.texts)
        return [cell if cell in known else None for cell in self.cells] if self._has_values else list(self.cells)

    @property
    def _has_values(self) -> bool:
        return bool((self.amounts and not self.stray) or self.dates)

    def numbers(self) -> list[Decimal | None]:
        self.require_clear()
        if self.stray:
            remedy = "Filter such rows out first, or correct them: a number looks like 1200.5."
            raise ToolError(f"The column {self.name!r} is not all numbers: it has {self.stray[:60]!r}. {remedy}")
        self._require_one_unit()
        return [self.amounts[cell].value if cell in self.amounts else None for cell in self.cells]

    @cached_property
    def doubtful(self) -> str | None:
        """A cell such as 1.200, if the file does not tell which of its two values it has."""
        both = ((text, amount(text), amount(text, ",")) for text in (self.texts if self.unclear else ()))
        return next((text for text, point, comma in both if point and comma and point != comma), None)

    def require_clear(self) -> None:
        if text := self.doubtful:
            point, comma = (found.value for mark in ".," if (found := amount(text, mark)))
            doubt = f"In the column {self.name!r}, {text!r} may mean {point} or {comma}."
            raise ToolError(f"{doubt} Write one such number so that it is clear, as in 1200.00 or 1,20.")
        if self.unclear and self.stray:
            doubt = f"In the column {self.name!r}, the comma of {self.stray!r} may or may not be a decimal mark."
            raise ToolError(f"{doubt} Write numbers as 1.5, and lists as 1, 5.")

    def _require_one_unit(self) -> None:
        if problem := clash(self.amounts.values()):
            raise ToolError(f"The column {self.name!r} {problem}. Write its numbers in full and in one unit first.")

    def keys(self) -> list[str]:
        """For matching: among numbers 1.50 is 1.5, and among dates 15 Jan 2024 is 2024-01-15."""
        plain = self.clear_dates
        if self.is_numbers:
            plain = {text: f"{(found.value + 0).normalize():f}" for text, found in self.amounts.items()}
        return [plain.get(cell or "", cell or "") for cell in self.cells]

    def ranks(self) -> list[tuple[bool, Any] | None]:
        """For ordering: whether each cell is a word among numbers, and its place. It is None if it has no value."""
        places: dict[str, tuple[bool, Any]]
        if self.dates:
            order = self._agreed(lambda read, _: sorted(read, key=read.__getitem__))
            read = next(iter(self.dates.values()))
            places = {text: (False, read[text]) for text in order}
        elif self.mostly_numbers or self.unclear:
            self.require_clear()
            self._require_one_unit()
            places = {text: (True, _natural(text)) for text in self.texts}
            places |= {text: (False, found.value) for text, found in self.amounts.items()}
        else:
            if 2 * sum(bool(cell_dates.readings([text])) for text in self.texts[:100]) > len(self.texts[:100]):
                self._require_iso()
            places = {text: (True, _natural(text)) for text in set(self.cells) if text}
            if not clash(self.amounts.values()):
                places |= {text: (False, found.value) for text, found in self.amounts.items()}
        return [places.get(cell or "") for cell in self.cells]

    def equal(self, text: str) -> list[bool]:
        # A cell's own spelling means that cell, whichever of day and month comes first.
        if self.dates and cell_dates.readings([text]) and (self.clear_dates or text not in self.texts):
            return self.compare(lambda cell, value: cell == value, text)
        if text.lower() in ("true", "false"):
            return [(cell or "").lower() == text.lower() for cell in self.cells]
        wanted = amount(text)
        if not wanted or wanted.code or self.has_codes or not self.mostly_numbers:
            return [(cell or "") == text for cell in self.cells]
        if text not in self.texts:
            self.require_clear()
        same = {cell for cell, found in self.amounts.items() if found.value == wanted.value and _fits(wanted, found)}
        return [cell in same for cell in self.cells]

    def compare(self, test: Callable[[Any, Any], bool], text: str) -> list[bool]:
        """Which cells pass a test against a value, as dates, numbers or words. One with no value never does."""
        if self.dates:
            return self._agreed(lambda read, day_first: self._compare_dates(test, text, read, day_first))
        if wanted := amount(text):
            numbers = self.numbers()
            if wanted.scaled or not all(_fits(wanted, found) for found in self.amounts.values()):
                raise ToolError(f"{text!r} is not in the unit of the column {self.name!r}. Give a plain number.")
            return [number is not None and test(number, wanted.value) for number in numbers]
        if self.mostly_numbers:
            raise ToolError(f"The column {self.name!r} holds numbers. Compare it with one, written as 1200.5.")
        if self.texts and cell_dates.readings([text]):
            self._refuse_as_dates()
        place = _natural(text)
        return [cell is not None and test(_natural(cell), place) for cell in self.cells]

    def _require_iso(self) -> None:
        """Only dates that are written so keep their order as text."""
        if any(
            cell_dates.readings([text]) and not re.match(r"\d{4}-\d\d|\d\d:\d\d[\d:]*\Z", text) for text in self.texts
        ):
            self._refuse_as_dates()

    def _refuse_as_dates(self) -> NoReturn:
        odd = next((f": it has {text[:60]!r}" for text in self.texts if not cell_dates.readings([text])), "")
        remedy = "Filter such rows out first, or write them as 2024-03-04."
        raise ToolError(f"The column {self.name!r} is not all dates of one form{odd}. {remedy}")

    def _compare_dates(
        self, test: Callable[[Any, Any], bool], text: str, read: dict[str, str], day_first: bool
    ) -> list[bool]:
        value = text if re.fullmatch(r"\d{4}(-\d\d)?", text) else cell_dates.moment(text, day_first=day_first)
        if value is None or any((":" in known[:3]) != (":" in value[:3]) for known in read.values()):
            example = next(iter(read.values()))[:19]
            raise ToolError(f"The column {self.name!r} holds dates or times. Compare it with one, as in {example}.")
        if len(value) > 19 and any(len(known) > 19 and known[-6:] != value[-6:] for known in read.values()):
            example = next(iter(read.values()))
            raise ToolError(f"Give the time in the zone of the column {self.name!r}, as in {example}.")
        # A day stands for all its hours, and a month for all its days.
        return [cell in read and test(read[cell][: len(value)], value[: len(read[cell])]) for cell in self.cells]

    def _agreed(self, result: Callable[[dict[str, str], bool], T]) -> T:
        """A result that is the same whether the day or the month comes first, if the cells leave that open."""
        first, *others = (result(read, day_first) for day_first, read in self.dates.items())
        if any(other != first for other in others):
            doubt = f"It is unclear whether the day or the month comes first, for the column {self.name!r}."
            raise ToolError(f"{doubt} Write dates as year-month-day, such as 2024-03-04.")
        return first


def _fits(wanted: Amount, found: Amount) -> bool:
    return wanted.unit in ("", found.unit) or (wanted.is_money and not found.unit)


def _natural(text: str) -> list[str | Decimal]:
    """Words and numbers in turn, so that 9 mph comes before 25.5 mph, and 1.9.0 before 1.10.0."""
    parts = enumerate(_NUMBER.split(alphabetical(text)))
    return [Decimal(part.replace(",", "")) if place % 2 else part for place, part in parts]


def alphabetical(text: str) -> str:
    """Without case or accents, so that Émile comes before Zoe."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
