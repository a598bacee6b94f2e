"""Episodes as an MCP server, for any transport and both eras of the protocol."""

import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import Any, TypeAlias

from mcp import MCPError
from mcp.server import NotificationOptions, Server
from mcp_types import NotificationParams, RequestParams, ServerCapabilities

from toolhall.host.endpoint import resources, tools
from toolhall.host.endpoint.callers import Connected, is_stateless
from toolhall.host.endpoint.callers import Request as Request
from toolhall.host.endpoint.input_required import serve_round
from toolhall.host.endpoint.sessions import listen, session_of
from toolhall.host.episode import Episode
from toolhall.host.pool.caller import INTERNAL_ERROR, OnBehalfOf, Refused
from toolhall.host.pool.pool import Pool
from toolhall.host.pool.upstream.server import Upstream
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ToolError
from toolhall.host.records.world import Progress

FindEpisode: TypeAlias = Callable[[Request], Episode]
"""Gives the episode that a request belongs to, or raises MCPError."""
_Handler: TypeAlias = Callable[[Request, Episode], Awaitable[JsonObject]]
_Plain: TypeAlias = Callable[[Episode, JsonObject], Awaitable[JsonObject]]
_Work: TypeAlias = Callable[[Episode, JsonObject, Progress | None], Awaitable[JsonObject]]

CACHEABLE = {"tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"}
NEVER_CACHED = {"ttlMs": 0, "cacheScope": "private"}
"""What a client reads belongs to its episode, and any call may change it."""


async def serve(find: FindEpisode, request: Request) -> JsonObject:
    """The result of a request whose parameters fit the client's revision. Raises MCPError."""
    episode, stateless = find(request), is_stateless(request)
    try:
        if not stateless:
            session_of(request, episode)
        reply = await _HANDLERS[request.method](request, episode)
    except Refused as refusal:
        raise MCPError(refusal.code, str(refusal)[:2000], refusal.data) from None
    except ToolError as error:
        raise MCPError(INTERNAL_ERROR, str(error)) from None
    if stateless and "resultType" not in reply:
        return {**reply, "resultType": "complete", **(NEVER_CACHED if request.method in CACHEABLE else {})}
    return reply


def mcp_server(pool: Pool, find: FindEpisode) -> Server[Any]:
    async def handle(request: Request, params: RequestParams) -> JsonObject:
        return await serve(find, request)

    async def initialized(request: Request, params: NotificationParams) -> None:
        # A session hears of changes from now on. If it has no episode, its first request is told so.
        with contextlib.suppress(MCPError, ToolError):
            session_of(request, find(request))

    def input_schema(name: str) -> JsonObject | None:
        # Without this the SDK lists every tool at every stateless call.
        tool = pool.tools.get(name)
        return tool.input_schema if tool else None

    server = _Server("toolhall", version=version("toolhall"), get_tool_input_schema=input_schema)
    for method in _HANDLERS:
        # The SDK has checked the parameters against the client's revision, so they are used as they came.
        server.add_request_handler(method, RequestParams, handle)
    server.add_notification_handler("notifications/initialized", NotificationParams, initialized)
    return server


class _Server(Server[Any]):
    def get_capabilities(
        self, notification_options: NotificationOptions | None = None, *args: Any, **keys: Any
    ) -> ServerCapabilities:
        """The SDK's session manager passes no options, and would tell handshake clients that lists never change."""
        return super().get_capabilities(NotificationOptions(True, True, True), *args, **keys)


async def _plain(function: _Plain, request: Request, episode: Episode) -> JsonObject:
    return await function(episode, dict(request.params or {}))


async def _attended(function: _Work, request: Request, episode: Episode) -> JsonObject:
    """Serve a request during which a server may report to the client, and ask it things."""
    params = dict(request.params or {})
    wants_progress = request.meta is not None and request.meta.get("progress_token") is not None

    async def work(caller: Connected) -> JsonObject:
        with OnBehalfOf(caller):
            return await function(episode, params, caller.progress if wants_progress else None)

    if is_stateless(request):
        # A bundled tool may make several calls of its own, which a second round would make again.
        tool = tools.target(episode, params) if request.method == "tools/call" else None
        direct = tool is None or isinstance(episode.pool.servers[tool.server], Upstream)
        return await serve_round(episode, request, work, direct=direct)
    session = session_of(request, episode)
    return await work(Connected(request, session.identity, session.log_level))


async def _set_level(request: Request, episode: Episode) -> JsonObject:
    session_of(request, episode).log_level = (request.params or {})["level"]
    return {}


async def _subscribe(request: Request, episode: Episode) -> JsonObject:
    await session_of(request, episode).notices.subscribe((request.params or {})["uri"])
    return {}


async def _unsubscribe(request: Request, episode: Episode) -> JsonObject:
    await session_of(request, episode).notices.unsubscribe((request.params or {})["uri"])
    return {}


_HANDLERS: dict[str, _Handler] = {
    "tools/list": partial(_plain, tools.list_tools),
    "tools/call": partial(_attended, tools.call_tool),
    "resources/list": partial(_plain, resources.list_resources),
    "resources/templates/list": partial(_plain, resources.list_templates),
    "resources/read": partial(_attended, resources.read_resource),
    "prompts/list": partial(_plain, resources.list_prompts),
    "prompts/get": partial(_attended, resources.get_prompt),
    "completion/complete": partial(_plain, resources.complete),
    "logging/setLevel": _set_level,
    "resources/subscribe": _subscribe,
    "resources/unsubscribe": _unsubscribe,
    "subscriptions/listen": listen,
}
