"""The fast path gives what the SDK's server gives, and takes the requests that it is meant to."""

import json
import random
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from tests.support.upstreams import alive, events, odd, pool_of, started, until
from toolhall.host.endpoint import response_stream
from toolhall.host.endpoint.http import listen, serving
from toolhall.host.gateway.app import open_app
from toolhall.host.gateway.state import AppState
from toolhall.host.study.oversight import Oversight

STATELESS, HANDSHAKE, KEY = "2026-07-28", "2025-11-25", "io.modelcontextprotocol/"
paths = pytest.mark.parametrize("path", ["fast", "sdk"])


@pytest.fixture
def by_sdk(monkeypatch):
    """An entry for each POST that reached the SDK."""
    seen, handle = [], StreamableHTTPSessionManager.handle_request

    async def noted(self, scope, receive, send):
        seen.extend([scope] if scope["method"] == "POST" else [])
        await handle(self, scope, receive, send)

    monkeypatch.setattr(StreamableHTTPSessionManager, "handle_request", noted)
    return seen


class Raw:
    def __init__(self, http, url, revision):
        self.http, self.url, self.revision = http, url, revision
        self.headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}

    async def greet(self):
        if self.revision != STATELESS:
            hello = {"protocolVersion": self.revision, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
            reply = await self.http.post(self.url, json=self.request("initialize", **hello)[0], headers=self.headers)
            self.headers["mcp-session-id"] = reply.headers["mcp-session-id"]
            await self.send(*self.request("ping"))
        self.headers["mcp-protocol-version"] = self.revision

    def request(self, method, **params):
        headers = dict(self.headers)
        if self.revision == STATELESS:
            headers |= {"mcp-method": method} | ({"mcp-name": params["name"]} if "name" in params else {})
            params["_meta"] = {f"{KEY}protocolVersion": STATELESS, f"{KEY}clientCapabilities": {}}
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers

    async def post(self, message, headers, path="fast"):
        async def chunks():
            yield json.dumps(message).encode()

        # A body of unstated length always goes to the SDK.
        body = json.dumps(message) if path == "fast" else chunks()
        return await self.http.post(self.url, content=body, headers=headers)

    async def send(self, message, headers, path="fast"):
        reply = await self.post(message, headers, path)
        kind = reply.headers.get("content-type", "")
        if kind.startswith("text/event-stream"):
            said = [json.loads(line[5:]) for line in reply.content.splitlines() if line.startswith(b"data:")]
        else:
            said = [reply.json()] if kind == "application/json" and reply.content else reply.text
        return reply.status_code, reply.headers.get("mcp-session-id"), said


@asynccontextmanager
async def raw(folder, revision, entry=None, private=False, **settings):
    with anyio.fail_after(150), listen("127.0.0.1", 0) as listener:
        async with (
            pool_of(folder, s=entry or odd(call_seconds=600)) as pool,
            open_app(AppState(pool, pool.tools, Oversight(pool)), "token", **settings) as app,
            serving(app, listener) as base,
            httpx2.AsyncClient(trust_env=False, timeout=None) as http,
        ):
            url = f"{base}/mcp"
            if private:
                url = (await http.post(f"{base}/episodes", headers={"Authorization": "Bearer token"})).json()["mcp_url"]
            await (client := Raw(http, url, revision)).greet()
            yield client


ODD = [None, True, 0, -1, 1.5, 2**70, "", "7", "é\u2028\n", "\ud800", [], [1], {}, {"a": None}, {"sampling": {}}]
TEXT = {"type": "text", "text": "a ✓\n\u2028"}
BLOCKS = [
    TEXT,
    TEXT,
    TEXT | {"annotations": {"priority": 1}, "unknown": 1},
    TEXT | {"_meta": None},
    {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    {"type": "resource_link", "uri": "page://a", "name": "a"},
    {"type": "unknown"},
]
MIRRORED = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
TOOLS = [
    {"name": "echo", "title": "Echo", "unknown": 1, "execution": {"taskSupport": "forbidden"}},
    {"name": "reply"},
    {"name": "steps"},
    {"name": "typed", "inputSchema": {"properties": {"n": {"type": "integer"}}}, "outputSchema": {"type": "object"}},
    {"name": "mirrored", "inputSchema": MIRRORED},
]
HEADERS = {
    "accept": ["*/*", "application/json", "text/event-stream", ""],
    "content-type": ["text/plain", "application/json; charset=utf-8", "application/jsonx"],
    "mcp-protocol-version": [STATELESS, HANDSHAKE, "2025-03-26", "2099-01-01"],
    "mcp-method": ["tools/call", "tools/list", "ping"],
    "mcp-name": ["s__echo", "=?base64?c19fZWNobw==?="],
    "mcp-session-id": ["unknown"],
    "mcp-param-region": ["north", "south"],
    "origin": ["http://other.example", "http://localhost"],
}


def drawn(client, rng):
    """A request that is well formed, or has a flaw or two."""
    pick = rng.choice
    reply = {"content": rng.sample(BLOCKS, pick([0, 1, 1, 2])), "isError": pick([True, False])}
    name, arguments = pick(
        [
            ("s__echo", {"value": pick(ODD)}),
            ("s__reply", reply),
            ("s__reply", reply | {"structuredContent": pick(ODD)}),
            ("s__steps", {}),
            ("s__typed", {"n": pick(ODD)}),
            ("s__mirrored", {"region": "north"}),
            (pick(["s__ecko", "=?base64?c19fZWNobw==?="]), {}),
        ]
    )
    call = client.request("tools/call", name=name, arguments=arguments)
    message, headers = client.request("tools/list") if rng.random() < 0.2 else call
    message["id"] = pick([0, 7, "a", 'é"', 2**70])
    params = message["params"]
    meta = params.setdefault("_meta", {})
    if name == "s__steps" or rng.random() < 0.2:
        meta["progressToken"] = pick([0, 5, "p"])
    envelope = [KEY + key for key in ("protocolVersion", "clientCapabilities", "clientInfo", "logLevel")]
    places = [
        (message, ["jsonrpc", "id", "method", "params", "result"]),
        (params, ["name", "arguments", "_meta", "cursor", "task", "requestState", "unknown"]),
        (meta, [*envelope, "progressToken", "other/key"]),
        (headers, list(HEADERS)),
    ]
    for _ in range(pick([0, 1, 1, 2])):
        place, keys = pick(places)
        key = pick(keys)
        if rng.random() < 0.25:
            place.pop(key, None)
        else:
            place[key] = pick(HEADERS[key] if place is headers else ODD)
    return message, headers


@pytest.mark.parametrize(
    ("revision", "private"), [(STATELESS, False), (STATELESS, True), (HANDSHAKE, False), ("2025-03-26", True)]
)
async def test_both_paths_give_the_same_replies(tmp_path, by_sdk, revision, private):
    rng, fast, cases = random.Random(f"{revision}{private}"), 0, 150
    async with raw(tmp_path, revision, odd(env={"TOOLS": json.dumps(TOOLS)}), private) as client:
        for _ in range(cases):
            message, headers = drawn(client, rng)
            by_sdk.clear()
            first = await client.send(message, headers)
            if by_sdk or first[0] == 403:
                continue
            fast += 1
            assert first == await client.send(message, headers, "sdk"), (message, headers)
            assert len(by_sdk) == 1
    assert cases / 4 < fast < cases * 3 / 4


async def test_the_sdks_own_client_is_served_by_the_fast_path(host, by_sdk, mode):
    async def progress(*step):
        pass

    async with host(s=odd()) as url, Client(url, mode=mode) as client:
        await client.list_prompts()
        by_sdk.clear()
        assert "s__echo" in [tool.name for tool in (await client.list_tools()).tools]
        assert (await client.call_tool("s__increment", progress_callback=progress)).content[0].text == "1"
        assert by_sdk == []


@paths
@pytest.mark.parametrize("revision", [STATELESS, HANDSHAKE])
async def test_a_disconnect_cancels_the_call(tmp_path, revision, path):
    async with raw(tmp_path, revision) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(client.send, *client.request("tools/call", name="s__hang"), path)
            await until(lambda: "hang" in events(tmp_path))
            group.cancel_scope.cancel()
        await until(lambda: "cancelled" in events(tmp_path))


@paths
@pytest.mark.parametrize("how", ["notification", "delete"])
async def test_a_session_cancels_its_call(tmp_path, path, how):
    replies = []

    async def call():
        replies.append(await client.send(*client.request("tools/call", name="s__hang"), path))

    async with raw(tmp_path, HANDSHAKE, private=True) as client, anyio.create_task_group() as group:
        group.start_soon(call)
        await until(lambda: "hang" in events(tmp_path))
        if how == "delete":
            await client.http.delete(client.url, headers=client.headers)
        else:
            notice = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
            await client.send(notice, client.headers)
        await until(lambda: replies and "cancelled" in events(tmp_path))
    if how == "notification":
        assert replies[0][2][0]["error"]["code"] == -32800


@pytest.mark.slow
async def test_a_long_call_is_pinged_and_holds_its_session_open_until_it_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(response_stream, "PING_SECONDS", 0.1)
    async with raw(tmp_path, HANDSHAKE, odd(call_seconds=3), idle_seconds=2) as client:
        reply = await client.post(*client.request("tools/call", name="s__hang"))
        assert reply.text.startswith(": ping\r\n\r\n")
        assert "stopped at its limit of 3 s" in reply.text
        await until(lambda: not any(map(alive, started(tmp_path))))
        assert (await client.send(*client.request("tools/list")))[0] == 404


async def test_an_oversized_call_is_refused(tmp_path):
    async with raw(tmp_path, STATELESS) as client:
        request = client.request("tools/call", name="s__echo", arguments={"text": "x" * 2**22})
        assert (await client.send(*request))[0] == 413
    assert "echo" not in events(tmp_path)
