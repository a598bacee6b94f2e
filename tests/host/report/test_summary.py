"""The first screen, the comparisons behind it, and what rests on the same tasks."""

import csv
import io
import random

import lxml.html
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support.cli import in_process
from tests.support.providers import serve_openai
from tests.support.runs import at_budget, attempt, write_run
from tests.support.studies import report, write_study
from toolhall import build_report, open_run
from toolhall.host.records.attempts import Context, Tree
from toolhall.host.records.manifest import CellSelector
from toolhall.host.records.messages import Usage
from toolhall.host.records.selection import Ranking
from toolhall.host.report.render import figures, terminal
from toolhall.host.report.render.colours import numbers_of
from toolhall.host.report.render.tables import sections
from toolhall.host.report.stats.comparisons import paired
from toolhall.host.report.stats.forecast import extend


def built(folder):
    with open_run(folder) as run:
        return build_report(run)


def words(text):
    return " ".join(text.split())


def drawn(made, kind):
    return [plot for part in sections(made) for plot in figures.plots(part, numbers_of(made)) if plot.name == kind]


def model(name, rate, seed, tasks=60, k=4, **fields):
    draw = random.Random(seed)
    results = {str(task): [int(draw.random() < rate) for _ in range(k)] for task in range(tasks)}
    rankings = {
        "knows": {task: [*its] for task, its in results.items()},
        "guesses": {task: [draw.random() for _ in range(k)] for task in results},
    }
    return {"model": name, "results": results, "rankings": rankings, "k": k} | fields


@pytest.mark.slow
def test_two_models_take_one_screen_and_are_compared(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    weak = model("weak", 0.3, 1, skipped={"x": "no data"}, caveats=["Our own judge."])
    weak["results"]["0"][:2] = "model_error", attempt(0, cut_replies=1)
    text = in_process("report", write_run(tmp_path, weak, model("strong", 0.7, 2))).stdout
    assert len(text.splitlines()) <= 43
    for said in ("strong beats weak by 4", "1 model_error", "in no score: 1", "output limit: 1", "Our own judge"):
        assert said in words(text)
    assert words(text).endswith(f"Next: toolhall run {tmp_path}")
    first = report(tmp_path)["comparisons"][0]
    assert [first[key] for key in ("kind", "first", "second", "suite", "figure")] == [
        *("model", "weak", "strong", "suite", "pass@1")
    ]
    assert first["difference"]["value"] == pytest.approx(first["second_score"] - first["first_score"])
    assert "versions" not in text
    assert len(in_process("report", tmp_path, "--full").stdout.splitlines()) > 100


def test_many_cells_still_take_one_screen_and_the_page_opens_with_the_result(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    cells = [
        model(f"m{n}", n / 10, n, 20, 1, suite=f"s{s}", notes=[f"{n} " * 200]) for n in range(10) for s in range(4)
    ]
    text = in_process("report", write_run(tmp_path, *cells)).stdout
    assert len(text.splitlines()) <= 43
    assert "Of 180 comparisons of models" in text
    page = lxml.html.parse(tmp_path / "report.html").getroot()
    assert len(page.xpath("//table[not(ancestor::details)]")) <= 2
    assert len(page.xpath("//h2[.='Contents']/following-sibling::details")) > 40


@pytest.mark.parametrize(("tasks", "k", "comparisons"), [(10, 1, 1), (20, 1, 1), (40, 4, 1), (200, 1, 1), (30, 4, 6)])
def test_between_equal_models_a_difference_is_seldom_claimed(tasks, k, comparisons):
    draw, claimed = np.random.default_rng(0), 0
    for _ in range(1000):
        odds = draw.beta(1, 1, tasks)
        found = [
            paired((draw.binomial(k, odds) - draw.binomial(k, odds)) / k, 0.05 / comparisons)
            for _ in range(comparisons)
        ]
        claimed += any(one.low > 0 or one.high < 0 for one in found)
    assert claimed <= 60


@pytest.mark.slow
def test_a_report_of_equal_models_seldom_claims_a_difference(tmp_path):
    def equals(trial):
        return [model(name, 0.5, f"{trial}{name}", 20, 1, rankings={}) for name in "abc"]

    found = [built(write_run(tmp_path / str(trial), *equals(trial))).comparisons for trial in range(60)]
    assert {len(one) for one in found} == {3}
    assert sum(any(one.better for one in its) for its in found) <= 4


def test_a_difference_that_errors_make_is_not_claimed(tmp_path):
    failing = {"model": "a", "results": {str(n): ["model_error" if n % 2 else 1] for n in range(40)}}
    run = write_run(tmp_path, failing, {"model": "b", "results": {str(n): [1] for n in range(40)}})
    assert built(run).comparisons[0].better is None
    assert "errors may explain that" in words(in_process("report", run).stdout)


def test_a_strategy_meets_the_selector_at_its_own_spend_on_shared_tasks(tmp_path):
    used = Usage(input_tokens=250)
    submitted = attempt(1, usage=used, tree=Tree(usage={"model": used}))
    plain = {"results": {task: [1, 0, 0, 0] for task in "abc"}}
    plain["rankings"] = {"knows": dict.fromkeys("abc", Ranking(merit=(1, 0, 0, 0), approved=(True,) * 4))}
    search = {"results": {"a": [submitted], "b": [submitted], "c": []}, "condition": {"strategy": "beam"}}
    made = built(write_run(tmp_path, plain, search))
    (spending,) = made.spending
    assert (spending.tasks, spending.left_out, {one.score.tasks for one in spending.outlays}) == (2, 1, {2})
    assert (spending.outlays[-1].kind, spending.outlays[-1].gain.value) == ("strategy", 0.75)
    (rival,) = (one for one in made.comparisons if one.equal_spend)
    # An attempt and its verdict take 101.75 tokens, and pass@k is k / 4.
    assert (rival.first, rival.first_score) == ("knows of 2.5", pytest.approx(250 / 101.75 / 4))
    assert (made.pooled.cells, len(drawn(made, "spend"))) == (1, 1)


RESULTS = st.lists(st.sampled_from([0, 0, 1, 1, "model_error"]), max_size=5)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(st.lists(RESULTS, min_size=1, max_size=5), min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_no_selector_is_above_its_oracle_and_no_figure_mixes_tasks(tmp_path_factory, cells, draw):
    def cell(number, tasks):
        results = {str(task): its for task, its in enumerate(tasks)}

        def ranked(its):
            return Ranking(merit=[draw.random() + (one == 1) for one in its], whole_only=draw.random() < 0.2)

        labels = [label for label in "st" if draw.random() < 0.8]
        made = {one: {t: ranked(its) for t, its in results.items() if its and draw.random() < 0.8} for one in labels}
        return {"model": str(number), "results": results, "rankings": made}

    made = built(write_run(tmp_path_factory.mktemp("run"), *(cell(*pair) for pair in enumerate(cells))))
    for subject in (*made.cells, made.pooled):
        if curves := subject.curves:
            picks = [(k, pick.score) for its in curves.selectors.values() for k, pick in its.items()]
            assert {score.tasks for _, score in (*picks, *curves.oracle.items())} == {curves.tasks}
            assert all(score.value <= curves.oracle[k].value + 1e-9 for k, score in picks)
            clean = [one for one in curves.oracle.values() if one.without_errors]
            assert len({one.tasks_without_errors for one in clean}) <= 1
    assert len({one.tasks for one in made.pooled.pass_at.values()}) <= 1
    for spending in made.spending:
        assert {one.score.tasks for one in spending.outlays} == {spending.tasks}
    for table in (block for part in sections(made) for block in part.blocks if hasattr(block, "rows")):
        if table.title.startswith(("Any of k", "Selector")):
            assert len({row[2].rstrip("†") for row in table.rows}) == 1
    assert terminal.render(made, "run")


def test_cells_of_four_and_five_attempts_are_pooled_at_four(tmp_path):
    pooled = built(write_run(tmp_path, model("a", 0.5, 1, 10, 4), model("b", 0.5, 2, 10, 5))).pooled
    assert [(k, one.tasks) for k, one in pooled.pass_at.items()] == [(k, 20) for k in "1234"]
    assert (pooled.selectors["knows"].k, pooled.selectors["knows"].score.tasks) == (4, 20)


def test_pass_at_k_without_errors_never_falls(tmp_path):
    results = {"easy": [1] * 4 + ["model_error"] * 4, "hard": [0] * 8}
    curve = built(write_run(tmp_path, {"results": results})).cells[0].pass_at.values()
    assert [one.without_errors and one.without_errors.value for one in curve] == [0.5] * 4 + [None] * 4


def test_a_summarised_sweep_is_drawn_along_its_whole_history(tmp_path):
    def point(result, budget, sent):
        return attempt(at_budget(result, budget), context=Context(sent=sent, history=budget, tools=0))

    sweep = [point(0.4, 1000, 900), point(0.6, 2000, 1900), point(0.5, 3000, 800), point(0.2, 4000, 700)]
    (plot,) = drawn(built(write_run(tmp_path, {"results": {"a": sweep}})), "budget")
    (axes,) = plot.figure.axes
    assert list(axes.lines[0].get_xdata()) == [1000, 2000, 3000, 4000]
    assert [text.get_text() for text in axes.texts] == ["1k", "2k", "3k", "4k"]


def test_words_agree_with_a_rise_that_too_few_tasks_show(tmp_path):
    results = {str(n): [at_budget(0, 1000), at_budget(int(n < 4), 2000)] for n in range(10)}
    ceiling = built(write_run(tmp_path, {"results": results})).cells[0].ceiling
    assert (ceiling.verdict, ceiling.change.value) == ("undetermined", 0.4)
    assert ceiling.reason.startswith("The last budget scores 40 points above the first, but with 4 of 10 tasks")


def test_a_gap_that_the_tasks_cannot_support_is_undetermined(tmp_path):
    cell = {
        "results": {"a": [1, 0, 0, 0], "b": [1, 1, 1, 0]},
        "rankings": {"s": {"a": [1, 0, 0, 0], "b": [0, 0, 0, 1]}},
    }
    for flags in ([], ["--full"]):
        text = in_process("report", write_run(tmp_path / str(len(flags)), cell), *flags).stdout
        assert ("undetermined" in text, "-300" in text) == (True, False)


def test_a_colour_follows_its_label_and_equal_points_stand_apart(tmp_path):
    both, second = model("a", 0.5, 1, 5), model("b", 0.5, 2, 5)
    both["rankings"]["guesses"] = both["rankings"]["knows"]
    del second["rankings"]["knows"]
    first, other, _ = (plot.figure.axes[0].lines for plot in drawn(built(write_run(tmp_path, both, second)), "k"))
    assert first[2].get_color() == other[1].get_color() != first[1].get_color()
    assert len({tuple(line.get_transform().transform(line.get_xydata()[-1])) for line in first[:3]}) == 3


def test_what_was_not_recorded_is_not_zero_and_an_import_is_complete(tmp_path):
    bare = [attempt(result, usage=Usage()) for result in (1, 0)]
    run = write_run(tmp_path, {"results": {"a": bare, "b": bare[:1]}, "source": "import", "k": 2})
    made, text = built(run), words(in_process("report", run, "--full").stdout)
    assert (made.cells[0].tokens_per_attempt, made.cells[0].calls, made.spending) == (None, None, [])
    assert "attempt: not recorded. Their tool calls: not recorded" in text
    assert ("unfinished" in text, "lack 1 of 4 attempts" in text) == (False, True)


def test_a_selector_that_holds_only_for_all_attempts_has_no_smaller_k(tmp_path):
    cell = {"results": {"a": [1, 0, 0, 0]}, "rankings": {"p": {"a": Ranking(merit=(1, 0, 0, 0), whole_only=True)}}}
    cell["selectors"] = {"p": CellSelector(name="p", identity="p", judge="judge")}
    selector = built(write_run(tmp_path, cell)).cells[0].selectors["p"]
    assert (list(selector.at), selector.k, selector.score.value) == (["1", "4"], 4, 1)


@pytest.mark.slow
def test_majority_has_no_preference_in_a_pair_and_hybrid_names_its_judges(tmp_path):
    def script(body):
        return f"Answer: {body['seed'] % 2}" if "tools" in body else '{"verdict": "correct"}'

    with serve_openai(script) as server:
        body = '[parallel]\nk = 6\nselectors = ["majority", "pointwise", "hybrid"]'
        in_process("run", write_study(tmp_path, server.base_url, body=body), "--out", tmp_path / "run")
    found = built(tmp_path / "run").cells[0].selectors
    assert (found["majority"].judging.prefers_right, found["pointwise"].judging.prefers_right.value) == (None, 0.5)
    assert (found["hybrid"].kind, found["hybrid"].judges) == ("self-choice", ("openai/scripted",))


def test_a_forecast_finds_the_pass_rate_of_known_odds():
    draw, inside = np.random.default_rng(0), 0
    for _ in range(20):
        ahead = extend(draw.binomial(4, draw.beta(1, 3, 300)), 4)
        inside += ahead["16"].low <= 16 / 19 <= ahead["16"].high
        assert list(ahead) == [str(k) for k in range(5, 17)]
        assert ahead["16"].high - ahead["16"].low < 0.3
    assert inside >= 17
    assert extend([0] * 30, 4)["8"].value < 0.01 < extend([0] * 30, 4)["8"].high


@pytest.mark.slow
def test_tables_for_a_paper_keep_text_as_text(tmp_path):
    name = r"=a|b_c & 100% <i>$x$</i> [l](u) \d"
    run = write_run(tmp_path, model(name, 0.5, 1, 5, 2), {"suite": "swept", "results": {"a": [at_budget(1, 1000)]}})
    markdown, latex, sheet = (
        in_process("report", run, "--table", form).stdout for form in ("markdown", "latex", "csv")
    )
    table = lxml.html.fromstring(MarkdownIt("commonmark").enable("table").render(markdown))
    assert (table.xpath("//td")[0].text_content(), len(table.xpath("//tr"))) == (name, 3)
    assert r"=a\textbar{}b\_c \& 100\% \textless{}i\textgreater{}\$x\$" in latex
    assert len({line.replace(r"\&", "").count("&") for line in latex.splitlines() if line.endswith(r"\\")}) == 1
    first, swept = csv.DictReader(io.StringIO(sheet))
    assert (first["model"], float(first["knows, k=2"])) == (f"'{name}", built(run).cells[0].pass_at["2"].value)
    assert (swept["budget"], swept["score"], swept["pass@1"]) == ("1000", "1.0", "")


def test_scores_are_grouped_by_any_column_and_exports_have_the_picks(tmp_path):
    tasks = [{"prompt": f"Task {n}", "answer": str(n % 2), "level": 10 - n % 2} for n in range(6)]
    with serve_openai(lambda body: "1") as server:
        study = write_study(tmp_path, server.base_url, tasks, '[parallel]\nk = 2\nselectors = "majority"')
        in_process("run", study, "--out", run := tmp_path / "run")
    rows = csv.DictReader(io.StringIO(in_process("report", run, "--by", "level", "--table", "csv").stdout))
    assert [(row["level"], row["tasks"], row["pass@1"]) for row in rows] == [("9", "3", "1.0"), ("10", "3", "0.0")]
    assert "100.0 [" in in_process("report", run, "--by", "level").stdout
    assert "level" in in_process("report", run, "--by", "levle", code=2).stderr
    assert '"selections":{"majority":{"picked":true,"share":0.5,' in in_process("export", run).stdout
