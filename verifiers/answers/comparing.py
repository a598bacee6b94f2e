"""Whether an answer equals a gold one, as a number, as mathematics, as a list or as text."""

import json
import re

from toolhall.host.util.patterns import lazy_pattern
from toolhall.verifiers.answers import units
from toolhall.verifiers.answers.finding import Found
from toolhall.verifiers.answers.latex import LONGEST_FORMULA, as_words, has_words, is_formula, tidy
from toolhall.verifiers.answers.numbers import quantity
from toolhall.verifiers.answers.plain import normalise, same_words, unwrapped
from toolhall.verifiers.answers.shapes import gold_number, is_code, is_product, kind_of
from toolhall.verifiers.answers.symbolic import same_formula

_SEPARATOR = lazy_pattern(r"[,;\n、](?: ?and )?| and ")
_BULLET = lazy_pattern(r"^(?:[-*•]|\d{1,2}[.)]) +", re.MULTILINE)
_NUMBERS = lazy_pattern(r"-?[\d./]+(?: ?, ?-?[\d./]+)+")
_UNIT = lazy_pattern(
    r"(?<=\S) ?(?:\\text\{ ?([a-zA-Z/. ]+)\}(\^\{\d\})?|(°)|(?<=[\d}] )([a-z]{2,}(?: units)?)(\^\{\d\})?)$"
)
_CHANGES_IT = lazy_pattern(r"\b(?:or|not|more|less|least|most|hundred|thousand|[mb]illion|dozen|squared|cubed|i)\b")
_BASE = lazy_pattern(r"\d_\{(\d+)\}")
_JOINER = lazy_pattern(r",? ?(?:\\text\{ ?(?:and|or) ?\}|\b(?:and|or)\b) ?|;")
_ASSIGNMENT = lazy_pattern(r"(^|, ?)[a-zA-Z] ?= ?")
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_MOST_ITEMS = 1000


async def same_by_shape(gold: str, answer: Found) -> bool:
    """As `default` compares. A box says that the answer is mathematics."""
    kind = kind_of(gold)
    if kind == "number":
        return await _same_number(gold, answer)
    if kind == "math" or (answer.boxed and _NUMBERS.fullmatch(gold)):
        return await same_math(gold, answer)
    if (truth := _TRUTH.get(gold.casefold())) is not None:
        first, *rest = re.findall(r"\w+|[,.!;:]", normalise(answer.text)) or [""]
        plain = not rest or (rest[0] in ",.!;:" and not any(_TRUTH.get(word) is (not truth) for word in rest))
        return plain and _TRUTH.get(first) is truth
    if (value := json_value(gold)) is not None and (given := json_value(answer.text)) is not None:
        return value == given
    words = as_words(tidy(answer.text)) if "\\" in answer.text else answer.text
    return same_words(gold, answer.text) or same_words(gold, words) or _same_list(gold, words)


async def same_math(gold: str, answer: Found) -> bool:
    ours, theirs = tidy(gold), tidy(answer.text)
    number, given = gold_number(gold, algebra=True), quantity(answer.text)
    if number and given and not (answer.boxed and is_product(answer.text)):
        return number.equals(given)
    if ours.replace(" ", "") == theirs.replace(" ", ""):
        return bool(theirs)
    if not number and _is_words(gold, ours):
        return same_words(as_words(ours), as_words(theirs))
    (ours, our_unit), (theirs, their_unit) = _without_unit(ours), _without_unit(theirs)
    if not theirs or len(theirs) > LONGEST_FORMULA or has_words(theirs) or not units.agree(our_unit, their_unit):
        return False
    # The parser drops the base of a numeral.
    if len({tuple(bases) for side in (ours, theirs) if (bases := _BASE.findall(side))}) > 1:
        return False
    if number:
        ours = ours if number.places else f"\\frac{{{number.value.numerator}}}{{{number.value.denominator}}}"
    # Where the answer gives a value and then its rounding, the value counts.
    exact, _, rounded = theirs.partition("\\approx")
    theirs = f"{exact}={rounded}" if rounded and re.fullmatch(r"[a-zA-Z] ?", exact) else exact or rounded
    ours, theirs = (_JOINER.sub(", ", side).replace("°", "").replace("$", "") for side in (ours, theirs))
    return await same_formula(ours, theirs if "=" in ours else _ASSIGNMENT.sub(r"\1", theirs))


def json_value(text: str) -> object:
    """The list or the object that a text is, in one spelling, or None."""
    if not (bare := unwrapped(text)).startswith(("[", "{")):
        return None
    try:
        return _plain(json.loads(bare))
    except (ValueError, RecursionError):
        return None


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_plain(inner) for inner in value]
    # In Python true equals 1.
    return (value,) if isinstance(value, bool) else normalise(value) if isinstance(value, str) else value


async def _same_number(gold: str, answer: Found) -> bool:
    if is_code(gold) and not answer.boxed:
        return normalise(gold) == normalise(answer.text)
    number, given = gold_number(gold), quantity(answer.text)
    if number and given and not answer.boxed:
        return number.equals(given) and (number.divided or not given.undone)
    # "100,200" may be two numbers.
    if "," in gold and _same_list(gold, answer.text):
        return True
    tidied = tidy(answer.text)
    is_math = answer.boxed or (is_formula(tidied) and re.search(r"[\\^]", tidied))
    return bool(is_math) and await same_math(gold, answer)


def _same_list(gold: str, answer: str) -> bool:
    """Item by item and in order, whatever stands between the items."""
    if not re.search("[,;\n、]", gold):
        return False
    ours, theirs = (
        [item for item in _SEPARATOR.split(_BULLET.sub("", unwrapped(side)).strip("[]"), _MOST_ITEMS) if item.strip()]
        for side in (gold, answer)
    )
    return len(ours) == len(theirs) > 1 and all(map(_same_item, ours, theirs))


def _same_item(gold: str, answer: str) -> bool:
    if not is_code(gold) and (number := gold_number(gold.strip())) and (given := quantity(answer.strip())):
        return number.equals(given)
    return same_words(gold, answer)


def _is_words(gold: str, tidied: str) -> bool:
    words = as_words(tidied)
    if re.search(r"[\\^=+]", words):
        return False
    return has_words(words) or "\\text" in gold or bool(re.fullmatch(r"[A-Za-z]{3}|[Nn]o|\([A-J]\)", words))


def _without_unit(tidied: str) -> tuple[str, str]:
    unit = _UNIT.search(tidied[-80:])
    if not unit or _CHANGES_IT.search(name := (unit[1] or unit[3] or unit[4]).strip()):
        return tidied, ""
    if unit[4] and len(name) < 4 and not units.known(name):
        return tidied, ""
    return tidied[: -len(unit[0])], units.unit_at(name + (unit[2] or unit[5] or ""), 0)[0]
