"""A server that is down at the start, or later."""

import pytest
from mcp import Client

from tests.support.upstreams import odd, pool_of, registry, until
from toolhall.host.endpoint.http import listen, serving
from toolhall.host.episode import Episode
from toolhall.host.gateway.app import open_app
from toolhall.host.gateway.state import open_state


@pytest.mark.slow
async def test_a_server_joins_a_host_when_it_is_up_and_a_studys_pool_stays_frozen(tmp_path):
    (broken := tmp_path / "broken").touch()
    with listen("127.0.0.1", 0) as listener:
        async with (
            pool_of(tmp_path, s=odd()) as frozen,
            open_state(registries=[registry(tmp_path, s=odd())], changes=['tools.only=["s", "notes"]']) as state,
            open_app(state, "token") as app,
            serving(app, listener) as url,
            Client(f"{url}/mcp", mode="legacy") as early,
        ):
            before = {tool.name for tool in (await early.list_tools()).tools}
            assert "No module named" in state.pool.down()["s"]
            broken.unlink()
            await until(lambda: not state.pool.down())
            async with Client(f"{url}/mcp", mode="2026-07-28") as late:
                for client in (early, late):
                    assert {tool.name for tool in (await client.list_tools()).tools} >= {*before, "s__echo"} > before
                    assert (await client.call_tool("s__echo", {"a": 1})).content[0].text == '{"a": 1}'
            assert (list(frozen.down()), len(frozen.tools)) == (["s"], 0)


async def test_a_server_that_stops_starting_is_down_until_it_starts_again(tmp_path):
    async with open_state(registries=[registry(tmp_path, s=odd())], changes=['tools.only=["s"]']) as state:
        assert state.pool.down() == {}
        (broken := tmp_path / "broken").touch()
        async with Episode(state.pool) as episode:
            assert (await episode.call("s__echo")).fault == "server"
        assert list(state.pool.down()) == ["s"]
        broken.unlink()
        await until(lambda: not state.pool.down())
