"""Replies as models write them, against gold answers as data sets ship them."""

from dataclasses import replace

import pytest

from scripts.measure_graders import measure
from tests.support.grading import Saying, score, submission
from tests.support.needs import shared
from tests.verifiers.replies import RIGHT, WRONG
from toolhall.host.records.messages import Message
from toolhall.verifiers.graders import choice, default, judge, math, number, pattern, text
from toolhall.verifiers.judge import ModelJudge, read_verdict, verdict_schema


@pytest.mark.parametrize(("gold", "reply", "right"), [(*one, 1) for one in RIGHT] + [(*one, 0) for one in WRONG])
async def test_a_reply(gold, reply, right):
    grader = default(gold)
    assert await score(grader, reply) == right
    if grader.form.kind in ("number", "math"):
        assert await score(math(gold), reply) == right


async def test_a_unit_is_not_another():
    assert [await score(number("5 m"), answer) for answer in ("5 km", "5 metres", "5")] == [0, 1, 1]
    assert [await score(number("5 GW"), answer) for answer in ("5 GW", "5 MW")] == [1, 0]


async def test_a_leading_zero_makes_a_code_unless_it_is_mathematics():
    assert [await score(default("007"), reply) for reply in ("Answer: 7", r"\boxed{7}")] == [0, 1]
    assert await score(math("007"), "Answer: 7") == 1


async def test_a_list_keeps_its_order_unless_it_is_mathematics():
    assert [await score(default("3, 5, 7"), reply) for reply in ("Answer: 7, 5, 3", r"\boxed{7, 5, 3}")] == [0, 1]


async def test_the_questions_own_number_is_no_conclusion():
    asked = replace(submission("So 4 boxes hold 48 eggs."), prompt="How many eggs do 4 boxes hold?")
    assert [(await default(gold).grade(asked)).score for gold in (48, 4)] == [1, 0]


async def test_a_reply_that_was_cut_off_concludes_nothing():
    cut = [Message(role="assistant", content="", stop="length")]
    assert [await score(default(13), "She has 16 - 3 = 13", messages=one) for one in (cut, ())] == [0, 1]
    assert await score(default(13), "Answer: 13\n\nThis is becau", messages=cut) == 1


@pytest.mark.parametrize("make", [default, text, number, math, pattern])
async def test_any_accepted_answer_passes_and_the_grade_says_what_was_read(make):
    grader = make(["41", "42"])
    assert (grader.name, grader.gold, grader.revision) == (make.__name__, ("41", "42"), 2)
    right, wrong = [await grader.grade(submission(f"Well.\nAnswer: {answer}")) for answer in ("42", "17")]
    assert (right.score, right.extracted, wrong.score, wrong.extracted) == (1, "42", 0, "17")
    assert wrong.reason == "The final answer '17' does not match."
    with pytest.raises(ValueError, match="empty"):
        make([])


def test_identities_are_those_that_name_stored_attempts():
    graders = [default("Lima"), default("1,234.50"), text("A07"), number("1/2", 0.1), number("5 km"), pattern("^a")]
    assert [grader.identity for grader in graders] == [
        "ef92c0f935922f972391128c946c8f3e",
        "d501b98b32d886f5b1865bdc880f4320",
        "f2eeb99e8a1bd124141dc7d93f9b7280",
        "a7cdacdf7dbd97615355d2fab6c38df0",
        "bf06ecfd4acac0156f48c0f1d924df7e",
        "25c11424d65bfcb756bd548bb5e839ca",
    ]


async def test_no_judge_reads_reasoning():
    schema = verdict_schema({"type": "string", "enum": ["correct", "incorrect"]})
    assert read_verdict('Hm.</think>{"verdict": "correct"}', schema) == {"verdict": "correct"}
    assert read_verdict('<think>\n{"verdict": "correct"}', schema) is None
    model = Saying("correct")
    assert await score(judge(["Lima", "Rimac"]), "<think>Cusco?</think>Lima", judge=ModelJudge(model)) == 1
    assert "Rimac" in model.prompts[0]
    assert "Cusco" not in model.prompts[0]


SPEEDS = ["20 km/h", r"$\frac{1}{2}$", "None of these", "A and B"]


@pytest.mark.parametrize(
    ("choices", "reply", "picked"),
    [
        (SPEEDS, "Answer: (b)", "B"),
        (SPEEDS, "Answer: 0.5", "B"),
        (SPEEDS, "Answer: B) 1/2", "B"),
        (SPEEDS, "Answer: none of these", "C"),
        (SPEEDS, "Answer: A and B", "D"),
        (SPEEDS, "So the train goes at 20 km/h.", "A"),
        (SPEEDS, "Answer: 20 km/h (A)", "A"),
        (SPEEDS, "Answer: B) 20 km/h", None),
        (SPEEDS, "Answer: 20 km/h (B)", None),
        (SPEEDS, "Answer: A. 25 km/h", None),
        (SPEEDS, "Answer: 20 mph", None),
        (SPEEDS, "Answer: E", None),
        (["2", "0", "1"], "Answer: 1", "C"),
        (["2", "0", "1"], "Answer: 3", None),
        (["B", "A", "AB", "O"], "Answer: A", "A"),
        (["B", "A", "AB", "O"], "Answer: (B) A", "B"),
        (["B", "A", "AB", "O"], "Answer: AB", "C"),
        (["B", "A", "AB", "O"], "Answer: O", "D"),
    ],
)
async def test_the_one_option_that_a_reply_picks(choices, reply, picked):
    passed = [letter for letter in "ABCD"[: len(choices)] if await score(choice(letter, choices), reply)]
    assert passed == ([picked] if picked else [])


async def test_several_right_letters_are_all_needed():
    replies = ["Answer: AC", "Answer: C, A", "答案\uff1aA、C", "Answer: A", "Answer: ABC", "Answer: A or C"]
    assert [await score(choice("AC", ["1", "2", "3", "4"]), reply) for reply in replies] == [1, 1, 1, 0, 0, 0]


def test_the_gold_option_is_a_letter_an_index_or_a_text():
    assert [choice(gold, ["2", "0", "1"]).gold for gold in ("B", 1, "1")] == [("B",), ("B",), ("C",)]
    for gold in ("D", 3, -1, "7", True):
        with pytest.raises(ValueError, match="names no option"):
            choice(gold, ["2", "0", "1"])


# The lines whose label is wrong, as a model judged on reading them. Replies that were cut off are not among them.
MISLABELLED = {
    "aime-amc-skythought-long": set(),
    "aqua-qwen3b": {36},
    "gsm8k-gpt3": set(),
    "gsm8k-qwen3b": set(),
    "math500-skythought": {88, 235, 312, 317, 393, 450, 484, 492, 545, 580, 583},
    "olympiadbench-skythought": {
        *(6, 37, 57, 60, 92, 93, 97, 109, 135, 360, 397, 409, 436, 536, 596),
        *(36, 130, 290, 352, 437, 528),
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", MISLABELLED)
async def test_grades_agree_with_the_fields_labels(name):
    count, differing = await measure(shared(f"data/graded/{name}.jsonl"))
    ours = [one for one in differing if one.line not in MISLABELLED[name]]
    assert len(ours) <= 0.02 * count
    assert [one.line for one in ours if not one.row["right"]] == []


async def test_no_wrong_answer_among_the_cases_passes():
    count, differing = await measure(shared("cases/answers.jsonl"))
    assert len(differing) <= 0.1 * count
    assert [one.line for one in differing if not one.row["right"]] == []
