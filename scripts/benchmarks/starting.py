"""What it costs to be ready: `toolhall serve` with the whole pool, against the same tools on 35 stdio SDK servers."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import psutil

from scripts.benchmarks.measuring import at_most, sized
from toolhall.host.records.base import JsonObject

SERVERS = sized(35, 1)
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
# The least that an SDK server can cost: its definitions come ready-made, and it imports no library of its own.
_SDK_SERVER = """
import json, sys
import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def list_tools(context, params):
    with open(sys.argv[1], encoding="utf-8") as file:
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in json.load(file)])

async def main():
    server = Server("share", on_list_tools=list_tools)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


@dataclass(frozen=True)
class Cost:
    tools: int
    seconds: float
    resident: int
    """Bytes, with shared pages counted for each process."""
    proportional: int
    """Bytes, with shared pages divided among their users. Only Linux tells; elsewhere it is the private ones."""


@contextmanager
def started(*arguments: str) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, *arguments], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, encoding="utf-8"
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _line(process: "subprocess.Popen[str]") -> str:
    if process.stdout is None or not (line := process.stdout.readline()):
        raise RuntimeError(f"A server ended before it was ready: {process.args!r}")
    return line.strip()


def list_over_stdio(process: "subprocess.Popen[str]") -> list[JsonObject]:
    def send(method: str, **rest: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", "method": method, **rest}), file=process.stdin, flush=True)

    send("initialize", id=1, params=_HELLO)
    _line(process)
    send("notifications/initialized")
    send("tools/list", id=2)
    return list(json.loads(_line(process))["result"]["tools"])


def _list_over_http(url: str) -> list[JsonObject]:
    with httpx2.Client(headers={"Accept": "application/json, text/event-stream"}, trust_env=False, timeout=120) as http:

        def send(method: str, **rest: object) -> httpx2.Response:
            return http.post(url, json={"jsonrpc": "2.0", "method": method, **rest}).raise_for_status()

        http.headers["Mcp-Session-Id"] = send("initialize", id=1, params=_HELLO).headers["Mcp-Session-Id"]
        send("notifications/initialized")
        return list(json.loads(send("tools/list", id=2).text.rpartition("\ndata: ")[2])["result"]["tools"])


def _cost(tools: int, processes: Sequence["subprocess.Popen[str]"]) -> Cost:
    parents = [psutil.Process(process.pid) for process in processes]
    every = [process for parent in parents for process in (parent, *parent.children(recursive=True))]
    memory = [process.memory_full_info() for process in every]
    return Cost(
        tools,
        sum(sum(process.cpu_times()[:4]) for process in every),
        sum(used.rss for used in memory),
        sum(getattr(used, "pss", used.uss) for used in memory),
    )


def measure(servers: int = SERVERS) -> tuple[Cost, Cost]:
    """Ours and theirs, each once a client has listed every tool, and while the other is not running."""
    with started("-m", "toolhall", "serve", "--port", "0") as host:
        tools = _list_over_http(_line(host))
        ours = _cost(len(tools), [host])
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        running_servers, listed = [], 0
        for number in range(servers):
            (share := Path(folder, f"{number}.json")).write_text(json.dumps(tools[number::servers]), "utf-8")
            running_servers.append(running.enter_context(started("-c", _SDK_SERVER, str(share))))
            listed += len(list_over_stdio(running_servers[-1]))
        return ours, _cost(listed, running_servers)


def run() -> None:
    ours, theirs = measure()
    for name, cost in (("toolhall serve", ours), (f"{SERVERS} stdio SDK servers", theirs)):
        memory = f"{cost.resident / 1e6:,.0f} MB RSS, {cost.proportional / 1e6:,.0f} MB PSS"
        print(f"{name}, ready with {cost.tools} tools: {cost.seconds:.2f} s of CPU, {memory}")
    print(
        f"CPU time: {at_most(ours.seconds / theirs.seconds, 0.1)}\n"
        f"RSS: {at_most(ours.resident / theirs.resident, 0.1)}\n"
        f"PSS: {at_most(ours.proportional / theirs.proportional, 0.1)}"
    )


if __name__ == "__main__":
    run()
