"""Starting a bubblewrap sandbox, running a command in it and removing it, against `docker run`."""

import os
import shutil
import statistics
import subprocess
import time

import anyio

from scripts.benchmarks.measuring import Comparison, WrongReply, sized
from toolhall.host.cli.terminal import run_async
from toolhall.host.episode import Episode
from toolhall.host.pool.pool import Pool
from toolhall.host.sandbox import SandboxOptions
from toolhall.servers import terminal

ROUNDS, OURS_A_ROUND = sized((9, 5), (1, 1))
COMMAND, OUTPUT = "echo $((6 * 7))", "42"
IMAGE = os.environ.get("TOOLHALL_TEST_IMAGE", "debian:bookworm-slim")


async def _ours(pool: Pool) -> float:
    began = time.perf_counter()
    async with Episode(pool) as episode:
        result = await episode.call("terminal__run", {"command": COMMAND})
    if result.fault or OUTPUT not in result.text.split():
        raise WrongReply(f"The sandbox said: {result.text}")
    return time.perf_counter() - began


async def _theirs(docker: str) -> float:
    began = time.perf_counter()
    command = [docker, "run", "--rm", "--network", "none", IMAGE, "bash", "-c", COMMAND]
    done = await anyio.run_process(command, stdin=subprocess.DEVNULL, check=False)
    if done.stdout.decode().strip() != OUTPUT:
        raise WrongReply(f"`docker run` needs an engine, and the image {IMAGE}. It said: {done.stderr.decode()}")
    return time.perf_counter() - began


async def run() -> None:
    if not (docker := shutil.which("docker")):
        raise SystemExit("There is no `docker` to compare with. Install it, or name the other groups.")
    pool = Pool({"terminal": terminal.server}, options=[SandboxOptions(backend="bubblewrap", network=False)])
    ours, theirs = [], []
    # The time is that on the clock, since most of Docker's is spent in its engine.
    for _ in range(1 + ROUNDS):
        ours.append(statistics.median([await _ours(pool) for _ in range(OURS_A_ROUND)]))
        theirs.append(await _theirs(docker))
    print(Comparison("A sandbox and one command", "docker run", ours[1:], theirs[1:], 12))


if __name__ == "__main__":
    run_async(run)
