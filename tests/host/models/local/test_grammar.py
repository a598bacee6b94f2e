import json
import re

import jsonschema_rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.local_model import ODD_SCHEMAS, ORDER, VERDICT, tool, user
from toolhall.host.models.local.grammar import reply_grammar, turn_grammar
from toolhall.host.models.local.model import grammar_for
from toolhall.host.records.messages import Message
from toolhall.host.records.models import Request
from toolhall.host.records.tools import View

PIECE = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|\{[\d,]+\}|\w+|\S')


def rules_of(grammar):
    return {
        name: PIECE.findall(body) for name, body in (line.split(" ::= ", 1) for line in grammar.split("\n") if line)
    }


def pattern(grammar):
    """The grammar as a regular expression, without the values that nest in themselves."""
    rules = rules_of(grammar)

    def expand(piece, above):
        if piece.startswith('"'):
            return f"(?:{re.escape(piece[1:-1].encode().decode('unicode_escape'))})"
        if piece not in rules:
            return piece
        return "(?!)" if piece in above else f"(?:{''.join(expand(part, {*above, piece}) for part in rules[piece])})"

    return re.compile(expand("root", set()))


@pytest.mark.slow
@given(st.from_regex(pattern(turn_grammar([ORDER], answer=False)), fullmatch=True))
def test_every_call_that_the_grammar_allows_meets_the_schema(text):
    assert jsonschema_rs.is_valid(ORDER.input_schema, json.loads(text.removeprefix("Call: order ")))


@pytest.mark.parametrize(
    "arguments",
    [
        {"item": "tea", "count": -3},
        {"note": None, "item": 'caf\u00e9 "x"\\', "count": 0},
        {"item": "tea", "count": 10, "sizes": [1, 1]},
    ],
)
def test_valid_calls_are_allowed(arguments):
    text = f"Call: order {json.dumps(arguments, ensure_ascii=False)}"
    assert pattern(turn_grammar([ORDER], answer=False)).fullmatch(text)


def test_any_subset_of_optional_properties_is_allowed():
    allowed = pattern(reply_grammar({"properties": {"a": {"type": "null"}, "b": {"type": "null"}}}))
    assert all(allowed.fullmatch(json.dumps(dict.fromkeys(keys))) for keys in ("", "a", "b", "ab"))
    assert not allowed.fullmatch('{, "b": null}')


KEYWORDS = st.sampled_from(["type", "properties", "required", "items", "enum", "const", "anyOf", "allOf", "$ref"])
LEAVES = st.sampled_from(["object", "array", "string", "#", "#/items", None, True, 1]) | st.text(max_size=3)
ANYTHING = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner))


@given(st.sampled_from(ODD_SCHEMAS) | st.dictionaries(KEYWORDS, ANYTHING))
def test_any_schema_gives_a_grammar_whose_rules_are_all_defined(schema):
    for grammar in (turn_grammar([tool(schema)], answer=True), reply_grammar(schema)):
        rules = rules_of(grammar)
        assert all(rules.values())
        assert {piece for body in rules.values() for piece in body if piece.isalnum()} <= set(rules)


@pytest.mark.parametrize(
    ("replied", "settings", "expected"),
    [
        (False, {}, {"call"}),
        (True, {}, {"call", "answer"}),
        (False, {"tool_choice": "none"}, {"answer"}),
        (True, {"tool_choice": "none"}, {"answer"}),
        (False, {"reply_schema": VERDICT}, {"verdict"}),
    ],
)
def test_what_each_turn_allows(replied, settings, expected):
    messages = [user("Go."), *[Message(role="assistant", content="1"), user("Sure?", origin="press")] * replied]
    allowed = pattern(grammar_for(Request(messages, View([ORDER]), **settings)))
    replies = {
        "call": 'Call: order {"item": "tea", "count": 1}',
        "answer": "Answer: 12",
        "verdict": '{"verdict": "correct"}',
        "prose": "It is 12.",
    }
    assert {kind for kind, text in replies.items() if allowed.fullmatch(text)} == expected


def test_a_plain_conversation_is_free():
    assert grammar_for(Request([user("Hello")])) == ""
