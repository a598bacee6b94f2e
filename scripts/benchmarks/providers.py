"""Studies against simulated providers: refusals under a rate limit, and the prompt cache's hit rate."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import toolhall
from scripts.benchmarks.harnesses.ours import stored_attempts, write_study
from scripts.benchmarks.harnesses.work import ALL_TOOLS, Work
from scripts.benchmarks.measuring import WrongReply, sized
from tests.support.providers import serve_openai
from tests.support.providers_load import AtOnce, Bucket, PromptCache
from toolhall.host.cli.terminal import run_async
from toolhall.host.models.limiter import PERMITS, Feedback, Permits, shared_limiter

TASKS, K, AT_ONCE = sized(20, 1), 8, 80
LIMITS: dict[str, Callable[[], AtOnce | Bucket]] = {
    "8 at once": partial(AtOnce, 8, 1),
    "8 a second": partial(Bucket, 8, 16, 1, tells=False),
    "8 a second, with headers": partial(Bucket, 8, 16, 1, tells=True),
}


class _Unlimited:
    """Each request retries alone, as with the providers' SDKs."""

    def __init__(self, name: str) -> None:
        self._permits = count()

    async def acquire(self) -> int:
        return next(self._permits)

    def release(self, permit: int, feedback: Feedback) -> None:
        pass


def _study(script: object, tools: int, tasks: int, at_once: int, model: str = "") -> tuple[int, float]:
    """How many attempts were lost, and the hit rate in the report."""
    with tempfile.TemporaryDirectory() as name, serve_openai(script, max_tools=None) as server:
        folder = Path(name)
        study = write_study(server.base_url, Work(tools, tasks, turns=1), folder, f"[parallel]\nk = {K}", model)
        run_async(partial(toolhall.run_study, study, folder / "run", [f"limits.concurrency={at_once}"]))
        if len(attempts := stored_attempts(folder / "run")) != tasks * K:
            raise WrongReply(f"{len(attempts)} attempts were stored, not {tasks * K}.")
        with toolhall.open_run(folder / "run") as stored:
            (spend,) = toolhall.build_report(stored).spend.values()
    return sum(attempt.ending != "completed" for attempt in attempts), spend.cache_hit_rate or 0


def run() -> None:
    for way, setting in (("in order", ""), ("all at once", "cache = false")):
        lost, rate = _study(PromptCache(1), ALL_TOOLS, tasks=4, at_once=4 * K, model=setting)
        print(f"{4 * K} first turns with {ALL_TOOLS} tools, {way}: a cache hit rate of {rate:.0%}, {lost} lost")
    ways: dict[str, Callable[[str], Permits]] = {"limiter": shared_limiter, "retries alone": _Unlimited}
    for limit, make in LIMITS.items():
        refusals = []
        for way, permits in ways.items():
            PERMITS.set(permits)
            began = time.monotonic()
            lost, _ = _study(provider := make(), tools=5, tasks=TASKS, at_once=AT_ONCE)
            seconds = time.monotonic() - began
            print(f"{limit:26}{way:14}{provider.refusals:5} refusals, {lost:3} of {TASKS * K} lost, {seconds:.1f} s")
            refusals.append(provider.refusals)
        print(f"  the limiter meets {refusals[1] / max(1, refusals[0]):.0f} times fewer refusals")


if __name__ == "__main__":
    run()
