"""The `tests` grader, in a real sandbox."""

import gzip
import json
import textwrap

import pytest

from tests.support.needs import shared
from tests.support.sandboxes import episode_on, needs_sandbox, no_backend, sandbox_options, sh  # noqa: F401
from toolhall.host.records.errors import GraderError
from toolhall.host.records.tasks import Submission
from toolhall.host.sandbox import SandboxSpec
from toolhall.host.workspace import Workspace
from toolhall.verifiers.code import code_of
from toolhall.verifiers.graders.tests import tests as by_tests

STARTER = 'import math\n\n\ndef half(n):\n    return n / 2\n\n\ndef area(width, height):\n    """Of a triangle."""\n'
BODY = "    if width < 0:\n        return None\n    return math.floor(half(width * height))\n"
CHECK = "def check(candidate):\n    assert candidate(3, 4) == half(12)\n    assert candidate(-1, 4) is None\n"
AREA = by_tests(CHECK, "area", STARTER, seconds=1)
WRONG = "def {}(*arguments):\n    return 'no'\n"

PROGRAMS = {
    "bare": "{code}",
    "fenced": "Here's one way:\n\n```python\n{code}\n```\n\nIt's O(n).",
    "no language": "```\n{code}\n```",
    "unclosed": "Sure.\n```py\n{code}",
    "usage and output": "```python\n{code}\n```\nUse:\n```python\nprint(nothing(1))\n```\nOutput:\n```\n[1, 2\n```",
    "own tests": "```python\n{code}\n```\n```python\nfrom mine import it\ndef test_it():\n    assert it()\n```",
    "corrected": "```python\n{wrong}```\nWait, that's wrong.\n```python\n{code}\n```",
    "answer last": "```python\n{code}\n```\n\nAnswer: the function above",
    "answer last, bare": "{code}\n\nAnswer: see above.",
    "answer first": "Answer: {code}",
    "answer first, fenced": "It's simple.\n\n**Answer:** ```python\n{code}\n```",
    "answer corrects": "```python\n{wrong}```\nNo.\nAnswer:\n{code}",
    "prose": "Here's the code (in Python):\n\n{code}\n\nThat's all: it works.",
    "future": "```python\nfrom __future__ import annotations\n{code}\ndef typed(x: Unknown): return x\n```",
    "main": "```python\n{code}\nif __name__ == '__main__':\n    raise SystemExit(input())\n```",
    "input": "```python\n{code}\ntyped = int(input('n? '))\nprint(typed)\n```",
    "reasoning": "<think>\n```python\n{wrong}```\n</think>\n{code}",
}
BODIES = {
    "bare": "{code}",
    "fenced": "```python\n{code}\n```",
    "answer last": "{code}\nAnswer: done",
    "answer first": "Answer:\n{code}",
    "prose": "Here's the body:\n\n{code}\nThat's all.",
    "reasoning": "<think>Hm.</think>\n{code}",
}


def replies(program, name, body=None):
    wrong = WRONG.format(name)
    found = {form: text.format(code=program, wrong=wrong) for form, text in PROGRAMS.items()}
    found["crlf"] = found["fenced"].replace("\r\n", "\n").replace("\n", "\r\n")
    found["in a list"] = "1. Write:\n\n" + textwrap.indent(f"```python\n{program}\n```", "   ")
    if body:
        found |= {f"body, {form}": text.format(code=body) for form, text in BODIES.items()}
        found |= {"body, stripped": body.strip(), "body, flush": f"```python\n{textwrap.dedent(body)}```"}
        found["body, stripped, answer last"] = f"{body.strip()}\n\nAnswer: done"
    return found


async def graded(episode, grader, reply):
    async def world():
        return episode

    return await grader.grade(Submission("Write it.", reply, "completed", (), world))


@pytest.fixture
async def episode():
    needs_sandbox()
    async with episode_on({"backend": "bubblewrap"}) as episode:
        yield episode


@pytest.mark.slow
@pytest.mark.parametrize(("body", "score"), [(BODY, 1), (BODY.replace("*", "+"), 0)])
async def test_every_form_of_reply_gets_the_grade_of_its_code(episode, body, score):
    forms = replies(f"def area(width, height):\n{body}", "area", body)
    grades = {form: await graded(episode, AREA, reply) for form, reply in forms.items()}
    assert {form: grade.score for form, grade in grades.items()} == dict.fromkeys(forms, score)
    reason = "The tests pass." if score else "A test failed: assert candidate(3, 4) == half(12)"
    assert {grade.reason for grade in grades.values()} == {reason}
    assert grades["usage and output"].extracted == f"def area(width, height):\n{body}".strip()


def published():
    folder = shared("data/datasets")
    for row in map(json.loads, gzip.decompress((folder / "HumanEval.jsonl.gz").read_bytes()).splitlines()):
        body = row["canonical_solution"]
        grader = by_tests(row["test"], row["entry_point"], row["prompt"])
        yield row["task_id"], grader, row["prompt"] + body, row["entry_point"], body
    for row in map(json.loads, (folder / "mbpp.jsonl").read_bytes().splitlines()):
        names = [line[4:].partition("(")[0].strip() for line in row["code"].splitlines() if line.startswith("def ")]
        name = next(name for name in names[::-1] if name in row["test_list"][0])
        yield row["task_id"], by_tests(row["test_list"], setup=row["test_setup_code"]), row["code"], name, None


@pytest.mark.slow
@pytest.mark.timeout(1200)
async def test_published_solutions_pass_and_wrong_ones_fail(episode):
    misgraded = []
    for task, grader, program, name, body in published():
        right = replies(program, name, body)
        wrong = replies(f"{program}\n{WRONG.format(name)}", name, body and "    return 'no'\n")
        for score, texts in ((1, right), (0, wrong)):
            # Forms that give the very same code are run once.
            for form in {code_of(texts[form]): form for form in right}.values():
                if (grade := await graded(episode, grader, texts[form])).score != score:
                    misgraded.append((task, form, grade.reason))
    assert misgraded == []


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("import sys; sys.exit(0)", "exited before"),
        ("import os; os._exit(0)", "exited before"),
        ("import os; print('passed', flush=True); os.write(3, b'[\"passed\", \"\"]\\n'); os._exit(0)", "exited before"),
        ("while True: print('x' * 999)", "limit of 1 s"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("import absent_package", "absent_package"),
        ("x = = 1", "does not compile"),
    ],
)
async def test_code_that_does_not_get_through_the_tests_fails(episode, line, reason):
    grade = await graded(episode, AREA, f"```python\ndef area(width, height):\n    {line}\n{BODY}```")
    assert (grade.score, reason in grade.reason) == (0, True), grade


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"import sys\ndef area(width, height):\n{BODY}sys.exit(0)", "exited before"),
        ("import os\nos._exit(0)", "exited before"),
        ("import time\ndef area(width, height):\n    time.sleep(999)", "limit of 0.2 s"),
        (f"def surface(width, height):\n{BODY}", "does not define `area`"),
        ("def half(n):\n    return None\ndef area(width, height):\n    return None", "A test failed"),
        (f"<think>\n```python\ndef area(width, height):\n{BODY}```", "no code"),
        (f"```python\ndef area(width, height):\n{BODY}```\nNo:\n```python\ndef area(w, h):\n    return (w", "compile"),
        ("I can't do that.", "no code"),
    ],
)
async def test_a_zero_says_why(episode, reply, reason):
    grade = await graded(episode, by_tests(CHECK, "area", STARTER, seconds=0.2), reply)
    assert (grade.score, reason in grade.reason) == (0, True), grade


async def test_the_names_of_the_code_and_of_the_tests_are_apart(episode):
    reply = "def check(n):\n    return n < 0\ndef area(w, h):\n    return None if check(w) else w * h / 2"
    assert (await graded(episode, AREA, reply)).score == 1


async def test_setup_may_use_the_classes_of_the_code(episode):
    grader = by_tests(["assert math.isclose(size(box), 2)"], setup="import math\nbox = Box()")
    assert (await graded(episode, grader, "class Box:\n    n = 2\ndef size(box):\n    return box.n")).score == 1


async def test_files_of_the_agent_shadow_no_module(episode):
    await sh(episode, "for name in json random fractions sitecustomize; do echo 'raise SystemExit' >$name.py; done")
    grader = by_tests("import fractions\nassert third(1) == fractions.Fraction(1, 3)")
    assert (
        await graded(episode, grader, "from fractions import Fraction\nthird = lambda n: Fraction(n, 3)")
    ).score == 1


async def test_the_order_of_a_set_does_not_change_between_gradings(episode):
    reply = "def f(text):\n    raise ValueError(''.join(set(text)))"
    assert len({(await graded(episode, by_tests("f('abcdefghij')"), reply)).reason for _ in range(3)}) == 1


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("assert f(",), "`tests` does not compile"),
        (("def check(candidate):\n    import absent_package", "f"), "absent_package"),
        (("assert f(1)", "", "", "import absent_package"), "`setup` imports"),
        (("assert f(1)", "", "1 / 0"), "`starter` raises ZeroDivisionError"),
        (("def test_f():\n    assert f(1) == 2",), "would pass any code"),
    ],
)
async def test_a_broken_task_is_no_fault_of_the_agent(episode, arguments, says):
    with pytest.raises(GraderError, match=says):
        await graded(episode, by_tests(*arguments), "def f(x):\n    return x")


async def test_a_sandbox_without_python_gives_no_grade():
    needs_sandbox()
    async with episode_on({"backend": "bubblewrap"}, SandboxSpec(env={"PATH": "/workspace"})) as episode:
        (episode.state(Workspace).root / "bash").symlink_to("/bin/bash")
        with pytest.raises(GraderError, match="no python3"):
            await graded(episode, AREA, BODY)


async def test_each_back_end_grades(sandbox_options):  # noqa: F811
    async with episode_on(sandbox_options) as episode:
        assert [(await graded(episode, AREA, body)).score for body in (BODY, "    return 6")] == [1, 0]


async def test_a_study_may_grade_unconfined():
    async with episode_on({"unconfined": True}) as episode:
        assert [(await graded(episode, AREA, body)).score for body in (BODY, "    return 6")] == [1, 0]


@pytest.mark.usefixtures("no_backend")
async def test_without_a_sandbox_nothing_runs(tmp_path):
    async with episode_on({}) as episode:
        with pytest.raises(GraderError, match="needs a sandbox"):
            await graded(episode, AREA, f"    open({str(tmp_path / 'ran')!r}, 'w')\n{BODY}")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "arguments", [([],), (" ",), ([1],), (3,), (CHECK,), (CHECK, "a b"), (CHECK, "area", "", "", 0)], ids=repr
)
def test_arguments_that_cannot_work_are_refused(arguments):
    with pytest.raises(ValueError, match=r"tests|entry point|seconds"):
        by_tests(*arguments)


def test_the_identity_follows_every_argument():
    changes = [{}, {"tests": "assert 2"}, {"entry_point": "f"}, {"starter": "x"}, {"setup": "x"}, {"seconds": 1}]
    assert len({by_tests(**{"tests": "assert 1"} | change).identity for change in changes}) == len(changes)
    assert (AREA.name, AREA.form.kind) == ("tests", "code")
