"""Strategies in a study: what they are charged, what they cannot do, and what becomes of their faults."""

import itertools
import json
import re
import shutil
import time

import pytest

import toolhall
from tests.support import cli
from tests.support.needs import ROOT
from tests.support.providers import failure, serve_openai
from tests.support.studies import attempts, report, run, write_study
from tests.support.walks import Billing, entry, walk, write_walks
from toolhall.host.study.meter import CapReached

BEAM = entry("beam", selector="pointwise", width=2, branches=2, every=1)
ALL = BEAM + "".join(entry(name, selector="pointwise", k=2) for name in ("adaptive", "refine", "rewind"))


def own(folder, body, signature="search"):
    lines = "".join(f"    {line}\n" for line in body.strip().splitlines())
    (folder / "mine.py").write_text(f"async def strategy({signature}):\n{lines}")
    return entry("mine.py:strategy")


def essence(folder):
    return [(task, one.answer, one.usage, one.tree.nodes and len(one.tree.nodes)) for task, one, _ in attempts(folder)]


@pytest.mark.slow
async def test_each_strategy_has_a_cell_of_independent_submissions(tmp_path):
    with serve_openai(walk) as server:
        body = "[parallel]\nk = 2\n" + BEAM + entry("beam", label="narrow", width=1, repeats=3)
        folder = await run(write_walks(tmp_path, server.base_url, 3, body))
    cells = report(folder)["cells"]
    assert [(cell["condition"].get("strategy"), *cell["attempts"].values()) for cell in cells] == [
        (None, 6, 0, 0),
        ("beam", 3, 0, 0),
        ("narrow", 9, 0, 0),
    ]
    lines = [json.loads(line) for line in cli.toolhall("export", folder, "--format", "jsonl").stdout.splitlines()]
    assert [line["independent"] for line in lines] == [True] * 18


async def test_the_tree_holds_every_branch_and_counts_a_shared_start_once(tmp_path):
    with serve_openai(billing := Billing()) as server:
        folder = await run(write_walks(tmp_path, server.base_url, 1, entry("beam", width=2, branches=2, every=1)))
    ((_, attempt, messages),) = attempts(folder)
    nodes = attempt.tree.nodes
    assert [node.start for node in nodes] == [0, 0, 0, 0, 1, 1, 2, 2]
    assert sum(node.tokens for node in nodes) == attempt.usage.tokens == billing.total()
    assert len({body["seed"] for body in server.requests}) == len(server.requests) == 12
    cli.toolhall("merge", folder, shutil.copytree(folder, tmp_path / "copy"), "--out", tmp_path / "merged")
    for place in (folder, tmp_path / "merged"):
        with toolhall.open_run(place) as stored:
            shown = [stored.branch_messages(attempt, number) for number in range(len(nodes))]
        assert shown[attempt.tree.submitted] == messages
        for node, its in zip(nodes, shown, strict=True):
            assert sum(message.role == "assistant" for message in its) == node.turns
            assert node.parent is None or its[: node.shared] == shown[node.parent][: node.shared]


@pytest.mark.slow
async def test_a_judge_is_charged_at_its_own_price(tmp_path):
    with serve_openai(billing := Billing()) as server:
        judge = (
            f'[[judges]]\nname = "openai/judge"\nbase_url = "{server.base_url}"\nprice = {{input=5e6, output=5e6}}\n'
        )
        body = judge + entry("adaptive", selector="pointwise@openai/judge")
        study = write_walks(tmp_path, server.base_url, 4, body, "price = {input=1e6, output=1e6}")
        folder = await run(
            study,
        )
        planned = json.loads(cli.toolhall("plan", study, "--json", "--out", folder).stdout)
    cost = billing.total("scripted") + 5 * billing.total("judge")
    assert billing.total("judge")
    assert report(folder)["cells"][0]["outlays"][0]["cost"] * 4 == pytest.approx(cost)
    assert planned["total"]["cost"] == pytest.approx(cost)


@pytest.mark.slow
async def test_a_search_that_is_stopped_again_and_again_pays_for_nothing_twice(tmp_path):
    with serve_openai(billing := Billing()) as server:
        study = write_walks(tmp_path, server.base_url, 2, ALL)
        for cap in itertools.count(3000, 3000):
            try:
                folder = await run(study, f"limits.run_tokens={cap}")
                break
            except CapReached:
                pass
        stopped = billing.total()
        whole = await toolhall.run_study(study, tmp_path / "whole")
    assert cap > 12_000
    assert stopped == pytest.approx(billing.total() - stopped, rel=0.01)
    assert [one[:2] for one in essence(folder)] == [one[:2] for one in essence(whole)]
    assert sum(one.usage.tokens for _, one, _ in attempts(folder)) == stopped
    assert not any(one.restarted for _, one, _ in attempts(folder))


async def test_only_what_shapes_a_search_makes_it_run_again(tmp_path):
    with serve_openai(walk) as server:
        work = "return await search.start()"
        study = write_walks(tmp_path, server.base_url, 1, BEAM + own(tmp_path, work))

        async def requests(*changes):
            before = len(server.requests)
            await run(study, *changes)
            return len(server.requests) - before

        assert await requests()
        own(tmp_path, f"# A comment.\n{work}")
        assert await requests("strategies.1.label=other", "strategies.2.selector=consensus") == 0
        assert await requests("parallel.k=1") == 3
        assert await requests("strategies.1.every=2")
        own(tmp_path, f"await search.start()\n{work}")
        assert await requests() == 3


async def test_a_corrected_gold_answer_grades_a_submission_again_for_nothing(tmp_path):
    with serve_openai(walk) as server:
        study = write_walks(tmp_path, server.base_url, 4, BEAM)
        assert report(await run(study))["cells"][0]["mean"]["value"] > 0
        asked, tasks = len(server.requests), tmp_path / "tasks.jsonl"
        tasks.write_text(tasks.read_text().replace('"answer": "2"', '"answer": "3"'))
        assert (report(await run(study))["cells"][0]["mean"]["value"], len(server.requests)) == (0, asked)


async def test_a_fault_in_a_discarded_branch_is_an_error_even_if_the_strategy_hides_it(tmp_path):
    work = """
first, second = await search.start(), await search.start()
await first.run()
try:
    await second.run()
except Exception:
    pass
return first"""
    numbers = itertools.count()
    with serve_openai(lambda body: failure(500) if next(numbers) == 4 else walk(body)) as server:
        study = write_walks(tmp_path, server.base_url, 1, own(tmp_path, work))
        ((_, failed, _),) = attempts(await run(study))
        assert (failed.outcome, failed.usage.requests, len(failed.tree.nodes)) == ("model_error", 4, 2)
        ((_, mended, _),) = attempts(await run(study))
    assert (mended.outcome, mended.usage.requests, len(server.requests)) == ("completed", 6, 8)


@pytest.mark.parametrize(
    ("work", "words"),
    [
        ("raise KeyError('mine')", "KeyError: 'mine'"),
        ("return [await search.start()]", "returned list, and must return a branch"),
        ("one = await search.start()\nawait search.keep([])\nreturn one", "has discarded"),
        ("while True:\n    await search.keep([await search.start()])", "has not returned"),
    ],
)
async def test_a_broken_strategy_is_an_error_and_the_run_goes_on(tmp_path, monkeypatch, work, words):
    monkeypatch.setattr("toolhall.host.strategies.search.MOST_BRANCHES", 50)
    with serve_openai(walk) as server:
        found = attempts(await run(write_walks(tmp_path, server.base_url, 1, own(tmp_path, work) + BEAM)))
    assert [one.outcome for _, one, _ in found] == ["server_error", "completed"]
    assert words in found[0][1].detail


async def test_nothing_that_a_strategy_is_given_holds_the_gold_answer_or_a_grade(tmp_path):
    work = f"""
branch = await search.start()
await branch.run()
seen = [await branch.candidate(), await branch.transcript(), await search.rank([branch])]
seen += [(name, getattr(one, name)) for one in (search, branch) for name in dir(one) if not name.startswith("_")]
with open({str(tmp_path / "seen")!r}, "w") as file:
    file.write(repr(seen))
return branch"""
    with serve_openai(walk) as server:
        tasks = [{"id": "a", "prompt": "Count.", "answer": "unguessable"}]
        await run(write_study(tmp_path, server.base_url, tasks, own(tmp_path, work)))
    seen = (tmp_path / "seen").read_text()
    assert "Count." in seen
    assert not re.search("unguessable|grade|score|finish|Trial", seen)


async def test_a_hint_reopens_an_answer_and_no_selector_sees_it(tmp_path):
    work = """
branch = await search.start()
await branch.run()
assert branch.say(search.options["hint"]) and not branch.done
await branch.run()
assert "Look again" not in await branch.transcript()
return branch"""
    with serve_openai(lambda body: "2" if "Look again" in json.dumps(body) else "1") as server:
        body = own(tmp_path, work) + 'hint = "Look again"'
        ((_, attempt, messages),) = attempts(await run(write_walks(tmp_path, server.base_url, 1, body)))
    assert (attempt.score, [message.content for message in messages[2:]]) == (1, ["1", "Look again", "2"])


@pytest.mark.slow
async def test_a_branch_that_waits_for_a_free_request_loses_none_of_its_time(tmp_path):
    with serve_openai(lambda body: time.sleep(0.1) or "2") as server:
        body = entry("beam", width=4, branches=4) + "[limits]\nconcurrency = 1\nseconds = 1.2"
        ((_, attempt, _),) = attempts(await run(write_walks(tmp_path, server.base_url, 1, body)))
    assert [node.ending for node in attempt.tree.nodes] == ["completed"] * 16


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (entry("bean"), "unknown strategy 'bean'.*beam"),
        (entry("beam", widht=2), r"strategies\[1\]: unknown key 'widht'.*width"),
        (entry("adaptive", width=2), "unknown key 'width'"),
        (entry("beam", every=0), "every: input should be greater than or equal to 1"),
        (entry("beam") * 2, "two strategies are called 'beam'"),
        (entry("beam", selector="hybrid"), "needs stored selections"),
        (entry("beam", selector="probe"), "needs stored end states"),
        (entry("rewind", selector="majority@openai/other"), "asks no model"),
        (entry("beam") + '[[scaffolds]]\nname = "mine"\ncommand = ["true"]', "cannot pause or fork the scaffold"),
    ],
)
async def test_what_cannot_work_is_refused_before_any_request(tmp_path, body, words):
    with serve_openai(walk) as server, pytest.raises(toolhall.InputError, match=words):
        await run(write_walks(tmp_path, server.base_url, 1, body))
    assert server.requests == []


@pytest.mark.slow
def test_plan_gives_a_range_that_holds_what_each_strategy_then_uses(tmp_path):
    with serve_openai(walk) as server:
        study = write_walks(tmp_path, server.base_url, 3, "[parallel]\nk = 1\n" + ALL, "max_tokens = 20")
        plain, *planned = json.loads(cli.in_process("plan", study, "--json").stdout)["cells"]
        cli.in_process("run", study, "--out", tmp_path / "run")
    for expected, cell in zip(planned, report(tmp_path / "run")["cells"][1:], strict=True):
        assert expected["low"]["tokens"] < cell["tokens_per_attempt"] * 3 < expected["high"]["tokens"]
        assert expected["tokens"] > plain["tokens"]
    assert planned[0]["tokens"] > 4 * plain["tokens"]


@pytest.mark.slow
async def test_the_manuals_own_strategy_runs_from_a_file_beside_the_study(tmp_path):
    page = (ROOT / "docs/strategies.md").read_text()
    (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (listed,) = re.findall(r'```toml\n(\[\[strategies\]\]\nname = "halving.*?)```', page, re.DOTALL)
    (tmp_path / "halving.py").write_text(program)
    with serve_openai(walk) as server:
        study = write_walks(tmp_path, server.base_url, 20, listed.replace('"graded"', '"pointwise"'))
        (cell,) = report(await run(study))["cells"]
    assert len(program.splitlines()) <= 20
    assert (cell["errors"], cell["pass_at"]["1"]["low"] > 1 / 4) == (0, True)
