"""Dates and times as people write them. One with two readings, or with a part missing, is refused."""

import contextlib
import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from toolhall.host.records.errors import ToolError

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ISO = re.compile(r"\d{4}-?(\d\d-?\d\d|W\d\d-?\d)([T ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)?( ?[-+Z].*)?)?")
_HALF = r" ?[ap]\.?m\b\.?"
_TIME = re.compile(
    rf"(?i)\d\d?(?:(?::\d\d?){{1,2}}(?:[.,]\d+)?(?:{_HALF})?|{_HALF})(?: ?[-+]\d\d?(?::?\d\d)?(?![\d:]|{_HALF}))?"
)
_MONTH = re.compile(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")


def moment(text: str) -> datetime:
    text = " ".join(text.split())
    with contextlib.suppress(ValueError, ArithmeticError):
        found = _iso(text.upper()) or _written(text)
        # No place has the offset of 09:00-17:00, which is a span.
        if -12 <= (found.utcoffset() or timedelta()) / timedelta(hours=1) <= 14:
            return found
    raise ToolError(f"{text[:60]!r} is not a date. Write year-month-day, as in 2024-03-15 or 2024-03-15 09:30.")


def has_time(text: str) -> bool:
    return bool(re.search(r"(?i):|\d{2}T\d|(?:-\d\d|\d{8}) \d|\d ?[ap]\.?m\b|noon", text))


def shown(time: datetime, *, timed: bool = True) -> str:
    return time.isoformat(" ", "seconds" if time.second else "minutes") if timed else time.date().isoformat()


def _iso(text: str) -> datetime | None:
    # Python takes any character after the date for the T, and would read an offset there as the time.
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text) if _ISO.fullmatch(text) else None
    return None


def _written(text: str) -> datetime:
    from dateutil import parser

    if not re.search(r"(?<![\d:+])\d{4}(?![\d:])", text) or re.search(r"\d{5}|^\d{4}-\d\d-\d\d[-+]", text):
        raise ValueError
    # dateutil reads UTC+5 as POSIX does, five hours behind.
    plain = re.sub(r"(?i)\b(UTC|GMT) ?(?=[-+]\d)", "", re.sub(r"(?i)(12 )?\bnoon\b", "12:00", text))
    # Of two times dateutil keeps the last, and of a second date it makes a time and an offset.
    if len(re.findall(r"\d+", _TIME.sub(" ", plain, count=1))) + bool(_MONTH.search(plain)) > 3:
        raise ValueError
    # Whatever the text leaves open differs between these readings.
    first, second = (
        parser.parse(plain, default=default, dayfirst=day_first and not re.match(r"\d{4}", text), tzinfos=_offset)
        for default, day_first in ((datetime(2000, 1, 1), False), (datetime(2004, 3, 2), True))
    )
    if first != second or str(first.year).zfill(4) not in text or (first.time() and first.hour and not has_time(text)):
        raise ValueError
    weekday = WEEKDAYS[first.weekday()]
    if any(re.search(rf"(?i)\b{other[:3]}", text) for other in WEEKDAYS if other != weekday):
        raise ToolError(f"{first.date()} is a {weekday}, unlike {text!r}. Check the date, or leave the weekday out.")
    return first


def _offset(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds)) if seconds else UTC
    if name:
        raise ToolError(f"A time cannot end in {name}. Leave that out, or write its offset, as in 09:30-05:00.")
    return None
