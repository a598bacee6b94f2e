"""The reply to one POST: a JSON body, unless something must be said before the result, and then an event stream."""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

import anyio
import orjson
from starlette.types import Receive, Send

from toolhall.host.util.concurrency import cancel_scope

WATCH_SECONDS = 0.05
"""Watching for a disconnect takes a task, which costs as much as a quick call. So it starts up to this late."""
PING_SECONDS = 15
"""Proxies close a connection that stays silent."""

_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
]


def encode(value: object) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        # orjson refuses integers beyond 64 bits and deep nesting, which JSON allows.
        return json.dumps(value, separators=(",", ":")).encode()


class Watcher:
    """Starts the watch of the exchanges that are still open, with one timer for all."""

    def __init__(self) -> None:
        self.unwatched: set[ResponseStream] = set()
        self._due = False

    def add(self, exchange: "ResponseStream") -> None:
        self.unwatched.add(exchange)
        if not self._due:
            self._due = True
            asyncio.get_running_loop().call_later(WATCH_SECONDS, self._start)

    def _start(self) -> None:
        self._due = False
        while self.unwatched:
            self.unwatched.pop().watch()


class ResponseStream:
    """To the SDK's `ServerSession` it is a request's channel, on which the client can be told but not asked."""

    def __init__(
        self,
        receive: Receive,
        send: Send,
        headers: list[tuple[bytes, bytes]],
        progress_token: str | int | None,
        watcher: Watcher,
    ) -> None:
        self.work = cancel_scope()
        """Cancelled when the client disconnects."""
        self._receive, self._send, self._headers, self._token = receive, send, headers, progress_token
        self._streaming = self._over = False
        self._watcher = watcher
        self._watch: asyncio.Task[None] | None = None
        watcher.add(self)

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        params = {"progressToken": self._token, "progress": progress, "total": total, "message": message}
        await self.notify("notifications/progress", {key: value for key, value in params.items() if value is not None})

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: object = None) -> None:
        # A call that waits for its client's next round outlasts this exchange.
        if not self._over:
            await self._stream(_event(encode({"jsonrpc": "2.0", "method": method, "params": params})))

    def close(self) -> None:
        """Say nothing more but the reply."""
        self._over = True
        self._watcher.unwatched.discard(self)
        if self._watch:
            self._watch.cancel()

    async def reply(self, message: bytes, status: int) -> None:
        if self._streaming:
            message = _event(message)
        else:
            headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(message))]
            await self._send({"type": "http.response.start", "status": status, "headers": headers + self._headers})
        await self._send({"type": "http.response.body", "body": message})

    async def _stream(self, data: bytes) -> None:
        if not self._streaming:
            self._streaming = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM + self._headers})
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    def watch(self) -> None:
        self._watch = asyncio.create_task(self._until_disconnect())

    async def _until_disconnect(self) -> None:
        while True:
            with anyio.move_on_after(PING_SECONDS):
                while (await self._receive())["type"] != "http.disconnect":
                    pass
                self.work.cancel()
                return
            await self._stream(b": ping\r\n\r\n")


def _event(message: bytes) -> bytes:
    return b"event: message\r\ndata: %b\r\n\r\n" % message
