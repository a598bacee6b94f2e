"""Each strategy on tasks whose odds can be worked out by hand."""

from functools import partial

import pytest

from tests.support.providers import serve_openai
from tests.support.studies import attempts, report, run
from tests.support.walks import Billing, entry, walk, write_walks

ONE = 1 / 4
OF_TWO = 1 - (1 - ONE) ** 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "script", "theory"),
    [
        (entry("adaptive", selector="pointwise", k=3), walk, 1 - (1 - ONE) ** 3),
        # Two of four agree only if they are right. A lone right one is picked one time in four.
        (entry("adaptive", selector="majority", k=4), walk, 1 - 0.75**4 - 4 * ONE * 0.75**3 * 3 / 4),
        (entry("refine", selector="pointwise", k=2, rounds=2), walk, OF_TWO + (1 - OF_TWO) * OF_TWO),
        # A mistake in the first step costs both steps, and one in the second only that.
        (entry("rewind", selector="pointwise", k=2), walk, ONE + ONE / 2 + 1 / 4 / 2),
        (entry("beam", selector="pointwise", width=1, branches=3, every=1), walk, (7 / 8) ** 2),
        (entry("beam", selector="blind.py:selector", width=1, branches=3, every=1), walk, ONE),
        (entry("beam", selector="blind.py:selector", width=2, branches=3, every=1), partial(walk, quits=True), ONE),
    ],
    ids=["approved", "agreed", "refine", "rewind", "beam", "blind beam", "blind beam, short failures"],
)
async def test_its_score_is_the_theorys_and_its_usage_the_bill(tmp_path, strategy, script, theory):
    with serve_openai(billing := Billing(script)) as server:
        folder = await run(write_walks(tmp_path, server.base_url, 120, strategy))
    (cell,) = (made := report(folder))["cells"]
    score = cell["pass_at"]["1"]
    assert (cell["errors"], list(cell["pass_at"])) == (0, ["1"])
    assert score["low"] <= theory <= score["high"] < score["low"] + 0.2
    spent = made["spend"]["openai/scripted"]["usage"]
    assert sum(one.usage.tokens for _, one, _ in attempts(folder)) == billing.total()
    assert spent["input_tokens"] + spent["output_tokens"] == billing.total()
