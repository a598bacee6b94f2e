"""How costs grow with an episode's length: a turn's CPU time, the store, and the model calls of a sweep."""

import tempfile
from functools import partial
from pathlib import Path

import toolhall
from scripts.benchmarks.harnesses.ours import stored_attempts, write_study
from scripts.benchmarks.harnesses.running import harness, instant_model
from scripts.benchmarks.harnesses.work import ALL_TOOLS, Work
from scripts.benchmarks.measuring import Comparison, WrongReply, at_most, sized
from toolhall.host.cli.terminal import run_async

ROUNDS = sized(3, 1)
SHORT, LONG = sized((20, 200), (4, 20))
TURNS = sized(400, 20)
"""Both lengths are given so many turns in all, so that a study's fixed costs weigh the same."""
BUDGETS = [sized(1000, 100) * size for size in (16, 32, 48, 64, 96, 128)]


def _lengths(url: str, tools: int) -> None:
    with harness("ours", url) as ours:
        ours(Work(tools, episodes=1, turns=2))
        empty = ours(Work(tools, episodes=1, turns=1)).stored
        rounds = [[ours(Work(tools, TURNS // turns, turns)) for turns in (LONG, SHORT)] for _ in range(ROUNDS)]
    long, short = ([cost.seconds for cost in costs] for costs in zip(*rounds, strict=True))
    print(Comparison(f"A turn of {LONG}, {tools} tools", f"a turn of {SHORT}", long, short, 0.5))
    more, fewer = ((cost.stored - empty) / TURNS for cost in rounds[0])
    print(f"  stored for a turn: {more:,.0f} bytes against {fewer:,.0f}, {at_most(more / fewer, 1.2)}")


def _sweep_calls(url: str, budgets: list[int]) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        study = write_study(url, Work(tools=5, episodes=1, turns=1000), folder, f"[sequential]\nbudgets = {budgets}")
        run_async(partial(toolhall.run_study, study, folder / "run"))
        answered = [one for one in stored_attempts(folder / "run") if one.branch and one.branch.reached and one.score]
        if len(answered) != len(budgets):
            raise WrongReply(f"Of {len(budgets)} budgets, {len(answered)} were reached and answered.")
        with toolhall.open_run(folder / "run") as stored:
            return sum(usage.requests for usage in stored.spent().values())


def run() -> None:
    with instant_model() as url:
        for tools in (5, ALL_TOOLS):
            _lengths(url, tools)
        six, largest = _sweep_calls(url, BUDGETS), _sweep_calls(url, BUDGETS[-1:])
    print(f"A sweep of six budgets: {six} model calls against {largest} for its largest, {at_most(six / largest, 1.3)}")


if __name__ == "__main__":
    run()
