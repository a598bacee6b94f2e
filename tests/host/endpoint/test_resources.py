"""Names, resources, prompts and large results of outside servers."""

import pytest
from mcp import Client, MCPError
from mcp_types import PromptReference, ResourceTemplateReference

from tests.support.peers import full
from tests.support.upstreams import odd, pool_of
from toolhall.host.endpoint import resources as offers
from toolhall.host.endpoint.server import mcp_server
from toolhall.host.episode import Episode
from toolhall.host.pool.caller import Refused
from toolhall.host.pool.views import Views

WATCHED = "test://watched-resource"


async def read(episode, uri):
    return (await offers.read_resource(episode, {"uri": uri}))["contents"][0]["text"]


@pytest.mark.slow
async def test_two_servers_with_the_same_names_and_uris_stay_apart(host, mode):
    async with host(a=full(), b=full("stateless")) as url, Client(url, mode=mode) as client:
        uris = [each.uri for each in (await client.list_resources()).resources]
        assert len(set(uris)) == 6
        link = (await client.call_tool("b__write", {"text": "in b"})).content[0].uri
        assert link == f"toolhall:b:{WATCHED}"
        for uri, text in [(link, "in b"), (f"toolhall:a:{WATCHED}", "unwritten")]:
            assert [(part.uri, part.text) for part in (await client.read_resource(uri)).contents] == [(uri, text)]
        with pytest.raises(MCPError, match="no resource"):
            await client.read_resource(WATCHED)

        template = (await client.list_resource_templates()).resource_templates[0].uri_template
        assert (await client.read_resource(template.replace("{id}", "7"))).contents[0].text == '{"id": "7"}'
        prompt = await client.get_prompt("b__test_prompt_with_arguments", {"arg1": "x", "arg2": "y"})
        assert prompt.messages[0].content.text == "arg1='x', arg2='y'"
        for ref, own in [
            (PromptReference(name="a__test_simple_prompt"), "test_simple_prompt"),
            (ResourceTemplateReference(uri=template), "test://template/{id}/data"),
        ]:
            assert (await client.complete(ref, {"name": "id", "value": ""})).completion.values == [own]
        with pytest.raises(MCPError, match="Did you mean 'a__test_simple_prompt'"):
            await client.get_prompt("a__test_simple_promt")


async def test_an_episode_reaches_only_its_view_and_its_own_instance(tmp_path):
    async with pool_of(tmp_path, a=full(), b=full()) as pool:
        view = Views(pool, "task", "test").of(["a"])
        async with Episode(pool, view) as first, Episode(pool, view) as second:
            await first.call("a__write", {"text": "mine"})
            await first.call("a__test_trigger_prompt_change")
            assert [await read(episode, WATCHED) for episode in (first, second)] == ["mine", "unwritten"]
            names = [{p["name"] for p in (await offers.list_prompts(each, {}))["prompts"]} for each in (first, second)]
            assert names[0] - names[1] == {"a__added"}
            assert {name[:3] for name in names[0]} == {"a__"}
            with pytest.raises(Refused, match="no resource"):
                await read(first, f"toolhall:b:{WATCHED}")


async def test_listing_starts_no_instance_and_a_replayed_fork_reads_its_state(tmp_path):
    async with pool_of(tmp_path, a=full(forks="replayed")) as pool, Episode(pool) as episode:
        assert len((await offers.list_resources(episode, {}))["resources"]) == 3
        assert not pool.servers["a"].instance(episode).link.started
        await episode.call("a__write", {"text": "before the fork"})
        async with await episode.fork() as fork:
            assert await read(fork, WATCHED) == "before the fork"


async def test_an_entry_keeps_its_names_unless_they_clash_and_sets_its_deadline(tmp_path):
    entries = {"a": full(prefix=False), "b": full(prefix=False), "s": odd(prefix=False, call_seconds=0.05)}
    async with pool_of(tmp_path, **entries) as pool, Episode(pool) as episode:
        assert "limit of 0.05 s" in (await episode.call("hang")).text
        clashing = {tool.name for tool in pool.tools if tool.local_name == "write"}
        assert len(clashing) == 2
        assert "write" not in clashing
        assert len({each["uri"] for each in (await offers.list_resources(episode, {}))["resources"]}) == 6


async def test_a_large_image_is_whole_in_a_json_body_and_cut_in_an_event(host, mode):
    async with host(s=full()) as url, Client(url, mode=mode) as client:
        (block,) = (await client.call_tool("s__picture", {"size": 4_000_000})).content
    if mode == "legacy":
        assert block.text.startswith("[Left out: 4,000,")
    else:
        assert block.data == "A" * 4_000_000


async def test_a_large_image_is_whole_where_there_is_no_http(tmp_path):
    async with pool_of(tmp_path, s=full()) as pool, Episode(pool) as episode:
        async with Client(mcp_server(pool, lambda request: episode), mode="legacy") as client:
            assert len((await client.call_tool("s__picture", {"size": 4_000_000})).content[0].data) == 4_000_000
            assert "Left out" in (await client.call_tool("s__picture", {"size": 8_000_004})).content[0].text
        assert "Left out" in (await episode.call("s__picture", {"size": 4_000_000})).text


async def test_a_server_that_hangs_or_lists_nonsense_takes_no_other_out_of_a_list(tmp_path):
    entries = {"a": full(), "hung": full("hung", call_seconds=0.2, forks="none"), "odd": full("nonsense")}
    async with pool_of(tmp_path, **entries) as pool, Episode(pool) as episode:
        uris = [each["uri"] for each in (await offers.list_resources(episode, {}))["resources"]]
        assert [uri.split(":")[1] for uri in uris] == ["a"] * 3 + ["odd"] * 3
        with pytest.raises(Refused, match=r"did not answer within 0\.2 s"):
            await read(episode, f"toolhall:hung:{WATCHED}")
        with pytest.raises(Refused, match="breaks the protocol"):
            await read(episode, f"toolhall:odd:{WATCHED}")
