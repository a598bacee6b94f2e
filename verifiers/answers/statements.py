"""The sentence of a reply that states its answer, where no mark sets the answer itself apart."""

import re

from toolhall.host.util.patterns import lazy_pattern

_BREAK = lazy_pattern(
    r"(?:(?<=[.!?])|(?<=[.!?]\*\*))(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|Rs|vs)\.)(?<!\bMrs\.) +(?=[A-Z*(])"
    r"|(?<=[。\uff01\uff1f])|\n"
)
_DISPLAY = lazy_pattern(r"\\\[(?:(?!\\\[).){1,600}?\\\]|\$\$[^$]{1,600}\$\$", re.DOTALL)
_LEADS_ON = lazy_pattern(r"(:\**|\b(?:is|are|be|equals)|=) ?\n\s*")
_CALCULATOR = lazy_pattern(r"<<[^<>]{0,200}>>")
_BULLET = lazy_pattern(r"^(?:[-*•>]|#{1,6}|\d{1,2}[.)]) +")
_COURTESY = lazy_pattern(
    r"\W*(?:let me know|(?:I )?hope|feel free|please|if you|would you|do you|is there anything|thank|happy|good luck"
    r"|done\W*$|that's (?:it|all)|q\.?e\.?d|everything (?:checks out|seems to add up)[^\d]*$"
    r"|(?:(?:so|yes),? )?(?:I think |I believe )?(?:that|this)(?:'s| is) (?:the|my|our) (?:\w+ )?answer\W*$)|\W*$",
    re.IGNORECASE,
)
_REMARK = lazy_pattern(
    r"\W*(?:(?:double[- ])?check\b|verif|note\b|this (?:matches|checks|confirms|makes sense)|\()", re.I
)
_UNSETTLED = lazy_pattern(
    r"\b(?:maybe|perhaps|possibly|might|(?:may|could) (?:also )?be|not (?:\w+ )?(?:sure|certain)|unsure|unclear|guess"
    r"|(?:I|we) (?:can ?not|can't|could ?not|couldn't|do not|don't|give up|am stuck)|I'm stuck|unable|impossible"
    r"|(?:cannot|can't) be|(?:not enough|insufficient|more) information|sorry|wait|hmm|whether|suppose|assume"
    r"|(?:is|was|seems) (?:wrong|incorrect)|contradict\w*"
    r"|let(?:'s| us| me)|(?:I|we)(?: \w+)? (?:need|have) to|(?:I|we)(?:'ll| will| must| should| can now)"
    r"|(?:problem|question) (?:says|states|mentions|asks|gives)|(?:are|am) (?:given|told)|so far)\b"
    r"|^\W*(?:first|next|now,? (?:we|I)|then,? (?:we|I)|step \d|alternatively|or|we know|given that [^,]*$|if [^,]*$)\b"
    r"|[?\uff1f]\W*$|无法|不确定|可能",
    re.IGNORECASE,
)
_BROKEN_OFF = lazy_pattern(
    r"(?:[-+/=,:(\u00d7{\\]| \*|\.\.\.|…|\b(?:the|a|an|and|or|of|to|by|is|are|so|then|which|that|with|for|in|from|but"
    r"|plus|minus|times|she|he|we|they|has|have))$"
)
_ANOTHER = lazy_pattern(
    r"^\W*(?:or|maybe|perhaps|possibly|alternatively|actually|no|wait)\b|\b(?:could|might|may) (?:also )?be\b"
    r"|\balso (?:possible|correct|right)\b",
    re.IGNORECASE,
)
_READ_CHARACTERS = 6000


def sentences(text: str) -> list[str]:
    """A formula on lines of its own belongs to the sentence that leads to it."""
    text = _DISPLAY.sub(lambda formula: " ".join(formula[0].split()), _CALCULATOR.sub("", text).replace("\u2019", "'"))
    parts = _BREAK.split(_LEADS_ON.sub(r"\1 ", text.replace("\r", "")))
    return [_BULLET.sub("", part.strip()) for part in parts if part.strip()]


def opening(answer: str) -> str:
    """A marked answer without the sentences that explain it; all of it, if they offer another."""
    first, *rest = sentences(answer[:_READ_CHARACTERS]) or [""]
    explained = rest and all(len(one.split()) > 2 and not _ANOTHER.search(one) for one in rest)
    return first if explained and first.endswith((".", "!", "。", "**")) else answer


def closing(reply: str) -> str:
    """The statement that a reply concludes with. It has none if it gives up, wavers or stops in mid-working."""
    said = sentences(reply[-_READ_CHARACTERS:])
    while said and (_COURTESY.match(said[-1]) or (len(said) > 1 and _REMARK.match(said[-1]))):
        if re.search(r"\b(?:wrong|not|or|maybe)\b", last := said.pop()) and _REMARK.match(last):
            return ""
    if not said or _UNSETTLED.search(said[-1]) or _BROKEN_OFF.search(said[-1]):
        return ""
    # One line of a list of bare values is no conclusion.
    if len(said) > 1 and not any(re.search(r"[^\W\d]{2}|=", one) for one in said[-2:]):
        return ""
    return said[-1]
