"""The words and signs with which a reply announces its answer."""

import re
from collections.abc import Iterator

from toolhall.host.util.patterns import lazy_pattern

_ENGLISH = r"(?:(?:the|my|our) )?(?:(?:final|exact|correct|short|best|right|numerical) ){0,2}answer(?:\(s\)|s)?"
_FOREIGN = (
    r"(?:(?:la|a|die) )?(?:réponse|respuesta|resposta|risposta)(?: finale?| correcte| correcta)?"
    r"|(?:die )?(?:endgültige |finale |richtige )?antwort|(?:окончательный |итоговый |правильный )?ответ|відповідь"
    r"|antwoord|odpowiedź|svar|cevap|jawaban(?: akhir)?|jibu|đáp án|คำตอบ|उत्तर|উত্তর|సమాధానం|الإجابة|الجواب|תשובה"
)
_EAST_ASIAN = "答案|答え|解答|回答|정답|답|答"
_START = r"(?:^|(?<=[.!?,;] )|(?<=[。\uff0c]))(?:[^\w\n]|_){0,12}?(?:\d{1,2}[.)] [*_]{0,2})?"
_LINK = r"(?:(?:so|thus|hence|therefore|and|here is|here's|step \d{1,2}:) )?"
_COLON = r"[*_ ]{0,4}[:\uff1a](?:[*_]{1,3}(?=\s|$))?"

_LABEL = lazy_pattern(
    rf"{_START}{_LINK}(?:{_ENGLISH}(?: is)?|final result|ans|{_FOREIGN})(?:{_COLON}| ?=)"
    rf"|(?:{_EAST_ASIAN})[是为為]?{_COLON}|【答案】"
    rf"|\\text(?:bf)?\{{{_ENGLISH}(?:: ?\}}|\}}:)"
    # A heading, with the answer below.
    rf"|^(?:[^\w\n]|_){{0,12}}(?:step \d{{1,2}}: )?(?:{_ENGLISH}|{_FOREIGN}|(?:最终)?答案)[*_ \r]{{0,4}}$"
    # GSM8K's mark. Before words it is a heading, unless nothing follows.
    r"|(?<!#)####(?= ?[-$]{0,2}\d(?:[\d,./]{0,40}\d)?%?[ \r]{0,4}$| [^\n#]{1,80}\s{0,9}\Z)"
    r"|^A:(?= [-$]{0,2}\.?\d[^\n]{0,80}\s{0,9}\Z)",
    re.IGNORECASE | re.MULTILINE,
)
_PHRASE = lazy_pattern(
    r"\b(?:(?:(?:the|my|our) (?:\w{1,12} )?|final |correct )answer(?: choice)?(?: to (?:the|this|your) \w{1,12})?"
    r"|(?:correct|best|right) (?:option|choice))[*_]{0,2} (?:is|would be|should be|must be|will be)\b"
    r"(?:,? (?:therefore|thus|then|indeed|simply|actually|still)\b,?)?"
    rf"(?:{_COLON})?"
    rf"|\b(?:{_FOREIGN}) (?:est|es|é|è|ist|lautet|adalah|là)\b(?:{_COLON})?"
    r"|答案(?:应该|应)?[是为為]|(?:故|所以|因此|应)选(?:择)?[:\uff1a]?|答えは|정답은",
    re.IGNORECASE,
)
_SUPPOSED = lazy_pattern(
    r"\b(?:if|whether|maybe|perhaps|suppose|assume|assuming|unless|not sure|n't think|doubt|say|says|claims?|wonder)\b"
    r"[^.!?,\n]*$",
    re.IGNORECASE,
)
_ABOUT_THE_ANSWER = lazy_pattern(
    r" (?:not|also|correct|right|wrong|incorrect|consistent|reasonable|valid|based|in|on|that|because|given|obtained"
    r"|found|derived|calculated|rounded|expressed|supported|confirmed|verified|accurate|unique|an? (?:\w+ )?"
    r"(?:integer|number|fraction)|as follows|below|above|to|expected|supposed|already|the same)\b"
)
_WORKING = lazy_pattern(
    r"[\s*]{0,9}(?:Let's|Let us|Let me|First,|Step 1|To (?:find|solve|determine|calculate)|We need)"
)
_LOWER_CASE_WORDS = lazy_pattern(r" [a-z]{2,} [a-z]")


def last_label(text: str) -> re.Match[str] | None:
    """The last label that an answer follows, and not the working."""
    return _last(label for label in _LABEL.finditer(text) if not _WORKING.match(text, label.end()))


def last_phrase(text: str, after: int) -> re.Match[str] | None:
    """The last "the answer is" that states one. To overrule a mark that ends at `after`, it must give a value."""
    return _last(
        phrase
        for phrase in _PHRASE.finditer(text, after)
        if not _SUPPOSED.search(text[max(0, phrase.start() - 40) : phrase.start()])
        and not text.endswith((" or ", "Or "), 0, phrase.start())
        and not _ABOUT_THE_ANSWER.match(text, phrase.end())
        and not (after and _LOWER_CASE_WORDS.match(text, phrase.end()))
    )


def _last(matches: Iterator[re.Match[str]]) -> re.Match[str] | None:
    last = None
    for match in matches:
        last = match
    return last
