"""The SDK's handshake sessions over HTTP, for requests that are served beside it. Its private parts are met here."""

import asyncio
import math
from typing import Any

import anyio
from mcp import MCPError
from mcp.server.connection import Connection
from mcp.server.context import CallNext, HandlerResult
from mcp.server.streamable_http import REQUEST_CANCELLED, StreamableHTTPServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.dispatcher import coerce_request_id
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Message, Receive, Scope

from toolhall.host.endpoint.callers import Request, askable

_VERSIONS = {None, *(version.encode() for version in HANDSHAKE_PROTOCOL_VERSIONS)}
_WORK = "toolhall.work"
_REST_SECONDS = 0.05
"""Requests in quick succession share the timer of their session's idle time, so it is set up to this late."""


def cancelled() -> MCPError:
    """In the handshake era only a reply ends a request's stream, so a cancelled request gets this one."""
    return MCPError(REQUEST_CANCELLED, "Request cancelled")


def connection_of(request: Request) -> Connection:
    # The SDK unwinds a connection's exit stack however its session ends, but gives handlers no public way to it.
    return request.session._connection


class HttpSession:
    def __init__(self, connection: Connection, transport: StreamableHTTPServerTransport, idle_seconds: float) -> None:
        self.connection = connection
        self.headers = [(b"mcp-session-id", str(connection.session_id).encode())]
        self.can_be_asked = askable(connection.client_capabilities)
        self._transport, self._idle_seconds = transport, idle_seconds
        self._idle = transport.idle_scope or anyio.CancelScope()
        self._running: dict[anyio.CancelScope, str | int] = {}
        self._idle_since: float | None = None

    @property
    def is_open(self) -> bool:
        return not self._transport.is_terminated and not self._idle.cancel_called

    def begin(self, request_id: str | int, work: anyio.CancelScope) -> None:
        """The session does not expire while a request is under way."""
        self._running[work] = request_id
        self._transport._requests_in_flight += 1
        if self._idle.deadline < math.inf:
            self._idle.deadline = math.inf

    def finish(self, work: anyio.CancelScope) -> None:
        del self._running[work]
        self._transport._requests_in_flight -= 1
        if not self._transport._requests_in_flight:
            loop = asyncio.get_running_loop()
            if self._idle_since is None:
                loop.call_later(_REST_SECONDS, self.rest)
            self._idle_since = loop.time()

    def rest(self) -> None:
        """Start the idle time, from the end of the last request."""
        since, self._idle_since = self._idle_since, None
        if since is not None and not self._transport._requests_in_flight and self._idle.deadline == math.inf:
            self._idle.deadline = since + self._idle_seconds

    def cancel(self, request_id: str | int) -> None:
        for work, running in self._running.items():
            if coerce_request_id(running) == coerce_request_id(request_id):
                work.cancel()

    def cancel_all(self) -> None:
        for work in self._running:
            work.cancel()


class HttpSessions:
    def __init__(self, manager: StreamableHTTPSessionManager) -> None:
        self._manager = manager
        self._known: dict[bytes, HttpSession] = {}
        manager.app.middleware.append(self._attend)

    def of(self, headers: dict[bytes, bytes]) -> HttpSession | None:
        """The open session that a request names, once its handshake is done."""
        session = self._known.get(headers.get(b"mcp-session-id", b""))
        return session if session and session.is_open and headers.get(b"mcp-protocol-version") in _VERSIONS else None

    @property
    def is_full(self) -> bool:
        return self._at_the_cap and self._idlest() is None

    @property
    def _at_the_cap(self) -> bool:
        return len(self._manager._server_instances) >= (self._manager.max_sessions or math.inf)

    def _idlest(self) -> str | None:
        """The deadline of a session with a request or a stream open is infinite."""
        for session in self._known.values():
            session.rest()
        open_ones = self._manager._server_instances.items()
        deadlines = {name: one.idle_scope.deadline for name, one in open_ones if one.idle_scope}
        name = min(deadlines, key=deadlines.__getitem__, default=None)
        return name if name and deadlines[name] < math.inf else None

    async def make_room(self) -> None:
        """At the cap, the session that has been idle longest gives way to a new one."""
        if self._at_the_cap and (name := self._idlest()):
            await self.end(name)

    async def end(self, session_id: str) -> None:
        if transport := self._manager._server_instances.pop(session_id, None):
            await transport.terminate()

    async def end_all(self) -> None:
        for session_id in list(self._manager._server_instances):
            await self.end(session_id)

    async def _attend(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        """Sees every message that the SDK serves."""
        if (session := self._meet(connection_of(ctx))) is None or ctx.request is None:
            return await call_next(ctx)
        if ctx.request_id is None:
            meant: Any = (ctx.params or {}).get("requestId")
            if ctx.method == "notifications/cancelled" and type(meant) in (int, str):
                session.cancel(meant)
            return await call_next(ctx)
        with ctx.request.scope[_WORK]:
            return await call_next(ctx)
        raise cancelled()

    def _meet(self, connection: Connection) -> HttpSession | None:
        transport = self._manager._server_instances.get(connection.session_id or "")
        if transport is None or not connection.initialize_accepted:
            return None
        if (key := str(connection.session_id).encode()) not in self._known:
            self._known[key] = HttpSession(connection, transport, self._manager.session_idle_timeout or math.inf)
            connection.exit_stack.callback(lambda: self._known.pop(key).cancel_all())
        return self._known[key]


def cancelling_on_disconnect(scope: Scope, receive: Receive) -> Receive:
    """The SDK lets a session's request run on, for its client to resume the stream. No stream resumes here."""
    work = scope[_WORK] = anyio.CancelScope()

    async def watched() -> Message:
        message = await receive()
        if message["type"] == "http.disconnect":
            work.cancel()
        return message

    return watched
