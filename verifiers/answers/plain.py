"""An answer as text, without what is only form."""

import re
import unicodedata
from decimal import Decimal

from toolhall.host.util.patterns import lazy_pattern

_WRAPPED = lazy_pattern(
    r"```(?:\w*\n)?(.+)```|\\(?:text|textbf|mathrm|mathbf)\{([^{}]+)\}|\\\((.+)\\\)|\\\[(.+)\\\]"
    r"|\*(.+)\*|`([^`]+)`|\$\$([^$]+)\$\$|\$([^$]+)\$|\"([^\"]+)\"|'([^']+)'"
    # `__init__` is a name, not emphasis.
    r"|(?!__[a-z]+__$)_(.+)_|(.+)(?<!\.)[.\u3002]",
    re.DOTALL,
)
_BOLD = lazy_pattern(r"(?<![\w*)])\*\*([^*\n]+)\*\*(?![\w*(])")
_SUPERSCRIPTS = lazy_pattern("[\u2070\u00b9\u00b2\u00b3\u2074-\u207b]+")
_VULGAR_FRACTION = lazy_pattern("(?<=\\d)[\u00bc-\u00be\u2150-\u215e]")
_GROUP_MARK = lazy_pattern(r"(?<=\d)(?:[\u2009\u202f]|\{,\}|\\,)(?=\d{3}(?!\d))")
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("\u2212\u2010\u2013", "-")
    | dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u200b\ufeff\u00ad", "")
    | {"\u2044": "/"}
)
_NUMBER = lazy_pattern(
    r"[+-]?(?!0\d)(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:e[+-]?\d{1,3}(?!\d))?", re.ASCII
)
_ACCENT = lazy_pattern("(?<=[a-z\u03b1-\u03c9])[\u0300-\u036f]+")
_UNACCENTED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i", "&": " and "})
_SILENT = lazy_pattern(r"'|\.(?!\d)|(?<=[a-z])\.")
# What stays says something: C++, C#, A-, -5, 1.5, 2:30, 5!.
_PUNCTUATION = lazy_pattern(
    r"[\"()\[\]{};?«»„¿¡、。「」《》·—]|(?<!\d)[,:/!]|[,:/](?!\d)|(?<=[^\W\d])-(?=\w)|(?<=\d)-(?=[^\W\d])| - "
)
_ARTICLE = lazy_pattern(r"^(?:the|an?) (?!and |or )")


def unwrapped(answer: str) -> str:
    """An answer without emphasis, quotes, a closing full stop and Unicode variants."""
    # Compatibility forms alone would turn ten squared into 102, and one and a half into 11/2.
    text = _VULGAR_FRACTION.sub(r" \g<0>", _SUPERSCRIPTS.sub(r"^\g<0>", _GROUP_MARK.sub(",", answer)))
    text = _BOLD.sub(r"\1", unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS)).strip()
    for _ in range(8):
        if not (wrapped := _WRAPPED.fullmatch(text)):
            break
        text = wrapped[wrapped.lastindex or 0].strip()
    return text


def normalise(answer: str) -> str:
    """An answer without what is only form: case, spacing, emphasis, quotes, a closing full stop, Unicode variants."""
    return " ".join(unwrapped(answer).casefold().split())


def meaning(answer: str) -> Decimal | str:
    """The value of a bare number, or else the normalised text. Digits with a leading zero are a code, and stay text."""
    text = normalise(answer)
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else text


def wording(answer: str) -> str:
    """Normalised text without accents, punctuation and a leading article, as open-domain QA compares it."""
    text = normalise(answer)
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", text)).translate(_UNACCENTED)
    return _ARTICLE.sub("", " ".join(_PUNCTUATION.sub(" ", _SILENT.sub("", bare)).split())) or text


def same_words(gold: str, answer: str) -> bool:
    """Case tells two-letter symbols apart, such as CO and Co, if both are written with a capital."""
    if (words := wording(gold)) != wording(answer):
        return False
    spellings = {unwrapped(gold), unwrapped(answer)}
    symbols = all(len(one) == 2 and one[0].isupper() for one in spellings) and words not in ("no", "ok")
    return not symbols or len(spellings) == 1
