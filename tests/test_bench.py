import re
import subprocess

import pytest

from scripts.benchmarks.__main__ import groups
from tests.support.needs import ROOT, program, shared
from tests.support.sandboxes import debian_image, needs_sandbox

NEEDS = {"episodes": lambda: shared("data/tau2"), "sandboxes": lambda: (needs_sandbox(), debian_image())}


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("group", groups())
def test_each_group_gives_a_ratio(group):
    NEEDS.get(group, lambda: program("git"))()
    done = subprocess.run([ROOT / "scripts/bench", "--small", group], capture_output=True, text=True, timeout=590)
    assert done.returncode == 0, done.stderr
    assert re.search(r"\d times (as much|less|fewer)", done.stdout), done.stdout
    if group == "lengths":
        assert "sweep" in done.stdout
        assert len(re.findall(r"\d times (as much|as many|less)", done.stdout)) > 2


@pytest.mark.parametrize("group", groups())
def test_each_group_has_its_place_in_the_docs(group):
    assert re.search(rf"`[\w/ .-]*\b{group}`", (ROOT / "docs/performance.md").read_text(encoding="utf-8"))
