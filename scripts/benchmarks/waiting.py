"""What a person or a client waits for: a stdio start, `--help`, and `run` with nothing left to do."""

import tempfile
from pathlib import Path

from scripts.benchmarks import release
from scripts.benchmarks.measuring import Comparison, WrongReply, cpu_seconds, sized
from scripts.benchmarks.starting import list_over_stdio, started

ROUNDS = sized(21, 1)
ONE_TOOL = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("one")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

server.run()
"""


def until_listed(least: int, *arguments: str) -> float:
    with started(*arguments) as process:
        if len(list_over_stdio(process)) < least:
            raise WrongReply(f"{process.args!r} listed fewer than {least} tools.")
        return cpu_seconds(process.pid)


def compared(work: str, peer: str, rounds: list[tuple[float, float]], target: float) -> Comparison:
    """The first round compiles the code and caches the list of tools, and does not count."""
    ours, theirs = zip(*rounds[1:], strict=True)
    return Comparison(work, peer, ours, theirs, target)


def run() -> None:
    host = ("-m", "toolhall", "serve", "--stdio")
    rounds = [(until_listed(300, *host), until_listed(1, "-c", ONE_TOOL)) for _ in range(1 + ROUNDS)]
    print(compared("serve --stdio to tools/list", "the SDK, one tool", rounds, round(1 / 1.1, 6)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old = release.checkout(folder / "release")
        rounds = [(release.command(["--help"])[0], release.command(["--help"], old)[0]) for _ in range(1 + ROUNDS)]
        print(compared("--help", release.COMMIT, rounds, 2))
        with release.scripted_study(folder, tasks=sized(30, 1), k=4) as study:
            new_run, old_run = (["run", study, "--out", folder / side] for side in ("new", "old"))
            rounds = [(release.command(new_run)[0], release.command(old_run, old)[0]) for _ in range(1 + ROUNDS)]
        print(compared("run with nothing to do", release.COMMIT, rounds, 2))


if __name__ == "__main__":
    run()
