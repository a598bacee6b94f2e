from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.runs import at_budget, write_run
from tests.support.studies import report
from toolhall.host.cli.report import show
from toolhall.host.records.manifest import CellSelector, ModelRecord
from toolhall.host.records.models import ModelSpec, Price
from toolhall.host.records.selection import Ranking
from toolhall.host.report.stats.stopping import chances


@given(st.lists(st.sampled_from([0, 1, 2, None]), min_size=1, max_size=6), st.integers(2, 4))
def test_the_chances_of_early_stopping_are_those_of_all_orders(groups, quorum):
    orders = list(permutations(range(len(groups))))
    drawn, picked = [0] * len(groups), [0] * len(groups)
    for order in orders:
        seen = Counter()
        for place in order:
            drawn[place] += 1 / len(orders)
            seen[groups[place]] += 1
            if groups[place] is not None and seen[groups[place]] == quorum:
                picked[place] += 1 / len(orders)
                break
    assert [list(one) for one in chances(tuple(groups), quorum)] == [pytest.approx(drawn), pytest.approx(picked)]


def test_early_stopping_gives_what_is_saved_and_lost(tmp_path):
    # Two right attempts agree and two wrong ones do: either pair is first in half of the orders, after 8/3 draws.
    ranking = Ranking(merit=(1, 1, 0, 0), groups=(0, 0, 2, 2))
    run = write_run(tmp_path, {"results": {"a": [1, 1, 0, 0]}, "rankings": {"s": {"a": ranking}}})
    stops = report(run)["cells"][0]["selectors"]["s"]["early_stopping"]
    values = {
        k: [one[name]["value"] for name in ("score", "lost", "attempts", "tokens_saved")] for k, one in stops.items()
    }
    assert values == {"2": pytest.approx([0.5, 0.5, 8 / 3, 1 / 3]), "3": pytest.approx([1, 0, 4, 0])}


def test_a_judges_rates_leave_out_errors_and_abstentions(tmp_path):
    approved = (True, None, True, False, False, True)
    ranking = Ranking(merit=(1, 0.5, 1, 0, 0, 1), approved=approved, verdicts=6, abstentions=1, firsts=3, seconds=1)
    run = write_run(tmp_path, {"results": {"a": [1, 1, 0, 0, 0, "model_error"]}, "rankings": {"s": {"a": ranking}}})
    judging = report(run)["cells"][0]["selectors"]["s"]["judging"]
    assert {name: one["value"] for name, one in judging.items() if name != "weighted"} == pytest.approx(
        {
            "approves_right": 1,
            "approves_wrong": 1 / 3,
            "prefers_right": 4.5 / 6,
            "prefers_first": 0.75,
            "abstains": 1 / 6,
        }
    )


@pytest.fixture
def both_scalings(tmp_path):
    def priced(name, price):
        return ModelRecord(spec=ModelSpec(name=name, price=Price(input=price, output=price)))

    alone, pairs = Ranking(merit=(1, 0, 0), approved=(True, False, False)), Ranking(merit=(1, 0, 0))
    cell = {
        "results": {"a": [1, 0, 0, at_budget(0, 1000), at_budget(1, 2000)]},
        "rankings": {"alone": {"a": alone}, "pairs": {"a": pairs}},
        "selectors": {name: CellSelector(name=name, identity=name, judge="judge") for name in ("alone", "pairs")},
        "suite": "../up",
    }
    return write_run(tmp_path / "run", cell, models={"model": priced("model", 1e6), "judge": priced("judge", 2e6)})


def test_outlays_include_the_judge_at_its_own_price(both_scalings):
    outlays = report(both_scalings)["cells"][0]["outlays"]
    assert {(one["selector"] or one["kind"], one["at"]): [one["tokens"], one["cost"]] for one in outlays} == {
        ("oracle", 1): [100, 100],
        ("oracle", 2): [200, 200],
        ("oracle", 3): [300, 300],
        ("alone", 2): pytest.approx([200 + 14 / 3, 200 + 28 / 3]),
        ("alone", 3): [307, 314],
        ("pairs", 3): [307, 314],
        ("sequential", 1000): [100, 100],
        ("sequential", 2000): [100, 100],
    }


@pytest.mark.slow
def test_figures_are_written_as_svg_and_pdf_with_their_captions(both_scalings, tmp_path, capfd):
    show(both_scalings, figures=tmp_path / "figures")
    files = {file.name: file.read_bytes() for file in (tmp_path / "figures").iterdir()}
    stems = [f"1-model-up-{name}" for name in ("k", "budget", "spend")]
    assert files.keys() == {f"{stem}.{form}" for stem in stems for form in ("svg", "pdf", "txt")}
    assert all(files[f"{stem}.pdf"].startswith(b"%PDF") for stem in stems)
    assert b"Cost for one task" in files["1-model-up-spend.svg"]
    assert b"Context ceiling: undetermined" in files["1-model-up-budget.txt"]
