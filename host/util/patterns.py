"""Regular expressions: a user's, checked when its file is read, and our own, compiled when they are needed."""

import math
import re
from typing import cast

LONGEST = 10_000
MOST_REPEATS = 100_000

_REPEAT = re.compile(r"(\)?)\{(\d++)[,}]")


def checked_regex(pattern: str) -> str:
    """Raises ValueError, saying what is wrong."""
    import regex

    if len(pattern) > LONGEST:
        raise ValueError(f"the regular expression is longer than the limit of {LONGEST:,} characters")
    # Compiling writes out each repeat that is demanded, and those of groups may lie within each other.
    repeats = [(group, max(int(count.lstrip("0")[:20] or 0), 1)) for group, count in _REPEAT.findall(pattern)]
    singles = sum(count for group, count in repeats if not group)
    if max(singles, 1) * math.prod(count for group, count in repeats if group) > MOST_REPEATS:
        raise ValueError(f"the regular expression demands more than the limit of {MOST_REPEATS:,} repeats")
    try:
        regex.compile(pattern)
    except (regex.error, OverflowError) as error:
        raise ValueError(f"it is not a regular expression: {error}") from None
    except RecursionError:
        raise ValueError("the regular expression is nested too deeply") from None
    return pattern


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`, for a module with many large patterns that most commands import and never use."""
    return cast("re.Pattern[str]", _Uncompiled(pattern, flags))


class _Uncompiled:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        setattr(self, name, found := getattr(re.compile(self.pattern, self._flags), name))
        return found
