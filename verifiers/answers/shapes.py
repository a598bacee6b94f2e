"""What kind of answer a gold answer is, by its own shape."""

import re

from toolhall.host.util.patterns import lazy_pattern
from toolhall.verifiers.answers import units
from toolhall.verifiers.answers.latex import as_words, is_formula, tidy
from toolhall.verifiers.answers.numbers import Amount, quantity
from toolhall.verifiers.answers.plain import unwrapped

_LETTER = lazy_pattern(r"[A-J]|\([A-J]\)")
# These two settle most gold answers without reading them closely.
_NAME = lazy_pattern(r"(?=.*[A-Za-z]{4})[\w ,.'&:-]+", re.ASCII)
_COMMAND = lazy_pattern(r"\\(?:sqrt|pi|infty|begin)\b")
_DELIMITED = lazy_pattern(r"\$[^$]+\$\.?|\\\(.+\\\)\.?")
_PRODUCT = lazy_pattern(r"[^a-zA-Z]*\d( ?([a-zA-Z]{1,2}))")
_SPACED_PRODUCT = lazy_pattern(r"[^a-zA-Z]*\d ?[a-zA-Z](?:\^\S+)?\$?")


def kind_of(gold: str) -> str:
    """The kind of `AnswerForm` that compares it: number, choice, math, or default for text and lists."""
    if _NAME.fullmatch(gold) and not quantity(gold):
        return "default"
    if _COMMAND.search(gold):
        return "math"
    if gold_number(gold):
        return "number"
    tidied = tidy(gold)
    if _LETTER.fullmatch(as_words(tidied)):
        return "choice"
    is_latex = "$" in gold[:1] and gold.rstrip(".").endswith("$")
    return "math" if is_formula(tidied) or is_latex or _DELIMITED.fullmatch(gold) or "\\text" in gold else "default"


def gold_number(gold: str, *, algebra: bool = False) -> Amount | None:
    """The number that a gold answer is. In "50 Cent", "one direction" and "6m" it is only a part."""
    amount = quantity(gold, decimal_comma=False)
    if amount is None or not amount.unit:
        return amount
    if is_product(gold) or ((algebra or _DELIMITED.fullmatch(gold)) and _SPACED_PRODUCT.fullmatch(gold)):
        return None
    if re.search(r"\b[A-Z][a-z]{2,}$", unwrapped(gold)) and not amount.unit.startswith("°"):
        return None
    # A date in Chinese, Japanese or Korean is no count either.
    return amount if units.is_measure(amount.unit) or not (amount.in_words or amount.unit in "月日월일") else None


def is_product(answer: str) -> bool:
    """A number with letters beside it that in a formula are variables."""
    product = _PRODUCT.fullmatch(unwrapped(answer))
    return bool(product and (units.may_be_variables(product[2]) or len(product[1]) == 1))


def is_code(answer: str) -> bool:
    """Digits with a leading zero."""
    return bool(re.fullmatch(r"0\d+", unwrapped(answer)))
