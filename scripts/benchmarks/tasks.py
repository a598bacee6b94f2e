"""Loading 100,000 rows of a task file and grading 10,000 replies, each against a tenth as many."""

import csv
import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import anyio
import psutil

from scripts.benchmarks.measuring import WrongReply, at_most, sized
from toolhall.host.records.base import JsonObject
from toolhall.host.records.tasks import Source, Submission, Task
from toolhall.host.records.world import World
from toolhall.tasks.file import load

ROWS, REPLIES = sized((100_000, 10_000), (200, 100))
WORDS = "A farmer packs eggs into boxes, and sells some of them at the market every day. " * 3


def _row(number: int) -> tuple[JsonObject, str]:
    """A task in one of four public shapes, with a reply. It is right if the number is even."""
    gold = random.Random(number).randrange(2, 10**6)
    said = gold + number % 2
    shapes = [
        ({"answer": f"{WORDS}\n#### {gold}"}, f"So the answer is ${said:,}."),
        ({"answer": "B", "choices": json.dumps([str(gold + n) for n in (1, 0, 2, 3)])}, f"Answer: {said}"),
        ({"answer": f"{gold}\\sqrt{{2}}"}, f"$\\boxed{{\\sqrt{{{2 * said**2}}}}}$"),
        ({"answer": f"Farm {gold}"}, f"**Answer:** the farm {said}."),
    ]
    cells, reply = shapes[number // 2 % len(shapes)]
    return {"question": f"{WORDS}{number}?", "choices": None, "level": number % 5} | cells, f"{WORDS}\n{reply}"


def _write(path: Path, count: int) -> Path:
    rows = [_row(number)[0] for number in range(count)]
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def _cpu() -> float:
    """With that of the workers which compare formulas."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def _seconds(work: Callable[[], object]) -> float:
    before = _cpu()
    work()
    return _cpu() - before


async def _no_world() -> World:
    raise WrongReply("A grader of answers asked for the world.")


async def _grade(tasks: list[Task], numbers: range) -> None:
    for number in numbers:
        task = tasks[number]
        grade = await task.grader.grade(Submission(task.brief.prompt, _row(number)[1], "completed", (), _no_world))
        if grade.score != 1 - number % 2:
            raise WrongReply(f"Task {task.id} scored {grade.score}: {grade.reason}")


def _compare(work: str, count: int, large: float, small: float) -> None:
    print(f"{work}: {large:.1f} s for {count:,} against {small:.2f} s for a tenth, {at_most(large / small, 12)}")


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        tasks = list(load(Source("bench", _write(Path(name, "few.jsonl"), 2 * REPLIES))).tasks)
        for suffix in ("jsonl", "csv"):
            files = [Source("bench", _write(Path(name, f"{size}.{suffix}"), size)) for size in (ROWS, ROWS // 10)]
            _compare(f"loading {suffix}", ROWS, *(_seconds(lambda file=file: load(file)) for file in files))
    # No reply is graded twice, and the first few start the worker.
    anyio.run(_grade, tasks, range(2 * REPLIES - 16, 2 * REPLIES))
    parts = (range(REPLIES), range(REPLIES, REPLIES + REPLIES // 10))
    _compare("grading", REPLIES, *(_seconds(lambda part=part: anyio.run(_grade, tasks, part)) for part in parts))


if __name__ == "__main__":
    run()
