"""Suites and selectors in a user's own file. Graders and providers have their own tests."""

import pytest

from tests.support.cli import toolhall
from tests.support.providers import in_turn, serve_openai
from tests.support.studies import report, run, write_study
from toolhall import InputError

MINE = """
from toolhall import Brief, Grade, Grader, Ranking, Selector, Suite, Task, TaskSet

async def grade(submission):
    return Grade(score=submission.answer == "{gold}")

async def rank(choice):
    return Ranking(merit=[float(one.answer == "{liked}") for one in choice.candidates])

ones = Suite("Ones.", lambda source: TaskSet([Task(id="a", brief=Brief(prompt="Say."), grader=Grader(grade, "same"))]))
liking = Selector("Likes one answer.", rank)
"""
CHANGES = ('tasks=[{suite = "mine.py:ones"}]', "parallel.k=2", 'parallel.selectors=["mine.py:liking"]')


async def test_an_edited_file_never_shows_its_old_results(tmp_path):
    scores = []
    with serve_openai(in_turn("1", "2")) as server:
        study = write_study(tmp_path, server.base_url)
        for gold, liked in ("11", "12", "22"):
            (tmp_path / "mine.py").write_text(MINE.format(gold=gold, liked=liked))
            (cell,) = report(await run(study, *CHANGES))["cells"]
            scores.append(cell["selectors"]["mine.py:liking"]["score"]["value"])
    assert (cell["suite"], scores, len(server.requests)) == ("ones", [1, 0, 1], 2)


@pytest.mark.slow
async def test_select_takes_a_file_of_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serve_openai(in_turn("1", "2")) as server:
        folder = await run(write_study(tmp_path, server.base_url), "parallel.k=2")
    for liked, score in (("1", 1), ("2", 0)):
        (tmp_path / "mine.py").write_text(MINE.format(gold="", liked=liked))
        toolhall("select", folder, "--selector", "mine.py:liking")
        own = {name: one for name, one in report(folder)["cells"][0]["selectors"].items() if "mine" in name}
        assert {name: one["score"]["value"] for name, one in own.items()} == {"mine.py:liking": score}


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mine.py", 'Write "mine.py:name"'),
        ("mine.py:likeing", "liking"),
        ("mine.py:ones", "has no toolhall.Selector 'ones'"),
        ("yours.py:liking", "the selector's file .*yours.py"),
    ],
)
async def test_a_wrong_name_is_refused_with_a_remedy(name, words, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    with pytest.raises(InputError, match=words):
        await run(write_study(tmp_path, "http://127.0.0.1:9"), f'parallel.selectors=["{name}"]')
