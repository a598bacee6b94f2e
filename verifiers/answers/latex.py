"""One spelling for the many that LaTeX and Unicode have for a formula, and telling a formula from words."""

import re

from toolhall.host.util.patterns import lazy_pattern
from toolhall.verifiers.answers.boxes import unboxed
from toolhall.verifiers.answers.plain import unwrapped

_SIGNS = {
    "π": r"\pi ", "∞": r"\infty ", "\u00d7": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": "/", "±": r"\pm ",
    "≤": r"\le ", "≥": r"\ge ", "≠": r"\ne ", "\u222a": r"\cup ", "∩": r"\cap ", "∈": r"\in ", "≈": r"\approx ",
}  # fmt: skip
_TRANSLATION = str.maketrans(_SIGNS)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)(?:,\\! ?|\{,\}|\\[, ])(?=\d{3}(?!\d))", ","),
        (r"(?<!\\)\\(?:[()\[\]!]|(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])\.?|(?:display|text)style)", ""),
        (r"(?<!\\)\\(?:[,;: ]|q?quad)|~(?=\\|[a-zA-Z])", " "),
        (r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it)|mbox) ?\{", r"\\text{"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\frac ?(\d) ?", r"\\frac{\1}"),
        (r"(\\frac\{\w{1,9}\}) ?(\d)", r"\1{\2}"),
        (r"\\([lg]e)(?:qslant|q)", r"\\\1"),
        (r"\^ ?(?:\\circ|\{\\circ\})|\\degree", "°"),
        (r"\\%", "%"),
        (r"√ ?(\d+(?:\.\d+)?|[a-zA-Z])|(?:√|(?<![a-zA-Z\\])sqrt) ?\(([^()]{1,80})\)", r"\\sqrt{\1\2}"),
        (r"√", r"\\sqrt"),
        (r"\\sqrt ?([\da-z])", r"\\sqrt{\1}"),
        (r"(?<![a-zA-Z\\])(pi|sin|cos|tan|log|ln|exp)(?![a-zA-Z])", r"\\\1"),
        (r"(?<=[\w)])\*\*(?=[\d(])", "^"),
        (r"\^(-?\d+)|\^\(([^()]{1,80})\)", r"^{\1\2}"),
        (r"(?<=\d)_(\d+)", r"_{\1}"),
    )
]
# Dollars around a formula, and not those of two prices: the closing one has no digit after it.
_DOLLARS = lazy_pattern(r"\$\$|(?<!\\)\$((?:[^$\n\\]|\\.){1,300})\$(?!\d)")
_TEXT = lazy_pattern(r"\\text\{([^{}]*)\}")
_COMMAND = lazy_pattern(r"\\(?:text|begin|end|operatorname)\{[^{}]*\}|\\[a-zA-Z]+")
_WORD = lazy_pattern(r"[^\W\d_]{4,}|\b(?:is|the|are|was|not|for|to|of|it|so|be|has|if|in)\b|[\u3040-\ud7af]", re.I)
_NOTATION = lazy_pattern(r"\\[a-zA-Z{]|[\w)}]\^|\d_\{|[\w)] ?[=<>]=? ?[-\w(]")
_ALGEBRA = lazy_pattern(r"[-+(\[{ ]*[\da-z.][-+*/()\[\]{},!\da-z. ]*(?<=[\da-z)\]}!])")
_OPERATION = lazy_pattern(
    r"[\w)] ?[+*] ?[\w(]|[\w)] [-/] [\w(]|\d[a-z](?![a-z])|[a-z)][-/][\d(]|\d[-/][a-z(]|^-[a-z]$|[(\[{].*,|\w\("
)
LONGEST_FORMULA = 1000


def tidy(answer: str) -> str:
    """Without boxes, delimiters and spacing commands, and with one spelling for each sign."""
    text = unwrapped(unboxed(answer)).translate(_TRANSLATION)
    text = _DOLLARS.sub(lambda pair: pair[1] or "", text).replace("\\$", "$")
    for pattern, replacement in _REWRITES:
        if pattern.search(text):
            text = pattern.sub(replacement, text)
    return unwrapped(" ".join(text.split()))


def as_words(tidied: str) -> str:
    """With what `\\text` holds as plain text."""
    return " ".join(_TEXT.sub(r" \1 ", tidied).split())


def has_words(tidied: str) -> bool:
    return bool(_WORD.search(_COMMAND.sub(" ", tidied)))


def is_formula(tidied: str) -> bool:
    """It has the notation of mathematics, which a date, a score, a name or a path has not."""
    if len(tidied) > LONGEST_FORMULA or has_words(tidied) or ":\\" in tidied:
        return False
    if _NOTATION.search(as_words(tidied)):
        return True
    return bool(_ALGEBRA.fullmatch(tidied) and _OPERATION.search(tidied) and not re.search("[a-z]{3}", tidied))
