"""The demo's time on the clock, against the first release's. It needs the local model, and an idle machine."""

import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from scripts.benchmarks import release
from scripts.benchmarks.measuring import at_most, sized

SMALLEST = ("--set", "tasks.1.sample=1", "--set", "parallel.k=1", "--set", "sequential.budgets=[420]")
SMALLER_MODEL = ("--set", "models.1.name=local/smollm2-135m")


def seconds(folder: Path, changes: Sequence[str], variables: Mapping[str, str] | None) -> float:
    began = time.perf_counter()
    release.command(["demo", "--out", folder, *changes], variables)
    return time.perf_counter() - began


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides = {"new": None, "old": release.checkout(folder / "release")}
        # Only the last round counts, so that neither side pays for the download, or for compiling the code.
        for number, changes in enumerate(sized([SMALLEST, ()], [(*SMALLEST, *SMALLER_MODEL)])):
            ours, theirs = (seconds(folder / f"{side}-{number}", changes, sides[side]) for side in sides)
    print(f"The demo: {ours:.0f} s against {theirs:.0f} s in {release.COMMIT}, {at_most(ours / theirs, 0.667)}")


if __name__ == "__main__":
    run()
