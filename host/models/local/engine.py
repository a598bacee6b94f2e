"""Running llama.cpp servers, and which of them gets each prompt."""

import json
import os
import secrets
import tempfile
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import anyio

from toolhall.host.models.local.catalog import Weights
from toolhall.host.models.local.child import running
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ContextOverflow, ModelError, RunError
from toolhall.host.util.concurrency import gather

REPLY_COST = 250
"""Writing a short reply takes about as long as reading this many characters."""
REREADING = 4
"""Reading on a busy server holds up other requests too, so it counts this many times. An idle one's time is free."""


@dataclass
class Server:
    url: str
    key: str = field(repr=False)
    turn: anyio.Lock = field(default_factory=anyio.Lock)
    backlog: int = 0
    recent: deque[str] = field(default_factory=lambda: deque(maxlen=32))

    def unread(self, text: str) -> int:
        """How many characters of a prompt are probably not in its cache."""
        shared = (os.path.commonprefix([text, seen]) for seen in self.recent)  # noqa: RUF071 - text, not paths
        return len(text) - max(map(len, shared), default=0)


def choose(servers: list[Server], text: str) -> tuple[Server, int]:
    """The server that is best placed for a prompt, and the work that it means there."""

    def cost(option: tuple[Server, int]) -> int:
        server, unread = option
        return server.backlog + REREADING * unread if server.backlog else unread

    server, unread = min(((server, server.unread(text)) for server in servers), key=cost)
    return server, unread + REPLY_COST


@dataclass(frozen=True)
class Engine:
    servers: list[Server]
    session: aiohttp.ClientSession

    async def complete(self, body: JsonObject, timeout: float) -> JsonObject:  # noqa: ASYNC109 - the queue is not timed
        text = "".join(map(str, body["prompt"]))
        server, work = choose(self.servers, text)
        server.recent.append(text)
        server.backlog += work
        try:
            async with server.turn:
                with anyio.fail_after(timeout):
                    return await self._post(server, body)
        except TimeoutError:
            raise ModelError(f"The local model gave no reply within {timeout:g} s.") from None
        except aiohttp.ClientError as failure:
            raise RunError(
                f"The local model's server has stopped ({failure}), perhaps for lack of memory. "
                "State a smaller `window` or choose a smaller model, and run again."
            ) from None
        finally:
            server.backlog -= work

    async def _post(self, server: Server, body: JsonObject) -> JsonObject:
        headers = {"Authorization": f"Bearer {server.key}"}
        async with self.session.post(f"{server.url}/completion", json=body, headers=headers) as response:
            reply: JsonObject = json.loads(await response.text(errors="replace"))
        if error := reply.get("error"):
            kind = ContextOverflow if error.get("type") == "exceed_context_size_error" else ModelError
            raise kind(f"llama.cpp: {error.get('message')}")
        return reply


async def ensure(weights: Weights) -> Path:
    """The model's GGUF file, which is downloaded and converted if the cache lacks it."""
    if not os.path.exists(weights.path):  # noqa: PTH110 - `Path.exists` raises for a folder that cannot be read
        order = {
            "repository": weights.repository,
            "revision": weights.revision,
            "quantization": weights.quantization,
            "path": str(weights.path),
        }
        async with running(f"{__package__}.fetch", order) as problem:
            if problem is None:
                problem = "the conversion stopped early, perhaps for lack of memory. Try a smaller model."
        if problem:
            raise RunError(f"Cannot get {weights.repository}: {problem}")
    return weights.path


@asynccontextmanager
async def serving(path: Path, window: int, threads: int = 1) -> AsyncIterator[Server]:
    key = secrets.token_urlsafe(24)
    order = {"path": str(path), "window": window, "threads": threads, "key": key}
    with tempfile.TemporaryFile() as output:
        async with running(f"{__package__}.serve", order, output) as url:
            if url is None:
                output.seek(0)
                said = " ".join(output.read().decode(errors="replace").split())[-400:] or "no message"
                raise RunError(
                    f"llama.cpp cannot load {path} ({said}). Delete that file to have it made again. "
                    "An x86 processor needs AVX2."
                )
            yield Server(url, key)


@asynccontextmanager
async def open_engine(weights: Weights, window: int) -> AsyncIterator[Engine]:
    path = await ensure(weights)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    copies = min(cores, weights.copies)
    # A server's threads spin while they wait for each other, so it gets a second only where cores are to spare.
    threads = max(1, min(4, cores // (2 * copies)))
    async with AsyncExitStack() as stack:
        servers = await gather(stack.enter_async_context, [serving(path, window, threads) for _ in range(copies)])
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True), timeout=aiohttp.ClientTimeout(total=None)
        )
        yield Engine(servers, await stack.enter_async_context(session))
