"""The CPU time of one agent turn, with 5 tools and with 300, against Inspect AI."""

from scripts.benchmarks.harnesses.running import harness, instant_model
from scripts.benchmarks.harnesses.work import ALL_TOOLS, Work
from scripts.benchmarks.measuring import Comparison, peer_python, sized

PEER = ("inspect-ai==0.3.298", "openai==3.76.1")
EPISODES, TURNS = sized((10, 20), (1, 2))
CASES = {5: (20, sized(3, 1)), ALL_TOOLS: (200, 1)}
"""The target and the rounds for each number of tools. With 300, one round takes the peer minutes."""


def run() -> None:
    python = peer_python("inspect", *PEER)
    with instant_model() as url, harness("ours", url) as ours, harness("peer", url, python) as peer:
        for tools, (target, rounds) in CASES.items():
            work = Work(tools, EPISODES, TURNS)
            for side in (ours, peer):
                side(work._replace(episodes=1, turns=2))
            # Ours is over so soon that one pause would decide a round, so it is the middle one of five.
            pairs = [(sorted(ours(work) for _ in range(5))[2], peer(work)) for _ in range(rounds)]
            mine, theirs = zip(*pairs, strict=True)
            seconds = [[cost.seconds for cost in costs] for costs in (mine, theirs)]
            print(Comparison(f"A turn with {work.tools} tools", "Inspect AI", seconds[0], seconds[1], target))
            peaks = mine[0].peak / 1e6, theirs[0].peak / 1e6
            print(f"  peak memory {peaks[0]:.0f} MB against {peaks[1]:.0f} MB: {peaks[1] / peaks[0]:.1f} times less")


if __name__ == "__main__":
    run()
