"""BrowseComp, on invented rows that are encrypted as its makers' are."""

import base64
import hashlib

import pytest
from typer.testing import CliRunner

from tests.support.providers import calls, failure, serve_openai
from tests.support.searching import results, searxng, write_web_study
from tests.support.sites import serve_site
from tests.support.studies import attempts, is_judging, report, run
from toolhall.host.cli.application import application
from toolhall.host.records.errors import InputError
from toolhall.host.records.tasks import Source
from toolhall.tasks.browsecomp import load

ROWS = [
    ("Which  zebrafinch\nsang at the café in the long winter of that year?", "Quillon"),
    ("Which zebrafinch flew?", "Marlowe"),
    ("Which zebrafinch hid?", "Ossian"),
]


def encrypted(text, canary):
    data = text.encode()
    key = hashlib.sha256(canary.encode()).digest() * len(data)
    return base64.b64encode(bytes(a ^ b for a, b in zip(data, key, strict=False))).decode()


def table(rows=ROWS):
    lines = [f"{encrypted(q, f'c{n}')},{encrypted(a, f'c{n}')},Birds,c{n}\n" for n, (q, a) in enumerate(rows)]
    return "problem,answer,problem_topic,canary\n" + "".join(lines)


def test_rows_are_decrypted_however_the_file_was_saved(tmp_path):
    (tmp_path / "browse_comp_test_set.csv").write_text(table())
    (tmp_path / "saved.csv").write_text(table() + ",,,\n\n", encoding="utf-8-sig", newline="\r\n")
    clean, saved = (load(Source("test", path)) for path in (tmp_path, tmp_path / "saved.csv"))
    question = "Which zebrafinch sang at the café in the long winter of that year?"
    assert clean.tasks[0].id == hashlib.sha256(question.encode()).hexdigest()[:16]
    assert clean.tasks[0].brief.prompt.startswith(ROWS[0][0])
    assert [task.identity for task in saved.tasks] == [task.identity for task in clean.tasks]
    assert saved.data_version == clean.data_version
    assert "holds 3 questions" in clean.caveats[1]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (table().replace(",c1", ",wrong"), "line 3: cannot be decrypted"),
        (table() + "Plain text?,yes,Birds,c\n", "line 5: cannot be decrypted"),
        (table([("Who?", "")]), "line 2: has an empty cell"),
        (table([("Who?", "a"), ("Who?", "b")]), "line 3: repeats a question"),
        (table([]), "holds no questions"),
        ("", "has no column 'problem'"),
    ],
)
def test_a_broken_table_is_refused(tmp_path, text, problem):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=problem):
        load(Source("test", tmp_path / "a.csv"))


def script(body):
    last = body["messages"][-1]
    if is_judging(body):
        if "Ossian" in last["content"]:
            return failure(400, "refused: zebrafinch Ossian")
        return '{"verdict": "yes"}' if last["content"].count("Quillon") == 2 else '{"verdict": "no"}'
    assert [tool["function"]["name"] for tool in body["tools"]] == ["web__search"]
    found = [message["content"] for message in body["messages"] if message["role"] == "tool"]
    if last["role"] == "tool" or body.get("tool_choice") == "none":
        return f"<answer>{found[-1].split()[-1]}</answer>"
    return calls(("web__search", {"query": "zebrafinch"}))


@pytest.mark.slow
async def test_a_study_is_judged_and_its_words_stay_out_of_exports_and_the_report(tmp_path):
    (tmp_path / "a.csv").write_text(table())
    with serve_site({"/search": results("It was Quillon")}) as site, serve_openai(script) as model:
        await run(write_web_study(tmp_path, model.base_url, "browsecomp", "a.csv", searxng(site)))
    folder = tmp_path / "run"
    stored = [(attempt.budget, attempt.score, attempt.outcome) for _, attempt, _ in attempts(folder)]
    ends = [(1, "completed"), (0, "completed"), (0, "grader_error")]
    assert stored == [(budget, *end) for end in ends for budget in (None, None, 500, 900)]
    assert report(folder)["cells"][0]["pass_at"]["2"]["value"] == pytest.approx(1 / 3)

    def output(*arguments):
        return (
            CliRunner()
            .invoke(application(), [arguments[0], str(folder), *arguments[1:]], catch_exceptions=False)
            .stdout
        )

    exports = [output("export", "--format", form) for form in ("jsonl", "csv")]
    assert [text.count("grader_error") for text in exports] == [4, 4]
    assert exports[0].count('"score":1.0') == 4
    for text in (*exports, output("report"), output("report", "--json"), (folder / "report.html").read_text()):
        assert "browsecomp" in text
        assert not any(word in text for word in ("zebrafinch", "Quillon", "Marlowe", "Ossian"))
    assert all(word in output("export", "--reveal") for word in ("zebrafinch flew", "Quillon", "Ossian"))
