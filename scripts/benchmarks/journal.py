"""The CPU time of a turn whose reply is stored as it comes, beside that of one whose reply is not."""

from scripts.benchmarks.harnesses.running import harness, instant_model
from scripts.benchmarks.harnesses.work import Work
from scripts.benchmarks.measuring import Comparison, sized

ROUNDS = sized(9, 1)
WORK = Work(tools=5, episodes=sized(10, 1), turns=20)


def run() -> None:
    with instant_model() as url, harness("ours", url) as ours, harness("forgetful", url) as forgetful:
        rounds = [(ours(WORK).seconds, forgetful(WORK).seconds) for _ in range(1 + ROUNDS)]
    kept, lost = zip(*rounds[1:], strict=True)
    print(Comparison("A turn, its reply stored", "not stored", kept, lost, round(1 / 1.2, 6)))


if __name__ == "__main__":
    run()
