"""The number or the formula that a sentence gives as its result, among others that it only mentions."""

import re
from collections.abc import Callable
from itertools import pairwise

from toolhall.host.util.patterns import lazy_pattern
from toolhall.verifiers.answers import units
from toolhall.verifiers.answers.latex import is_formula, tidy
from toolhall.verifiers.answers.numbers import Amount, amounts, is_term, quantity, spelled

_LONGEST_SENTENCE = 1000
_QUESTION_CHARACTERS = 4000
_ASIDE = lazy_pattern(r" \((?:[^()]|\([^()]*\))*\)")
_REASON = lazy_pattern(
    r",? \b(?:because|since|as there|given that|assuming|which (?:is|means|was))\b| [—-] (?=[a-z]{2})"
)
_CONSEQUENCE = lazy_pattern(
    r"\b(?:so|therefore|thus|hence|leaving|giving|making|for a total of)\b|^(?:Since|As|If|Because)\b.*?, "
)
_BOLD = lazy_pattern(r"\*\*([^*]+)\*\*")
_SPAN = lazy_pattern(r"\$\$(.+?)\$\$|\\\[(.+?)\\\]|\\\((.+?)\\\)|(?<!\\)\$((?:[^$\\]|\\.)+)\$(?!\d)")
_EQUALS = lazy_pattern(r"(?<![<>!])=|\\approx")
_COPULA = lazy_pattern(
    r"(?:\b(?:is|are|was|were|be|equals?|equal to|total of|totals?|get|gives)|[:是为])"
    r"(?: (?:about|approximately|exactly))? ?$"
)
_ADJUNCT = lazy_pattern(
    r"\b(?:in|for|after|before|over|during|within|of|per|on|at|from|with|by|among|across|into|all|each|every|the|his"
    r"|her|their|those|these|first|last|next|to (?!be|pay|have)[a-z]+) $",
    re.IGNORECASE,
)
_OFFERS = lazy_pattern(
    r"\b(?:or|maybe|perhaps|possibly|either|alternatively|(?:could|might|may) (?:also )?be)\b|或", re.I
)
_DENIED = lazy_pattern(
    r"(?:\b(?:not|never|cannot|no|instead of|rather than|except)|n't)(?: (?!is |are )\w+){0,2} $|不是$", re.I
)
_BOUND_BEFORE = lazy_pattern(
    r"(?:\b(?:than|under|below|above|up to|between|nearly|almost|half(?: of)?|twice|double|root of"
    r"|times|plus|divided by)"
    r"|(?:^|\b(?:is|are|was|be|just|well) )over|超过|大于|小于|至少|不到|[<>]=?|\\[lgn]e) ?$",
    re.IGNORECASE,
)
_AT_LEAST = lazy_pattern(r"\bat (?:least|most) $", re.IGNORECASE)
_NEED = lazy_pattern(r"\b(?:needs?|needed|must|should|can|to)\b")
_BOUND_AFTER = lazy_pattern(
    r",? ?(?:or (?:more|less|fewer|so|higher|lower)|and a (?:half|quarter)|at (?:least|most)\W*$|以上|以下)"
)
_OPERAND_BEFORE = lazy_pattern(r"(?:[-+*/^_{]|\\[a-zA-Z]+|\d[.,:]|\d x) ?\(?$|[a-zA-Z]\(?$")
_OPERAND_AFTER = lazy_pattern(r"\)? ?(?:[+*/^_{}<>]|\\(?!approx)|- ?[\d$(]|- [a-z]\b|x \d|[.,:]\d)|!(?<=\d!)$|[-(]")
_LISTED = lazy_pattern(r"[,;]? ?(?:and |to |plus |[-和到] ?)?")


def concluded_number(sentence: str, question: str = "") -> str:
    """The number with its unit, as written; nothing if the sentence has none, bounds it, or gives several."""
    if len(sentence) > _LONGEST_SENTENCE:
        return ""
    text = spelled(sentence)
    if _hedges(text):
        return ""
    for part in (_ASIDE.sub("", text), text):
        if _numbers(part):
            break
    if _numbers(main := _REASON.split(part)[0]):
        part = main
    if _numbers(result := _CONSEQUENCE.split(part)[-1]):
        part = result
    *working, part = _EQUALS.split(part)
    part = part.strip()
    found = _results(part)
    if working:
        found = [one for one in found if not one.start]
    stressed = {one.value for bold in _BOLD.findall(sentence) for one in _numbers(spelled(bold))}
    asked = {given.value for given in amounts(spelled(question[-_QUESTION_CHARACTERS:]))} if found[1:] else set()
    preferences: list[Callable[[Amount], object]] = [
        lambda one: one.value in stressed,
        lambda one: _COPULA.search(part[: one.start]),
        lambda one: not _ADJUNCT.search(part[: one.start]),
        lambda one: one.value not in asked,
    ]
    everything = _numbers(part)
    for prefers in preferences:
        if len(everything) > 1:
            everything = [one for one in everything if prefers(one)] or everything
    # A number that is only mentioned does not stand in for a result that is unusable.
    if not working:
        agreed = all(one.value == other.value or one.equals(other) for one, other in pairwise(everything))
        found = [one for one in everything if one in found and agreed]
    return part[found[0].start : found[0].end] if found else ""


def concluded_formula(sentence: str) -> str:
    """The formula that a sentence ends with, if it has no rival there."""
    if len(sentence) > _LONGEST_SENTENCE:
        return ""
    spans = list(_SPAN.finditer(sentence))
    if not spans:
        tail = predicate(sentence)
        return tail if is_formula(tidy(tail)) and not quantity(tail) else ""
    first = last = spans.pop()
    while spans and re.fullmatch(r",? ?(?:and |or )?", sentence[spans[-1].end() : first.start()]):
        first = spans.pop()
    before, after = sentence[: first.start()].rstrip("*"), sentence[last.end() :]
    if any(rule.search(before) for rule in (_DENIED, _BOUND_BEFORE, _OFFERS)) or _OFFERS.search(after):
        return ""
    if re.search(r"\d", after) or (_ADJUNCT.search(before) and not _COPULA.search(before)):
        return ""
    formula = sentence[first.start() : last.end()]
    return formula if is_formula(tidy(formula)) and not quantity(formula) else ""


def predicate(sentence: str) -> str:
    """What a sentence says that something is, as in "So the function is even"."""
    parts = re.split(r"\b(?:is|are|equals)\b:? ", sentence)
    return parts[1] if len(parts) == 2 and not _OFFERS.search(parts[0]) else ""


def _numbers(text: str) -> list[Amount]:
    """Those in words count only where there is none in digits. A digit in a name, such as CO2, is no number."""
    found = [
        one
        for one in amounts(text)
        if not re.search(r"[A-Z]{2}$", text[: one.start]) and not _DENIED.search(text[: one.start])
    ]
    in_words = [one for one in found if not re.match(r"(?i)one(?! *$|\.| [a-z]+\W*$)", text[one.start :])]
    return [one for one in found if not one.in_words] or in_words


def _hedges(text: str) -> bool:
    """It offers a second number that is not the first in another form."""
    found = list(amounts(text))
    return any(
        _OFFERS.search(text[one.end : other.start])
        and other.start - one.end < 40
        and not one.equals(other)
        and (units.agree(one.unit, other.unit) or not units.is_measure(other.unit))
        for one, other in pairwise(found)
    )


def _results(text: str) -> list[Amount]:
    """The numbers that stand alone: no bound, no term of a sum, and no part of a list or of "2 hours 30 minutes"."""
    found = _numbers(text)
    listed = {
        place
        for one, other in pairwise(found)
        if _LISTED.fullmatch(text[one.end : other.start])
        for place in (one.start, other.start)
    }
    return [one for one in found if one.start not in listed and _stands_alone(one, text)]


def _stands_alone(amount: Amount, text: str) -> bool:
    before, after = text[: amount.start], text[amount.end :]
    if is_term(amount, text) or _BOUND_BEFORE.search(before) or _BOUND_AFTER.match(after):
        return False
    if _AT_LEAST.search(before) and not _NEED.search(before):
        return False
    exclaims = after == "!" and (amount.unit or len(before.split()) > 1)
    return not _OPERAND_BEFORE.search(before) and bool(exclaims or not (_OPERAND_AFTER.match(after) or after == "!"))
