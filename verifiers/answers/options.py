"""Which options of a multiple-choice question an answer names, by letter, by text or by both."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from toolhall.host.util.patterns import lazy_pattern
from toolhall.verifiers.answers.comparing import same_by_shape
from toolhall.verifiers.answers.conclusions import concluded_formula, concluded_number, predicate
from toolhall.verifiers.answers.finding import Found
from toolhall.verifiers.answers.latex import as_words, tidy
from toolhall.verifiers.answers.numbers import quantity
from toolhall.verifiers.answers.plain import unwrapped
from toolhall.verifiers.answers.statements import closing, opening, sentences

_NAMED = r"(?i:(?:the )?(?:options?|choices?|letter)|选项|选)[ :]{0,2}"
_ONE = r"[(\[]? ?[A-Z] ?[)\]]?"
_LETTERS = lazy_pattern(
    rf"(?:{_NAMED}|(?i:both ))?({_ONE}(?:(?:,? and |[,;、&和 ] ?)?{_ONE}){{0,9}})(?:です|입니다|选项)?"
)
_SMALL_LETTER = lazy_pattern(rf"(?:{_NAMED})?\(?([a-z])\)?")
_LETTER_FIRST = lazy_pattern(
    rf"(?:{_NAMED})?(?:[(\[] ?([A-Za-z]) ?[)\]]|([A-Za-z])\)|([A-Z])(?:[.:,、]| [-—]|(?= \(| because| since| as )))(.*)"
)
_MENTION = lazy_pattern(
    rf"(?<![\w)])\(([A-Z])\)|{_NAMED}\(?([A-Z])(?![A-Za-z])"
    r"|(?:\b(?:is|be|choose|pick|select|with)|:) ([A-Z])(?:$|[.,):])"
    r"|\b([A-Z]) is (?:the )?(?:correct|right|best|answer)|(?<![\w(])(?<![-+*/] )([A-Z])\) "
)
_OFFERED = lazy_pattern(
    rf"(?i:\b(?:or|maybe|perhaps|possibly|either|(?:could|might|may) (?:also )?be)\b|^\W*and\b|或)"
    rf",? ?(?:{_NAMED})?\(?([A-Z])\b"
    r"|\b([A-Z])\)? (?:is also|(?:could|might|may) (?:also )?be)"
)
_REJECTS = lazy_pattern(
    r"\b(?:not|incorrect|wrong|false|neither|eliminat\w+|rules? out|ruled out|except|tempting)\b|n't"
)
_LONGEST = 2000


def labels(choices: Sequence[str]) -> str:
    return ascii_uppercase[: len(choices)] if choices else ascii_uppercase


def letters_of(text: str, choices: Sequence[str]) -> str:
    """The letters in their order, if the text is nothing but labels."""
    plain = as_words(tidy(text))
    if match := _LETTERS.fullmatch(plain):
        letters = re.findall("[A-Z]", match[1])
    else:
        letters = [small[1].upper()] if (small := _SMALL_LETTER.fullmatch(plain)) else []
    sound = len(set(letters)) == len(letters) and set(letters) <= set(labels(choices))
    return "".join(sorted(letters)) if sound else ""


async def chosen(answer: Found, choices: Sequence[str]) -> str:
    """The letters of the options that it picks; nothing if it picks none, wavers, or contradicts itself."""
    text = answer.text
    if len(text) <= _LONGEST:
        letters = letters_of(text, choices)
        # A capital alone is a label, whatever the options say. "AB" or "a" may be an option's text.
        if len(letters) == 1 and unwrapped(text) not in {one for one in choices if not one.isupper()}:
            return letters
        # In "(B) A" the second letter is the text of option B.
        both = _LETTER_FIRST.fullmatch(unwrapped(text))
        if both and (label := (both[1] or both[2] or both[3]).upper()) in labels(choices) and choices:
            letters = label if both[4].strip() == choices[ord(label) - ord("A")] else letters
        if picked := await _by_text(text, choices) or letters:
            return picked
    if answer.marked:
        text = text[:_LONGEST]
        first = await _by_label(text, choices)
        return first if first is not None else await _in_sentence(opening(text), choices)
    if picked := await _in_sentence(closing(text)[:_LONGEST], choices):
        return picked
    # The choice may come first, and its reasons after it; a list of all the options is no choice.
    head, _, rest = text[:_LONGEST].partition("\n")
    if re.search(r"^\W*[A-Z][.):]", rest, re.MULTILINE) or _OFFERED.search(rest) or not closing(text):
        return ""
    return letters_of(head, choices) or await _by_label(head, choices) or ""


async def _by_text(text: str, choices: Sequence[str]) -> str:
    """The one option that it equals: as written, or else as `default` compares."""
    options = dict(zip(ascii_uppercase, choices, strict=False))
    if not (bare := unwrapped(text)):
        return ""
    equal = [letter for letter, option in options.items() if unwrapped(option) == bare] or [
        letter for letter, option in options.items() if option.strip() and await same_by_shape(option, Found(text))
    ]
    return equal[0] if len(equal) == 1 else ""


async def _by_label(text: str, choices: Sequence[str]) -> str | None:
    """None if the text does not start with a label."""
    if not (match := _LETTER_FIRST.fullmatch(as_words(tidy(text)))):
        return None
    letter, rest = (match[1] or match[2] or match[3]).upper(), match[4].strip()
    if letter not in labels(choices):
        return None
    beside = (sentences(rest) or [""])[0]
    if choices and unwrapped(beside) == as_words(tidy(choices[ord(letter) - ord("A")])):
        rest = rest.removeprefix(beside)
    others = {one or other for one, other in _OFFERED.findall(rest)}
    if not _REJECTS.search(rest):
        others |= set(re.findall(r"(?:^|[,;] |and | (?=[A-Z]\)))\(?([A-Z])\)", rest))
    if (others - {letter}) & set(labels(choices)) or re.match(r"is (?:not|wrong|incorrect)", rest):
        return ""
    return "" if await _contradicts(letter, beside, choices) else letter


async def _contradicts(letter: str, text: str, choices: Sequence[str]) -> bool:
    if not choices or not (text := re.sub(r"^\((.*)\)\.?$", r"\1", text.strip(" ,:"))):
        return False
    own = choices[ord(letter) - ord("A")]
    if own.strip() and await same_by_shape(own, Found(text)):
        return False
    ours, theirs = quantity(own), quantity(text)
    return bool(await _by_text(text, choices) or (ours and theirs and ours.value != theirs.value))


async def _in_sentence(sentence: str, choices: Sequence[str]) -> str:
    plain = as_words(tidy(sentence))
    if letters := letters_of(sentence, choices):
        return letters
    if _OFFERED.search(plain):
        return ""
    mentions = [one for one in _MENTION.finditer(plain) if one[one.lastindex or 0] in labels(choices)]
    if len({one[one.lastindex or 0] for one in mentions}) > 1:
        return ""
    if not mentions:
        for value in (sentence, predicate(sentence), concluded_formula(sentence), concluded_number(sentence)):
            if picked := await _by_text(value, choices):
                return picked
        return ""
    last = mentions[-1]
    letter, before, after = last[last.lastindex or 0], plain[: last.start()], plain[last.end() :]
    if _REJECTS.search(before[-25:]) or _REJECTS.search(after[:20]):
        return ""
    beside = [await _contradicts(letter, side, choices) for side in (predicate(before) or before, after)]
    return "" if any(beside) else letter
