"""Finding the part of a reply that is marked as its final answer."""

import json
import re
from dataclasses import dataclass

from toolhall.host.records.reasoning import without_reasoning
from toolhall.host.util.patterns import lazy_pattern
from toolhall.verifiers.answers.boxes import last_boxed
from toolhall.verifiers.answers.labels import last_label, last_phrase

_TAG = lazy_pattern(r"<(/?)(?:final[_ -]?)?answer>|<\|(?:begin|(end))_of_box\|>", re.IGNORECASE)
_UNCLOSED = lazy_pattern(r"^ *<[^<>]+>\Z", re.MULTILINE)
_OR = lazy_pattern(r",?\s{0,4}or(?: maybe| perhaps)?\s{0,4}|, ")
_END_TOKEN = lazy_pattern(r"<\|(?:(?:begin|end)_of_solution|im_end|eot_id|endoftext)\|>|</s>")
_OTHER_ANSWER = r"(?:Or|Maybe|Perhaps|Alternatively|Actually|(?:It|That|This) (?:could|might|may) (?:also )?be)\b"
_AFTERWORD = lazy_pattern(
    # A line that ends with a colon leads to the answer, and another answer belongs to this one.
    r"(?<![:\s])[ \t\r]*\n[ \t\r]*\n(?!Or\b)"
    r"|\n[*_]{0,3}(?i:explanation|confidence|reason|reasoning|note|sources?)[*_]{0,3}:"
    # A whole sentence is a remark on the answer, unless it offers another.
    rf"|(?<!:)\n(?!{_OTHER_ANSWER})(?:[A-Z]\S* \S+ [^\n]+[.!?]|\((?i:(?!or\b|maybe))[A-Za-z]+ [^\n]+\)\.?)\r?$"
    r"|(?<=[.!]) (?:Let me know|I hope|Hope (?:this|that))\b|</?answer>",
    re.MULTILINE,
)
_CHEER = " \t\r\n\u2705\u2714\u2713\ufe0f\u220e\u25a0\U0001f389\U0001f60a\U0001f44d"
_RETRACTION = lazy_pattern(
    r"(?:^|(?<=[.!?] )|(?<=\.\.\.))[*( ]{0,3}(?:(?:no|wait|oops|sorry|hmm?|but|actually)[,.!]? ){0,3}"
    r"(?:(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))|I made an? (?:mistake|error)"
    r"|I was wrong|correction:|scratch that|(?:wait|actually),? no\b|no,? wait"
    r"|(?:actually|no|wait|sorry),? (?=it(?:'s| is| should be) \W{0,3}\d|\W{0,3}\d+\W{0,3}$))[,.!:;* ]{0,4}",
    re.IGNORECASE | re.MULTILINE,
)
_SECOND_THOUGHT = lazy_pattern(
    r"[\s$*.\\)\]]{0,12}((?:Or|Maybe|Perhaps|(?:But |Though )?[Ii]t (?:could|might|may) (?:also )?be),? "
    r"(?:maybe |perhaps |possibly )?(?:it(?:'s| is) |the answer is )?\W{0,3}(?:\d|[A-J]\b)[^\n]{0,80})"
)
_JSON_OPENING = lazy_pattern(r"\{\s{0,40}\"")
_JSON_KEYS = ("final_answer", "finalanswer", "final answer", "answer")
_LONGEST_JSON = 20_000


@dataclass(frozen=True)
class Found:
    text: str
    marked: bool = False
    """If not, it is all that the reply says."""
    boxed: bool = False


def final_answer(text: str) -> str:
    """What the last mark of an answer holds; without any, the whole reply. Reasoning is left out."""
    return find(text).text


def stated_answer(text: str) -> str:
    """The final answer, also where it is the `answer` of a JSON object that the message ends with."""
    return find(text, in_json=True).text


def find(reply: str, *, in_json: bool = False) -> Found:
    found = Found(_END_TOKEN.sub("", without_reasoning(reply)).strip())
    # One form may hold another, as in "Answer: \boxed{4}".
    for _ in range(4):
        inner = (_json_field(found.text) if in_json else None) or _last_marked(found.text)
        if inner is None or inner == found:
            break
        found = Found(inner.text, inner.marked, inner.boxed or found.boxed)
    return found


def _last_marked(text: str) -> Found | None:
    box, label = last_boxed(text), last_label(text)
    marks = [mark for mark in (_tagged(text), label and _following(text, label), box) if mark]
    # A bare heading or a label with nothing after it does not undo an answer in a box.
    if box:
        marks = [mark for mark in marks if mark[1].strip()]
    last = max(marks, key=lambda mark: mark[0], default=None)
    if phrase := last_phrase(text, last[0] if last else 0):
        last = said if (said := _following(text, phrase))[1] else last
    if last is None:
        return None
    end, answer = last
    # Within a label's own line, a retraction follows the answer that it takes back.
    retractions = list(_RETRACTION.finditer(text, end if last is box else max(0, end - len(answer)) + 1))
    if retractions:
        return Found(text[retractions[-1].end() :].strip())
    if other := _SECOND_THOUGHT.match(text, end):
        answer = f"{answer}\n{other[1]}"
    return Found(answer.strip(), marked=True, boxed=last is box)


def _tagged(text: str) -> tuple[int, str] | None:
    last: tuple[int, str] | None = None
    start = None
    offered: list[str] = []
    for tag in _TAG.finditer(text):
        closes = tag[1] or tag[2]
        if closes and start is not None:
            last = tag.end(), text[start : tag.start()]
            offered.append(last[1].strip())
        elif not closes and not (last and _OR.fullmatch(text, last[0], tag.start())):
            offered.clear()
        start = None if closes else tag.end()
    # A server that stops at the closing tag leaves it out.
    if start is not None and (unclosed := _UNCLOSED.search(text, max(0, start - 40), start)) and text[start:].strip():
        return len(text), text[unclosed.end() :]
    return (last[0], " or ".join(offered)) if last and len(set(offered)) > 1 else last


def _following(text: str, label: re.Match[str]) -> tuple[int, str]:
    rest = text[label.end() :].lstrip()
    answer = _AFTERWORD.split(rest, maxsplit=1)[0].rstrip()
    end = len(text) - len(rest) + len(answer)
    if answer.count("```") == 1:
        answer = answer.partition("```")[0] or answer
    answer = answer.rstrip(_CHEER) or answer
    # Emphasis that opened before the label, as in "**Answer: 4**", closes after the answer.
    line = text[max(0, label.start() - 40) : label.end()].rpartition("\n")[2]
    for sign in ("**", "__", "*", "_", "`"):
        if line.count(sign) % 2 and answer.count(sign) % 2:
            answer = re.sub(rf"{re.escape(sign)}(\.?)$|^{re.escape(sign)}", r"\1", answer, count=1)
    return end, answer


def _json_field(text: str) -> Found | None:
    tail = text[-_LONGEST_JSON:].rstrip("` \t\r\n")
    if not tail.endswith("}"):
        return None
    for _, opening in zip(range(20), _JSON_OPENING.finditer(tail), strict=False):
        try:
            # The second reading keeps a number as it was written.
            fields, written = (
                {key.lower(): value for key, value in json.loads(tail[opening.start() :], parse_float=number).items()}
                for number in (float, str)
            )
        except (ValueError, RecursionError):
            continue
        if (key := next((key for key in _JSON_KEYS if fields.get(key) is not None), None)) is None:
            return None
        value = written[key]
        return Found(value.strip() if isinstance(value, str) else json.dumps(fields[key], ensure_ascii=False), True)
    return None
