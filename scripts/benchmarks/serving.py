"""The host's CPU time for `tools/call`, `tools/list` and a relayed call over HTTP, beside its peers'.

Sixteen keep-alive clients send each batch, and check every reply. Only the front process is measured.
"""

import asyncio
import json
import secrets
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias

import aiohttp
import orjson

from scripts.benchmarks.measuring import Comparison, Front, WrongReply, cpu_seconds, fronts, peer_python, sized

CLIENTS, ROUNDS = sized((16, 15), (2, 1))
FASTMCP = "fastmcp==4.2.10"
STATELESS, HANDSHAKE = "2026-07-28", "2025-11-25"
BACKEND = Path(__file__).with_name("fronts") / "backend.py"
_US = {"name": "bench", "version": "1"}
_ENVELOPE = {"protocolVersion": STATELESS, "clientInfo": _US, "clientCapabilities": {}}
_META = {f"io.modelcontextprotocol/{key}": value for key, value in _ENVELOPE.items()}
_numbers = count()


class Client:
    def __init__(self, http: aiohttp.ClientSession, front: Front, revision: str) -> None:
        self.http, self.front, self.revision = http, front, revision
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

    async def greet(self) -> None:
        if self.revision == HANDSHAKE:
            await self.request("initialize", {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": _US})
            await self._post({"method": "notifications/initialized"}, {})
        self.headers["MCP-Protocol-Version"] = self.revision

    async def request(self, method: str, params: dict[str, Any]) -> Any:
        routing = {}
        if self.revision == STATELESS:
            routing = {"Mcp-Method": method} | ({"Mcp-Name": params["name"]} if "name" in params else {})
            params = params | {"_meta": _META}
        number = next(_numbers)
        reply = orjson.loads(await self._post({"id": number, "method": method, "params": params}, routing))
        if reply.get("id") != number or "result" not in reply:
            raise WrongReply(f"{self.front.process.args!r} answered {method} with {str(reply)[:500]}")
        return reply["result"]

    async def _post(self, message: dict[str, Any], routing: dict[str, str]) -> bytes:
        body = orjson.dumps({"jsonrpc": "2.0", **message})
        async with self.http.post(self.front.url, data=body, headers=self.headers | routing) as response:
            if session := response.headers.get("mcp-session-id"):
                self.headers["Mcp-Session-Id"] = session
            reply = await response.read()
            return reply.rpartition(b"\ndata: ")[2] if response.content_type == "text/event-stream" else reply


Work: TypeAlias = Callable[[Client], Awaitable[None]]


async def echo(tool: str, client: Client) -> None:
    text = secrets.token_hex(16)
    result = await client.request("tools/call", {"name": tool, "arguments": {"text": text}})
    if result.get("isError") or result["content"] != [{"type": "text", "text": text}]:
        raise WrongReply(f"{client.front.process.args!r} echoed {text} as {str(result)[:500]}")


async def list_tools(expected: list[Any], client: Client) -> None:
    if (await client.request("tools/list", {}))["tools"] != expected:
        raise WrongReply(f"{client.front.process.args!r} listed other tools than the pool's.")


async def batch(clients: list[Client], work: Work, each: int) -> float:
    """The front's CPU seconds for one request."""

    async def repeat(client: Client) -> None:
        for _ in range(each):
            await work(client)

    before = cpu_seconds(pid := clients[0].front.process.pid)
    await asyncio.gather(*map(repeat, clients))
    return (cpu_seconds(pid) - before) / (each * len(clients))


async def rounds(*entrants: tuple[Front, str, Work, int]) -> list[list[float]]:
    """Each entrant's times. They take turns, so that a change in the machine's load meets all."""
    async with aiohttp.ClientSession() as http:
        batches = []
        for front, revision, work, each in entrants:
            clients = [Client(http, front, revision) for _ in range(CLIENTS)]
            for client in clients:
                await client.greet()
            await batch(clients, work, max(1, each // 4))
            batches.append(partial(batch, clients, work, each))
        times = [[await run() for run in batches] for _ in range(ROUNDS)]
    return [list(column) for column in zip(*times, strict=True)]


async def tools_of(front: Front) -> list[Any]:
    async with aiohttp.ClientSession() as http:
        await (client := Client(http, front, STATELESS)).greet()
        return list((await client.request("tools/list", {}))["tools"])


async def measure(running: dict[str, Front], tools: list[Any], revision: str) -> None:
    call, listing = partial(echo, "bench__echo7"), partial(list_tools, tools)
    ours, floor, fastmcp = await rounds(
        (running["calls"], revision, call, 50),
        (running["starlette"], STATELESS, call, 50),
        (running["fastmcp"], revision, call, 5),
    )
    print(Comparison(f"tools/call, {revision}", "Starlette echo", ours, floor, 0.5))
    print(Comparison(f"tools/call, {revision}", "FastMCP", ours, fastmcp, 4), flush=True)
    ours, sdk = await rounds((running["pool"], revision, listing, 4), (running["sdk"], revision, listing, 1))
    print(Comparison(f"tools/list, {revision}", "SDK's server", ours, sdk, 10), flush=True)
    ours, proxy = await rounds(
        (running["calls"], revision, partial(echo, "relay__echo"), 20),
        (running["proxy"], revision, partial(echo, "echo"), 2),
    )
    print(Comparison(f"relayed call, {revision}", "FastMCP's proxy", ours, proxy, 3), flush=True)


def main() -> None:
    shared = [f"{name}=={version(name)}" for name in ("mcp", "starlette", "uvicorn", "uvloop", "httptools")]
    peers: list[str | Path] = [peer_python("serving", FASTMCP, *shared), "-m", "scripts.benchmarks.fronts.peers"]
    host = [sys.executable, "-m", "toolhall", "serve", "--port", "0"]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        registry, listed = Path(folder, "mcp.json"), Path(folder, "tools.json")
        relay = {"command": sys.executable, "args": [str(BACKEND)], "forks": "none"}
        servers = {"bench": {"module": "scripts.benchmarks.fronts.ours"}, "relay": relay}
        registry.write_text(json.dumps({"mcpServers": servers}))
        commands = {
            "pool": host,
            "calls": [*host, "--registry", registry, "--set", 'tools.only=["bench", "relay"]'],
            "starlette": [*peers, "starlette"],
            "fastmcp": [*peers, "fastmcp"],
            "proxy": [*peers, "proxy", BACKEND],
        }
        running = stack.enter_context(fronts(commands, FASTMCP_CHECK_FOR_UPDATES="off"))
        size = listed.write_bytes(orjson.dumps(tools := asyncio.run(tools_of(running["pool"]))))
        running |= stack.enter_context(fronts({"sdk": [*peers, "sdk", listed]}))
        print(f"{FASTMCP} {' '.join(shared)}. The pool has {len(tools)} tools, in {size // 1000} kB.")
        print(f"CPU time a request: ours, the peer's, and the median ratio of {ROUNDS} rounds with its range.")
        for revision in (STATELESS, HANDSHAKE):
            asyncio.run(measure(running, tools, revision))


if __name__ == "__main__":
    main()
