"""Reading the numbers in a text, each with its sign, its scale and its unit."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from toolhall.host.util.patterns import lazy_pattern
from toolhall.verifiers.answers import units
from toolhall.verifiers.answers.latex import as_words, tidy

LONGEST_NUMBER = 4000
SIGNIFICANT = 6
"""A decimal with so many digits stands for a fraction that it is the rounding of."""

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_SMALL.split())} | {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "lakh": 10**5, "million": 10**6, "crore": 10**7}
_SCALES |= {"billion": 10**9, "bn": 10**9, "trillion": 10**12}
_SCALES |= {"百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "만": 10**4, "亿": 10**8, "億": 10**8, "억": 10**8}
_SCALE = "|".join(rf"{name}s?\b" if name.isascii() else f"{name}(?![米克瓦])" for name in _SCALES)
_ONES = "|".join(_SMALL.split()[1:10])
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})(?:[- ](?:{_ONES}))?|{_SMALL.replace(' ', '|')})\b"
_DIGITS = (
    r"(?:(?:[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?: \d{3})+)(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:[eE][+-]?\d{1,3}(?!\d))?"
)
_AMOUNT = lazy_pattern(
    r"(?P<sign>(?<![\w)}])(?<![\w)}] )- ?|(?<![\w)}])-|\b(?i:minus|negative) |^\+)?"
    r"(?:(?P<currency>[$€£¥₹]|\b(?:USD|EUR|GBP|INR|Rs))\.? ?(?P<late_sign>-)?)??"
    rf"(?:(?:(?P<whole>\d{{1,9}}) (?=\d{{1,9}}/\d))?(?P<above>{_DIGITS})(?: ?/ ?(?P<below>{_DIGITS}))?"
    rf"|\b(?P<words>(?i:{_BELOW_100}(?: (?:{_SCALE})(?:,?(?: and)? {_BELOW_100})?){{0,8}})))"
    r"(?: ?(?:\\times|\\cdot|x|\*) ?10\^\{(?P<power>-?\d{1,3})\})?"
    rf"(?P<scales>(?: ?(?i:{_SCALE})){{0,2}})"
)
_FRACTION = lazy_pattern(r"\\frac\{ ?(-?) ?(\d+) ?\} ?\{ ?(\d+) ?\}")
_ANY_NUMBER = lazy_pattern(r"[^\x00-/:-\x7f]|\b(?:" + "|".join(_WORDS) + r")\b", re.IGNORECASE)
_OTHER_DIGIT = lazy_pattern(r"(?![0-9])\d")
_DECIMAL_COMMA = lazy_pattern(r"^(\D{0,3}\d{1,3}(?:\.\d{3})*|\D{0,3}\d+),(\d{1,2})(?=\D*$)")
_LEAD = lazy_pattern(r"(?:([a-zA-Z]) ?= ?)?(?:(?i:about|approximately|approx\.?|roughly|exactly) |~ ?|\\approx ?)?")


@dataclass(frozen=True)
class Amount:
    value: Fraction
    unit: str
    start: int
    end: int
    places: int = 0
    """How many digits follow the decimal point."""
    divided: bool = False
    in_words: bool = False
    variable: str = ""
    """The x of "x = 5"."""

    @property
    def undone(self) -> bool:
        """A division that comes out even, such as 9126 / 39, is the question handed back."""
        return self.divided and self.value.denominator == 1

    def equals(self, other: "Amount") -> bool:
        if not units.agree(self.unit, other.unit) or len({self.variable, other.variable} - {""}) > 1:
            return False
        return self.value == other.value or self._stands_for(other) or other._stands_for(self)

    def _stands_for(self, other: "Amount") -> bool:
        if self.unit == "%" and not other.unit and abs(other.value) <= 1 and self.value == 100 * other.value:
            return True
        precise = self.places and abs(self.value) * 10**self.places >= 10 ** (SIGNIFICANT - 1)
        return bool(precise and other.divided and round(other.value, self.places) == self.value)


def spelled(text: str) -> str:
    """The text as `amounts` reads it: without LaTeX's dress, and with ASCII digits."""
    plain = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), as_words(tidy(text)))
    plain = _FRACTION.sub(r" \1\2/\3", plain.replace("\u066b", ".").replace("\u066c", ","))
    return " ".join(plain.split())


def amounts(text: str) -> Iterator[Amount]:
    """The numbers in a text that is `spelled`."""
    for match in _AMOUNT.finditer(text):
        if (value := _value(match)) is None:
            continue
        unit, end = units.unit_at(text, match.end())
        if match["currency"]:
            unit, end = units.known(match["currency"]) or "", end if units.is_measure(unit) else match.end()
        decimals = re.fullmatch(r"[\d, ]*\.(\d+)", match["above"] or "")
        places = len(decimals[1]) if decimals else 0
        yield Amount(value, unit, match.start(), end, places, bool(match["below"]), bool(match["words"]))


def quantity(answer: str, *, decimal_comma: bool = True) -> Amount | None:
    """The number that an answer is, if it has nothing else but a unit or a noun."""
    if answer.isascii() and answer.isdigit() and len(answer) <= LONGEST_NUMBER:
        return Amount(Fraction(int(answer)), "", 0, len(answer))
    if len(answer) > 2 * LONGEST_NUMBER:
        return None
    if not _ANY_NUMBER.search(answer):
        return None
    text = spelled(answer)
    if decimal_comma:
        text = _DECIMAL_COMMA.sub(lambda number: f"{number[1].replace('.', '')}.{number[2]}", text)
    _, variable, text = _LEAD.split(text, maxsplit=1)
    amount = next(amounts(text), None)
    if amount is None or amount.start or amount.end < len(text) or is_term(amount, text):
        return None
    return replace(amount, unit="" if amount.unit == "unit" else amount.unit, variable=variable or "")


def is_term(amount: Amount, text: str) -> bool:
    """What follows the number changes it, as in 2n, 5i, 3k or "5 squared"."""
    name = re.split(r"[/^]", amount.unit)[0]
    if name in ("squared", "cubed", "factorial", "half", "halv", "third", "fourth", "fifth", "tenth", "plu", "ish"):
        return True
    # After a space, "hp" and "A" are units.
    spaced = re.search(r" (?:[A-Z]|[a-zA-Z]{2})(?:/\w+)?$", text[amount.start : amount.end])
    return units.may_be_variables(name) and not spaced


def _value(match: re.Match[str]) -> Fraction | None:
    if len(match[0]) > LONGEST_NUMBER + 100:
        return None
    if match["words"]:
        value = Fraction(_in_words(match["words"]))
    else:
        above, below = (Fraction(re.sub("[, ]", "", match[part] or "1")) for part in ("above", "below"))
        if not below:
            return None
        value = int(match["whole"] or 0) + above / below
    for scale in re.findall(_SCALE, match["scales"].lower()):
        value *= _SCALES[scale.removesuffix("s")]
    negative = match["late_sign"] or match["sign"] not in (None, "+")
    return value * Fraction(10) ** int(match["power"] or 0) * (-1 if negative else 1)


def _in_words(words: str) -> int:
    total = group = 0
    for word in re.findall(r"\w+", words.lower()):
        if (scale := _SCALES.get(word.removesuffix("s"), 0)) >= 1000:
            total, group = total + group * scale, 0
        else:
            group = group * scale if scale else group + _WORDS.get(word, 0)
    return total + group
