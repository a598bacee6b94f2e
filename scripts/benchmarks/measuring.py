"""What the benchmarks share: peers in environments of their own, another process's CPU time, and ratios."""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

from toolhall.host.util.places import cache_folder

T = TypeVar("T")
SMALL = "TOOLHALL_BENCH_SMALL"


def sized(whole: T, small: T) -> T:
    """The size of some work: `small` under `--small`, which only shows that a group still runs."""
    return small if os.environ.get(SMALL) else whole


class WrongReply(Exception):
    """A measured program did not do the work, so its time means nothing."""


def peer_python(name: str, *requirements: str) -> Path:
    """The interpreter of a cached environment that has these packages from PyPI, on our version of Python."""
    folder = cache_folder() / "bench" / name
    python, stamp = folder / "bin/python", folder / "installed"
    wanted = " ".join([sys.version, *requirements])
    if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing {' '.join(requirements)} into {folder}", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", python, *requirements], check=True)
        stamp.write_text(wanted)
    return python


def cpu_seconds(pid: int) -> float:
    """User and system time of one process, with its threads and without its children."""
    clock = ctypes.c_int()
    # Linux has a clock per process. What psutil reads there moves in steps of 10 ms.
    if sys.platform == "linux" and ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
        return time.clock_gettime(clock.value)
    return float(sum(psutil.Process(pid).cpu_times()[:2]))


@dataclass(frozen=True)
class Front:
    """A server in a process of its own."""

    process: subprocess.Popen[str]
    url: str


@contextmanager
def fronts(commands: dict[str, Sequence[str | Path]], **environment: str) -> Iterator[dict[str, Front]]:
    """Start servers side by side. Each prints its address as its first line."""
    processes: dict[str, subprocess.Popen[str]] = {}
    with tempfile.TemporaryFile("w+") as said:
        try:
            for name, command in commands.items():
                processes[name] = subprocess.Popen(
                    command, stdout=subprocess.PIPE, stderr=said, text=True, env=os.environ | environment
                )
            urls = {name: process.stdout and process.stdout.readline().strip() for name, process in processes.items()}
            if silent := [name for name, url in urls.items() if not url]:
                said.seek(0)
                raise RuntimeError(f"{', '.join(silent)} did not start:\n{said.read()[-3000:]}")
            yield {name: Front(processes[name], str(url)) for name, url in urls.items()}
        finally:
            for process in processes.values():
                process.terminate()
            for process in processes.values():
                try:
                    process.communicate(timeout=20)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.communicate()


@dataclass(frozen=True)
class Comparison:
    work: str
    peer: str
    ours: Sequence[float]
    theirs: Sequence[float]
    """CPU seconds for a unit of work in each round. Within a round the two are measured close in time."""
    target: float
    """How many times less ours should be. 0.5 allows twice the peer's."""

    def __str__(self) -> str:
        ratios = [theirs / ours for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        verdict = "met" if statistics.median(ratios) >= self.target else "MISSED"
        if self.target < 1:
            ratios, wording, target = [1 / ratio for ratio in ratios], "as much", f"at most {1 / self.target:g}"
        else:
            wording, target = "less", f"at least {self.target:g}"
        ours, theirs = (_duration(statistics.median(times)) for times in (self.ours, self.theirs))
        return (
            f"{self.work:28}{ours:>9}  {self.peer:16}{theirs:>10}  {statistics.median(ratios):7,.2f} times {wording}"
            f" ({min(ratios):.1f} to {max(ratios):.1f}); {target}: {verdict}"
        )


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e6:,.0f} us"


def at_most(ratio: float, target: float) -> str:
    return f"{ratio:.3g} times as much; at most {target:g}: {'met' if ratio <= target else 'MISSED'}"
