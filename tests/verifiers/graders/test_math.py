import subprocess
import sys

import anyio
import pytest

from tests.support.grading import score
from toolhall.host.records.errors import GraderError
from toolhall.verifiers.answers import symbolic
from toolhall.verifiers.graders import math


async def test_a_tower_of_powers_is_ended_and_the_next_answer_is_graded(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(symbolic, "SECONDS", 0.5)
        with pytest.raises(GraderError, match="took more than"):
            await score(math(r"\sqrt{2}"), r"\boxed{9^{9^{9^{9^9}}}}")
    assert await score(math(r"\sqrt{8}"), r"\boxed{2\sqrt{2}}") == 1


@pytest.mark.parametrize("form", ["{}", r"\text{{{}}}", r"1 + \operatorname{{{}}}(2)", r"\{{{}, 2\}}", "x = {}"])
async def test_an_answer_is_never_run(form, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert not await symbolic.same_formula("x + 1", form.format(code))
    assert not (tmp_path / "ran").exists()


def test_it_works_in_one_event_loop_after_another():
    assert [anyio.run(score, math("2x"), rf"\boxed{{x + {term}}}") for term in "xyx"] == [1, 0, 1]


@pytest.mark.slow
def test_a_program_needs_no_main_guard_and_never_loads_sympy(tmp_path):
    (program := tmp_path / "program.py").write_text(
        "import sys, anyio\n"
        "from toolhall.verifiers.answers.symbolic import same_formula\n"
        "from toolhall.verifiers.graders import math\n"
        "math('x + x')\n"
        "print(anyio.run(same_formula, '2x', 'x + x'), 'sympy' in sys.modules)\n"
    )
    done = subprocess.run([sys.executable, "-W", "error", program], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("True False\n", "")
