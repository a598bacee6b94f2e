"""MCP over streamable HTTP: the SDK's server, behind a fast path for ordinary `tools/call` and `tools/list`.

Both paths run the same handlers. The fast one stands in only for the SDK's transport and dispatch, whose tasks,
streams and repeated validation cost several times more than a call.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.runner import modern_error_data
from mcp.server.session import ServerSession
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS, X_MCP_HEADER_KEY
from mcp_types import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, SERVER_INFO_META_KEY
from mcp_types.methods import serialize_server_result
from starlette.requests import Request as HttpRequest
from starlette.types import Message, Receive, Scope, Send

from toolhall.host.endpoint.callers import Request, is_stateless
from toolhall.host.endpoint.fast_path import FastRequest, ordinary_headers, ordinary_request, stateless_client
from toolhall.host.endpoint.http_sessions import HttpSession, HttpSessions, cancelled, cancelling_on_disconnect
from toolhall.host.endpoint.list_changes import catch_up
from toolhall.host.endpoint.response_stream import ResponseStream, Watcher, encode
from toolhall.host.endpoint.server import FindEpisode, mcp_server, serve
from toolhall.host.pool.pool import Pool
from toolhall.host.records.base import JsonObject

_STATUS = {**ERROR_CODE_HTTP_STATUS, PARSE_ERROR: 200, INVALID_REQUEST: 200, INVALID_PARAMS: 200}
"""The status of a stateless request's error. Three codes mean 400 only when the envelope is at fault."""
_STRUCTURED_SINCE = "2025-06-18"


class Streamable:
    """An ASGI app. Use it within `running`."""

    def __init__(self, pool: Pool, find: FindEpisode, idle_seconds: float, most_sessions: int) -> None:
        server = mcp_server(pool, find)
        self._find, self._watcher = find, Watcher()
        self._sdk = StreamableHTTPSessionManager(server, session_idle_timeout=idle_seconds, max_sessions=most_sessions)
        self.sessions = HttpSessions(self._sdk)
        self._stamp = {SERVER_INFO_META_KEY: server.server_info_stamp}
        self._mirrored = {tool.name for tool in pool.tools if X_MCP_HEADER_KEY in repr(tool.input_schema)}
        """Tools whose arguments a stateless client may have to repeat in headers, for the SDK to compare."""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sdk.run():
            try:
                yield
            finally:
                # Left to itself the SDK cancels them, and each call under way waits in vain to send its reply.
                with anyio.CancelScope(shield=True):
                    await self.sessions.end_all()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if headers := ordinary_headers(scope):
            if (message := await receive()).get("more_body"):
                message = await _whole_body(message, receive)
            if message["type"] == "http.request" and (asked := ordinary_request(message["body"])):
                session = self.sessions.of(headers)
                if connection := self._client(asked, headers, session):
                    await self._answer(asked, connection, session, scope, receive, send)
                    return
            receive = _after(message, receive)
            if b"mcp-session-id" not in headers and b'"initialize"' in message.get("body", b""):
                await self.sessions.make_room()
        await self._sdk.handle_request(scope, cancelling_on_disconnect(scope, receive), send)

    def _client(
        self, asked: FastRequest, headers: dict[bytes, bytes], session: HttpSession | None
    ) -> Connection | None:
        if session is None:
            return None if asked.params.get("name") in self._mirrored else stateless_client(asked, headers)
        # A session's answer to a server's question comes in a POST of its own, which the SDK matches to it.
        return None if session.can_be_asked and asked.method == "tools/call" else session.connection

    async def _answer(
        self,
        asked: FastRequest,
        connection: Connection,
        session: HttpSession | None,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        exchange = ResponseStream(
            receive, send, session.headers if session else [], asked.progress_token, self._watcher
        )
        request: Request = ServerRequestContext(
            session=ServerSession(exchange, connection),  # type: ignore[arg-type]
            lifespan_context=None,
            protocol_version=connection.protocol_version,
            method=asked.method,
            params=asked.params,
            request_id=asked.id,
            meta=None if asked.progress_token is None else {"progress_token": asked.progress_token},
            request=HttpRequest(scope),
        )
        if session:
            session.begin(asked.id, exchange.work)
        try:
            with exchange.work:
                if asked.method == "tools/list":
                    outcome = await self._listed(request)
                else:
                    result = await serve(self._find, request)
                    outcome = self._encoded(request, result, sifted=_is_text(result, request.protocol_version))
            if exchange.work.cancelled_caught:
                raise cancelled()
            key, status = b"result", 200
        except Exception as failure:  # noqa: BLE001 (the SDK logs what is no protocol error)
            error = modern_error_data(failure)
            outcome = encode(error.model_dump(mode="json", exclude_none=True))
            key, status = b"error", 200 if session else _STATUS.get(error.code, 200)
        finally:
            exchange.close()
            if session:
                session.finish(exchange.work)
        await exchange.reply(b'{"jsonrpc":"2.0","id":%b,"%b":%b}' % (encode(asked.id), key, outcome), status)

    async def _listed(self, request: Request) -> bytes:
        await catch_up(episode := self._find(request))
        if (key := f"mcp {request.protocol_version}") not in episode.view.encodings:
            listed = self._encoded(request, await serve(self._find, request), sifted=False)
            episode.view.encodings[key] = listed
        return episode.view.encodings[key]

    def _encoded(self, request: Request, result: JsonObject, *, sifted: bool) -> bytes:
        """`sifted` says that it holds nothing which the client's revision lacks."""
        if not sifted:
            result = serialize_server_result(request.method, request.protocol_version, result)
        return encode(result | {"_meta": result.get("_meta", {}) | self._stamp} if is_stateless(request) else result)


def _is_text(result: JsonObject, version: str) -> bool:
    if "content" not in result or ("structuredContent" in result and version < _STRUCTURED_SINCE):
        return False
    return all(map(_is_text_block, result["content"]))


def _is_text_block(block: JsonObject) -> bool:
    return len(block) == 2 and "text" in block and block.get("type") == "text"


async def _whole_body(message: Message, receive: Receive) -> Message:
    """The body that `message` begins as one message, or the disconnect that cut it short."""
    parts = [message.get("body", b"")]
    while message.get("more_body"):
        message = await receive()
        parts.append(message.get("body", b""))
    return {"type": message["type"], "body": b"".join(parts)}


def _after(message: Message, receive: Receive) -> Receive:
    waiting = [message]

    async def again() -> Message:
        return waiting.pop() if waiting else await receive()

    return again
