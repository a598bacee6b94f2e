"""What an episode costs: the memory of 2,000 live ones, and the CPU time of forking one of tau2's."""

import copy
import gc
import json
import secrets
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
import httpx2
import psutil

import toolhall
from scripts.benchmarks.measuring import sized
from toolhall.host.endpoint.http import listen, serving
from toolhall.host.episode import Episode
from toolhall.host.gateway.app import open_app
from toolhall.host.gateway.state import AppState, open_state
from toolhall.host.records.base import JsonObject
from toolhall.host.records.tasks import Task
from toolhall.host.util.concurrency import gather
from toolhall.host.util.datasets import fetched
from toolhall.servers._lib.copy_on_write import Database
from toolhall.servers.airline.data import Airline
from toolhall.servers.retail.data import Retail
from toolhall.servers.telecom.state import Telecom
from toolhall.tasks.tau2 import suite

EPISODES = sized(2000, 8)
AT_ONCE = 8
FORKS, ROUNDS = sized((200, 7), (5, 1))
SHARED = Path(__file__).resolve().parents[3] / "shared/data/tau2"
DATABASES: dict[str, type[Database]] = {"airline": Airline, "retail": Retail, "telecom": Telecom}
_VERSION = "2026-07-28"
_META = {"io.modelcontextprotocol/protocolVersion": _VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


@dataclass(frozen=True)
class Probe:
    """A write that leaves an episode's own mark, and a read that must show it. All of a kind use the same row."""

    write: tuple[str, JsonObject]
    read: tuple[str, JsonObject]
    mark: str


def _probe(kind: str, number: int) -> Probe:
    mark = f"mark-{number}-end"
    if kind == "airline":
        trip, people = {"reservation_id": "Q69X3R"}, [{"first_name": mark, "last_name": "Lee", "dob": "1990-01-01"}]
        write = ("airline__update_reservation_passengers", trip | {"passengers": people})
        return Probe(write, ("airline__get_reservation_details", trip), mark)
    if kind == "retail":
        user = {"user_id": "noah_brown_6181"}
        address = dict.fromkeys(("address1", "address2", "city", "state", "country", "zip"), mark)
        return Probe(("retail__modify_user_address", user | address), ("retail__get_user_details", user), mark)
    if kind == "telecom":
        line = {"customer_id": "C1001", "line_id": "L1001"}
        write = ("telecom__refuel_data", line | {"gb_amount": number + 1})
        return Probe(write, ("telecom__get_details_by_id", {"id": "L1001"}), f'"data_refueling_gb": {number + 1}.0')
    return Probe(("files__write", {"path": "a.txt", "text": mark}), ("files__read", {"path": "a.txt"}), mark)


def _tasks(state: AppState, domain: str) -> list[Task]:
    return [task for _, task in state.tasks.tasks.values() if task.domain == domain] if state.tasks else []


@asynccontextmanager
async def _serving(state: AppState) -> AsyncIterator[httpx2.AsyncClient]:
    token = secrets.token_hex()
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    with listen("127.0.0.1", 0) as listener:
        async with (
            open_app(state, token) as app,
            serving(app, listener) as url,
            httpx2.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=120) as http,
        ):
            yield http


async def _call(http: httpx2.AsyncClient, url: str, name: str, arguments: JsonObject) -> str:
    params = {"name": name, "arguments": arguments, "_meta": _META}
    reply = await http.post(
        url,
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        headers={"MCP-Protocol-Version": _VERSION, "Mcp-Method": "tools/call", "Mcp-Name": name},
    )
    result = json.loads(reply.raise_for_status().text.rpartition("\ndata: ")[2])["result"]
    if result.get("isError"):
        raise RuntimeError(f"{name} failed: {result}")
    return str(result["content"][0]["text"])


async def _bytes_each(state: AppState, folder: Path, count: int) -> tuple[float, float]:
    """The growth and the whole size of this process, client included, once all are open and each has written."""
    tasks = {domain: _tasks(state, domain) for domain in DATABASES}
    kinds = [*DATABASES, "no task"]
    async with _serving(state) as http:

        async def start(number: int) -> tuple[JsonObject, Probe]:
            kind = kinds[number % len(kinds)]
            body = {"task": tasks[kind][number % len(tasks[kind])].id} if kind in tasks else {}
            opened, probe = (await http.post("/episodes", json=body)).raise_for_status().json(), _probe(kind, number)
            await _call(http, opened["mcp_url"], *probe.write)
            return {key: opened[key] for key in ("id", "mcp_url")}, probe

        async def finish(live: tuple[JsonObject, Probe]) -> None:
            opened, probe = live
            if probe.mark not in (text := await _call(http, opened["mcp_url"], *probe.read)):
                raise RuntimeError(f"An episode lost its write, or holds another's: no {probe.mark} in {text}")
            (await http.post(f"/episodes/{opened['id']}/finish", json={"answer": probe.mark})).raise_for_status()

        gc.collect()
        before = psutil.Process().memory_info().rss
        episodes = await gather(start, range(count), AT_ONCE)
        held = psutil.Process().memory_info().rss
        await gather(finish, episodes, AT_ONCE)

    with toolhall.open_run(folder) as stored:
        keys = [task for cell in stored.manifest.cells for task in cell.tasks]
        answers = [attempt.answer for task in keys for attempt in stored.attempts(task) if attempt.grade]
    if sorted(answers) != sorted(probe.mark for n, (_, probe) in enumerate(episodes) if kinds[n % len(kinds)] in tasks):
        raise RuntimeError("The graded attempts are not those of the episodes that were finished.")
    return (held - before) / count, held / count


async def _fork_ratio(state: AppState, domain: str) -> tuple[float, float]:
    """CPU seconds of a deep copy and of a fork, after the reference solution that makes the most calls."""
    solved = []
    for task in _tasks(state, domain)[: sized(None, 2)]:
        async with state.episode() as episode:
            solved.append((await _solve(task, episode), task))
    async with state.episode() as episode:
        await _solve(max(solved, key=lambda pair: pair[0])[1], episode)
        database = episode.state(DATABASES[domain])
        copying, forking = [], []
        for _ in range(ROUNDS):
            # The collector's pauses depend on all else that the process holds, and would mostly hit the copies.
            gc.disable()
            began = time.process_time()
            deep = copy.deepcopy(database)
            between = time.process_time()
            forks = [await episode.fork() for _ in range(FORKS)]
            forking.append((time.process_time() - between) / FORKS)
            copying.append(between - began)
            gc.enable()
            for fork in forks:
                if fork.state(type(database)).differences(deep if fork is forks[0] else database):
                    raise RuntimeError(f"A fork of {domain} differs from its parent.")
                await fork.close()
            del deep
    return min(copying), min(forking)


async def _solve(task: Task, episode: Episode) -> int:
    await episode.set_up(task)
    if task.reference:
        await task.reference(episode)
    return len(episode.calls)


@dataclass(frozen=True)
class Costs:
    growth_each: float
    whole_each: float
    """Bytes. Growth can hide in pages that were already free, so the whole process is the upper bound."""
    copy_and_fork: dict[str, tuple[float, float]]
    """CPU seconds, by domain."""


async def measure(count: int = EPISODES) -> Costs:
    data = fetched("tau2", suite.downloads) or SHARED
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "study.toml").write_text(f'[[tasks]]\nsuite = "tau2"\ndata = {json.dumps(str(data))}\n', "utf-8")
        async with open_state(folder / "study.toml", out=folder / "run") as state:
            # Memory comes first: the copies leave freed pages, which would hide growth.
            growth, whole = await _bytes_each(state, folder / "run", count)
            return Costs(growth, whole, {domain: await _fork_ratio(state, domain) for domain in DATABASES})


def run() -> None:
    costs = anyio.run(measure)
    sizes = f"{costs.growth_each / 1e6:.3f} MB each, or {costs.whole_each / 1e6:.3f} with the whole process"
    print(f"{EPISODES:,} live episodes, none lost or crossed: {sizes} (target: at most 1)")
    for domain, (copying, forking) in costs.copy_and_fork.items():
        times = f"{forking * 1e6:.1f} us against {copying * 1e6:,.0f} us" + "; target: 100" * (domain != "telecom")
        print(f"A fork in {domain}: {copying / forking:,.0f} times less than a deep copy ({times})")


if __name__ == "__main__":
    run()
