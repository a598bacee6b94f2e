"""LaTeX's boxes, in which mathematical answers stand."""

import re
from typing import NamedTuple

from toolhall.host.util.patterns import lazy_pattern

_TOKEN = lazy_pattern(r"(?P<box>\\(?:boxed|fbox|framebox) ?\{)|\\[{}\\]|[{}]")
_DELIMITER = lazy_pattern(r"\\(?:text|q?quad|[()\[\],; ])|[$*{}]")
_LISTED = lazy_pattern(r"[\s,;/-]*(?:(?:and|和) *)?(?:\w{1,3} ?= *)?")
_OFFERED = lazy_pattern(
    r"\b(?:or|maybe|perhaps|possibly|alternatively|otherwise|(?:could|might|may) (?:also )?be)\b|或", re.IGNORECASE
)
_CORRECTED = lazy_pattern(r"\b(?:no|not|wait|actually|rather|wrong|mistake|correction|so|thus|therefore)\b", re.I)
_OR_BEFORE = lazy_pattern(r"\d[\d.,]*[$*), ]{1,4}or[$*\\( ]{0,4}$")
_OR_AFTER = lazy_pattern(r"[$*\\), (]{1,8}or (?:maybe |perhaps |possibly )?[$*\\( ]{0,4}-?\d+(?:[.,/]\d+)*%?")
_DENIED = lazy_pattern(r"(?:\bnot|n't)(?: be)?[$*\\( ]{1,5}$")
_LONGEST_GAP = 80


class Box(NamedTuple):
    start: int
    end: int
    inside: slice


def boxes(text: str) -> list[Box]:
    """The closed boxes that stand in no other."""
    found: list[Box] = []
    opened: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text) if "box" in text else ():
        if token["box"] or token[0] == "{":
            opened.append(token)
        elif token[0] == "}" and opened and (opening := opened.pop())["box"]:
            while found and found[-1].start > opening.start():
                found.pop()
            found.append(Box(opening.start(), token.end(), slice(opening.end(), token.start())))
    return found


def last_boxed(text: str) -> tuple[int, str] | None:
    """Where the boxed answer ends, and what it is. With other answers beside it, it is all of them as they stand."""
    found = [
        box
        for box in boxes(text)
        if text[box.inside].strip() and not _DENIED.search(text[max(0, box.start - 16) : box.start])
    ]
    if not found:
        return None
    first = last = found.pop()
    differ = False
    while found and _joins(text[found[-1].end : first.start]):
        first = found.pop()
        differ |= text[first.inside].split() != text[last.inside].split()
    before = _OR_BEFORE.search(text, max(0, first.start - 30), first.start)
    after = _OR_AFTER.match(text, last.end)
    if not (differ or before or after):
        return last.end, text[last.inside]
    end = after.end() if after else last.end
    return end, text[before.start() if before else first.start : end]


def unboxed(text: str) -> str:
    parts, position = [], 0
    for box in boxes(text):
        gap = text[position : box.start]
        parts += [", " if position and not _DELIMITER.sub("", gap).strip() else gap, text[box.inside]]
        position = box.end
    return "".join(parts) + text[position:]


def _joins(gap: str) -> bool:
    if len(gap) > _LONGEST_GAP:
        return False
    words = _DELIMITER.sub("", gap)
    return bool(_LISTED.fullmatch(words) or (_OFFERED.search(words) and not _CORRECTED.search(words)))
