"""The host over HTTP, driven by the SDK's client in both eras."""

import json
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp import Client

from tests.support.upstreams import alive, events, odd, pool_of, started, until
from toolhall.host.endpoint.http import listen, serving
from toolhall.host.gateway.app import open_app
from toolhall.host.gateway.state import AppState
from toolhall.host.records.errors import InputError
from toolhall.host.study.oversight import Oversight

eras = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])


@asynccontextmanager
async def host(folder, entry=None, **settings):
    with listen("127.0.0.1", 0) as listener:
        async with (
            pool_of(folder, s=entry or odd()) as pool,
            open_app(AppState(pool, pool.tools, Oversight(pool)), "token", **settings) as app,
            serving(app, listener) as base,
        ):
            yield f"{base}/mcp"


async def text_of(client, name):
    return (await client.call_tool(name)).content[0].text


async def post(http, url, method, params, session=None):
    headers = {"Accept": "application/json, text/event-stream"} | ({"Mcp-Session-Id": session} if session else {})
    return await http.post(url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers=headers)


def greet(http, url):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    return post(http, url, "initialize", hello)


@eras
async def test_results_errors_and_progress_reach_the_client(tmp_path, mode):
    content = [{"type": "text", "text": "a"}, {"type": "image", "data": "AAAA", "mimeType": "image/png"}]
    steps = []

    async def progress(done, total, message):
        steps.append((done, total))

    async with host(tmp_path) as url, Client(url, mode=mode) as client:
        result = await client.call_tool("s__reply", {"content": content, "structuredContent": {"a": [1, None]}})
        assert [block.model_dump(by_alias=True, exclude_none=True) for block in result.content] == content
        assert (result.structured_content, result.is_error) == ({"a": [1, None]}, False)
        unknown = await client.call_tool("s__ecko")
        assert unknown.is_error
        assert "Did you mean 's__echo'?" in unknown.content[0].text
        await client.call_tool("s__steps", progress_callback=progress)
        await until(lambda: steps == [(1, 2), (2, 2)])


@eras
async def test_300_tools_come_in_one_page_and_keep_their_schemas(tmp_path, mode):
    schema = {"type": "object", "properties": {"size": {"type": "integer", "default": None}}}
    large = {"name": "large", "title": "Large", "inputSchema": schema, "outputSchema": {"type": "object"}}
    tools = json.dumps([large, *({"name": f"t{n}"} for n in range(299))])
    async with host(tmp_path, odd(env={"TOOLS": tools})) as url, Client(url, mode=mode) as client:
        page = await client.list_tools()
        assert (len(page.tools), page.next_cursor) == (300, None)
        assert (page.tools[0].title, page.tools[0].input_schema) == ("Large", schema)
        assert "Invalid arguments" in (await client.call_tool("s__large", {"size": "a"})).content[0].text
        assert "[Cut:" in (await client.call_tool("s__large", {"size": 2_000_000})).content[-1].text


async def test_each_handshake_session_has_an_episode_and_stateless_clients_share_one(tmp_path):
    async with host(tmp_path) as url:
        async with Client(url, mode="legacy") as first, Client(url, mode="legacy") as second:
            assert [await text_of(client, "s__increment") for client in (first, second, first)] == ["1", "1", "2"]
        await until(lambda: not any(map(alive, started(tmp_path))))
        for expected in "12":
            async with Client(url) as client:
                assert await text_of(client, "s__increment") == expected
    assert not any(map(alive, started(tmp_path)))


@eras
async def test_a_clients_cancellation_reaches_the_upstream_server(tmp_path, mode):
    async with host(tmp_path) as url, Client(url, mode=mode) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "s__hang")
            await until(lambda: "hang" in events(tmp_path))
            group.cancel_scope.cancel()
        # Less than the call's own deadline, which would cancel it too.
        with anyio.fail_after(30):
            await until(lambda: "cancelled" in events(tmp_path))


@pytest.mark.slow
async def test_the_episode_of_a_client_that_walks_away_expires(tmp_path):
    async with host(tmp_path, idle_seconds=2) as url, httpx2.AsyncClient(trust_env=False) as http:
        session = (await greet(http, url)).headers["mcp-session-id"]
        await post(http, url, "tools/call", {"name": "s__increment"}, session)
        assert "increment" in events(tmp_path)
        await until(lambda: not any(map(alive, started(tmp_path))))
        assert (await post(http, url, "tools/list", {}, session)).status_code == 404


async def test_sessions_are_capped(tmp_path):
    async with host(tmp_path, most=5) as url, httpx2.AsyncClient(trust_env=False) as http:
        sessions = [(await greet(http, url)).headers["mcp-session-id"] for _ in range(50)]
        assert [(await post(http, url, "tools/list", {}, one)).status_code for one in sessions] == [404] * 45 + [
            200
        ] * 5
        async with anyio.create_task_group() as group:
            for one in sessions[45:]:
                group.start_soon(post, http, url, "tools/call", {"name": "s__hang"}, one)
            await until(lambda: events(tmp_path).count("hang") == 5)
            assert (await greet(http, url)).status_code == 503
            group.cancel_scope.cancel()


async def test_foreign_hosts_and_origins_are_refused_on_every_route(tmp_path):
    async with host(tmp_path) as url, httpx2.AsyncClient(trust_env=False) as http:
        health = url.replace("/mcp", "/health")
        assert (await http.get(health, headers={"Origin": "http://localhost:3000"})).json()["status"] == "ok"
        for address in (url, health):
            assert (await http.post(address, json={}, headers={"Host": "other.example"})).status_code == 421
            assert (await http.post(address, json={}, headers={"Origin": "http://other.example"})).status_code == 403


def test_a_port_in_use_is_bad_input():
    with listen("localhost", 0) as taken, pytest.raises(InputError, match="already in use"):
        listen("127.0.0.1", taken.getsockname()[1])
