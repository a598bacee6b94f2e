"""`toolhall report` at K = 64, and on 100,000 attempts whose transcripts cannot be read, against the first release."""

import json
import math
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from statistics import median

from scripts.benchmarks import release
from scripts.benchmarks.measuring import Comparison, WrongReply, at_most, sized
from toolhall.host.records.attempts import Attempt, Grade
from toolhall.host.records.manifest import Cell, CellSelector, CellTask, Manifest
from toolhall.host.records.messages import Message, Usage
from toolhall.host.records.selection import Ranking, Selection
from toolhall.host.store.database import FILE
from toolhall.host.store.writer import open_store

SMALL, LARGE = sized((10_000, 100_000), (80, 800))
K, ROUNDS = 8, sized(5, 1)


def _invent(folder: Path, attempts: int) -> float:
    """Store one cell with a selector, and return its mean score."""
    draw, passes = random.Random(0), 0
    tasks = [CellTask(id=str(n), series=f"{n:032x}", grader="grader") for n in range(attempts // K)]
    with open_store(folder) as store, store.transaction():
        for task in tasks:
            ease, ids = draw.random(), []
            for index in range(K):
                passes += (score := draw.random() < ease)
                usage = Usage(input_tokens=draw.randrange(1000, 90_000), output_tokens=draw.randrange(9000), requests=9)
                graded = {"grader": task.grader, "grade": Grade(score=score), "usage": usage}
                attempt = Attempt.model_validate(
                    {"series": task.series, "index": index, "ending": "completed"} | graded
                )
                ids.append(store.add_attempt(attempt, [Message(role="user", content="Question?")]).id)
            ranking = Ranking(merit=tuple(draw.random() for _ in ids))
            store.add_selection(Selection(series=task.series, selector="judge", attempts=tuple(ids), ranking=ranking))
        selectors = {"judge": CellSelector(name="judge", identity="judge")}
        cell = Cell(model="invented", suite="invented", tasks=tuple(tasks), k=K, selectors=selectors)
        store.put_manifest(Manifest(cells=(cell,)))
    # A report that asked for any transcript would now fail.
    with closing(sqlite3.connect(folder / FILE)) as db:
        db.execute("DROP TABLE messages")
    return passes / attempts


def _report(folder: Path, variables: Mapping[str, str] | None = None) -> tuple[float, str]:
    """With its page, which would not be drawn again if it were there."""
    (folder / "report.html").unlink(missing_ok=True)
    return release.command(["report", folder, "--json"], variables)


def _seconds(folder: Path, attempts: int, mean: float, variables: Mapping[str, str] | None = None) -> float:
    seconds, printed = _report(folder, variables)
    (cell,) = json.loads(printed)["cells"]
    if cell["attempts"]["independent"] != attempts or abs(cell["mean"]["value"] - mean) > 1e-9:
        raise WrongReply(f"The report on {attempts:,} attempts has another count or mean than the run.")
    return seconds


def _in_release(program: str, old: Mapping[str, str], folder: Path) -> str:
    done = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, **old},
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return done.stdout


def _numbers(found: object, place: str = "") -> dict[str, float]:
    if isinstance(found, dict | list):
        parts = found.items() if isinstance(found, dict) else enumerate(found)
        return {name: number for key, part in parts for name, number in _numbers(part, f"{place}/{key}").items()}
    return {place: found} if isinstance(found, float) else {}


def _many_attempts_a_task(folder: Path, old: Mapping[str, str]) -> None:
    with release.scripted_study(folder, tasks=sized(30, 2), k=sized(64, 4)) as study:
        _in_release(f"import anyio, toolhall; anyio.run(toolhall.run_study, {str(study)!r}, 'old')", old, folder)
    shutil.copytree(folder / "old", folder / "new")
    rounds = [(_report(folder / "new"), _report(folder / "old", old)) for _ in range(ROUNDS)]
    ours, theirs = ([seconds for seconds, _ in side] for side in zip(*rounds, strict=True))
    now, then = (_numbers(json.loads(text)["cells"]) for _, text in rounds[0])
    # A selector without a judge no longer has figures of judging.
    figures = [name for name in then if "/judging/" not in name]
    if differing := [name for name in figures if not abs(now.get(name, math.nan) - then[name]) < 1e-9]:
        raise WrongReply(f"{len(differing)} figures differ from the release's, such as {differing[0]}.")
    print(Comparison("report at K = 64", release.COMMIT, ours, theirs, 10))
    print(f"  {len(figures):,} figures are the same in both")


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        old = release.checkout(released := Path(name, "release"))
        _many_attempts_a_task(Path(name), old)
        runs = [(folder := Path(name, str(size)), size, _invent(folder, size), {}) for size in (SMALL, LARGE)]
        program = f"from scripts.benchmarks.reporting import Path, _invent; print(_invent(Path('run'), {LARGE}))"
        runs.append((released / "run", LARGE, float(_in_release(program, old, released)), old))
        small, large, earlier = zip(*([_seconds(*one) for one in runs] for _ in range(ROUNDS)), strict=True)
    print(Comparison(f"report on {LARGE:,} attempts", release.COMMIT, large, earlier, 3))
    print(f"  against {median(small):.1f} s on {SMALL:,}: {at_most(median(large) / median(small), 12)}")


if __name__ == "__main__":
    run()
