"""The CPU time of a beam's turn beside a plain attempt's, and a search's memory as it discards more branches."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import toolhall
from scripts.benchmarks.harnesses.ours import stored_attempts, write_study
from scripts.benchmarks.harnesses.running import harness, instant_model
from scripts.benchmarks.harnesses.work import Work
from scripts.benchmarks.measuring import Comparison, WrongReply, at_most, sized
from toolhall.host.cli.terminal import run_async

ROUNDS = sized(7, 1)
WORK = Work(tools=5, episodes=sized(16, 8), turns=20)
LONG = Work(tools=5, episodes=1, turns=sized(60, 6))


def peak(url: str, every: int) -> tuple[int, int]:
    """The most bytes that a beam held, and its branches. Its turns and its width are the same at any `every`."""
    with tempfile.TemporaryDirectory() as name:
        study = write_study(url, LONG, Path(name), f'[[strategies]]\nname = "beam"\nevery = {every}')
        tracemalloc.start()
        run_async(partial(toolhall.run_study, study, Path(name, "run")))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        (attempt,) = stored_attempts(Path(name, "run"))
    if not (attempt.tree and attempt.score == 1):
        raise WrongReply("The beam did not solve its task.")
    return most, len(attempt.tree.nodes)


def run() -> None:
    with instant_model() as url:
        with harness("beam", url) as beam, harness("ours", url) as plain:
            rounds = [(beam(WORK).seconds, plain(WORK).seconds) for _ in range(1 + ROUNDS)]
        ours, theirs = zip(*rounds[1:], strict=True)
        print(Comparison("A turn of a beam", "a plain attempt", ours, theirs, round(1 / 1.5, 6)))
        # The first also pays for the imports.
        peak(url, LONG.turns)
        (few, fewer), (many, more) = peak(url, 20), peak(url, 2)
        print(f"Peak memory with {more} branches, against {fewer}: {at_most(many / few, 1.1)}")


if __name__ == "__main__":
    run()
