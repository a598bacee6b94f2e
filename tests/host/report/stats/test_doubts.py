"""A doubtful zero shows in the report, and its reason in the export."""

import csv
import io

import pytest

from tests.support.cli import toolhall
from tests.support.file_studies import answered, study_on, write_rows
from tests.support.providers import in_turn, serve_openai, verbatim
from tests.support.studies import report
from toolhall import run_study

K4 = '[parallel]\nk = 4\nselectors = ["majority"]\n[limits]\nconcurrency = 1'


def cut(text, tokens=300):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "length"}
    return verbatim({"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 5}})


@pytest.mark.slow
async def test_cut_replies_are_counted_beside_the_score(tmp_path):
    file = write_rows(tmp_path, {"prompt": "q", "answer": 18})
    cell, lines = await answered(tmp_path, file, in_turn(cut("First we"), "Answer: 18", cut(""), "Answer: 18"), body=K4)
    assert (cell["cut_replies"], [line["cut_replies"] for line in lines]) == (2, [1, 0, 1, 0])
    assert "cut at the model's output limit: 2" in toolhall("report", tmp_path / "runs/study").stdout


async def test_a_sweep_counts_each_cut_reply_once(tmp_path):
    file = write_rows(tmp_path, {"prompt": "q", "answer": 18})
    with serve_openai(lambda body: cut("First we", 300 * len(body["messages"]))) as server:
        body = "[sequential]\nbudgets = [1000, 1100, 3000]"
        run = await run_study(study_on(tmp_path, file, server.base_url, body=body))
    assert report(run)["cells"][0]["cut_replies"] == len(server.requests) > 3


@pytest.mark.parametrize(
    ("gold", "replies", "suspect"),
    [
        (18, ["Answer: 81", "Answer: 81.0", "Answer: $81", "Answer: 81"], True),
        ("David Seville", ["Answer: Ross, also known as David Seville", "Answer: Ross", "Answer: Al", "No."], True),
        (18, ["Answer: 81", "Answer: 82", "Answer: 81", "Answer: 81"], False),
        (18, ["Answer: 18"] * 4, False),
    ],
)
async def test_suspect_grades(tmp_path, gold, replies, suspect):
    file = write_rows(tmp_path, {"id": "t", "prompt": "q", "answer": gold})
    cell, _ = await answered(tmp_path, file, in_turn(*replies), body=K4)
    assert cell["suspect_grades"] == ["t"] * suspect


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cells", "replies"),
    [
        ({"answer": 18}, ["Answer: $18", "Answer: 18 dollars", "Answer: 18", "Answer: 20", "Answer: 20"]),
        ({"answer": r"\frac{1}{2}"}, [r"\boxed{\dfrac12}", "Answer: 0.5", "Answer: 1/2", "Answer: 2", "Answer: 2"]),
        ({"choices": ["cat", "dog"], "answer": 1}, ["Answer: (B)", "Answer: dog", "B", "Answer: A", "Answer: A"]),
    ],
)
async def test_votes_group_answers_as_the_grader_does_also_when_added_later(tmp_path, cells, replies):
    body = '[parallel]\nk = 5\nselectors = ["majority"]'
    await answered(tmp_path, write_rows(tmp_path, {"question": "q"} | cells), in_turn(*replies), body=body)
    toolhall("select", tmp_path / "runs/study", "--selector", "consensus")
    selectors = report(tmp_path / "runs/study")["cells"][0]["selectors"]
    assert {name: one["score"]["value"] for name, one in selectors.items()} == {"majority": 1, "consensus": 1}


async def test_no_grader_reads_the_reasoning(tmp_path):
    (tmp_path / "checks.py").write_text(
        "def has(submission): return '18' in submission.answer + submission.messages[-1].content"
    )
    file = write_rows(tmp_path, {"prompt": "q", "grader": "checks.py:has"}, {"prompt": "q", "answer": 18})
    _, lines = await answered(tmp_path, file, r"<think>\boxed{18}? No.</think> Answer: 17")
    assert [(line["outcome"], line["score"]) for line in lines] == [("completed", 0)] * 2


async def test_a_grader_that_calls_a_tool_outside_the_view_is_an_error(tmp_path):
    (tmp_path / "checks.py").write_text(
        "async def ask(submission):\n"
        "    return (await (await submission.world()).call('calculator__evaluate', {'expression': '1'})).text == '1'"
    )
    _, (line,) = await answered(tmp_path, write_rows(tmp_path, {"prompt": "q", "grader": "checks.py:ask"}), "Done.")
    assert line["outcome"] == "grader_error"
    assert "calculator__evaluate" in line["detail"]


async def test_an_export_says_why_an_answer_is_wrong(tmp_path):
    file = write_rows(tmp_path, {"question": "q", "answer": "Add them.\n#### 18", "level": 3})
    _, (line,) = await answered(tmp_path, file, "Therefore, the final answer is: 17")
    assert (line["extracted"], line["gold"], line["columns"]) == ("17", "18", {"level": 3})
    assert "does not match" in line["detail"] == line["reason"]
    (row,) = csv.DictReader(io.StringIO(toolhall("export", tmp_path / "runs/study", "--format", "csv").stdout))
    assert (row["extracted"], row["gold"], row["columns"]) == ("17", "18", '{"level":3}')


@pytest.mark.slow
async def test_a_private_file_stays_private(tmp_path):
    file = write_rows(tmp_path, {"question": "MARKER?", "answer": "MARKER gold", "note": "MARKER"})
    await answered(tmp_path, file, "Answer: MARKER", options="{ private = true }")
    run = tmp_path / "runs/study"
    shown = [("export", run), ("export", run, "--format", "csv"), ("report", run), ("plan", tmp_path)]
    assert ["MARKER" in toolhall(*words).stdout for words in shown] == [False] * 4
    assert "MARKER gold" in toolhall("export", run, "--reveal").stdout
