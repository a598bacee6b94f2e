"""Recorded episodes, replayed by an outside agent through the episode routes."""

from itertools import groupby

import pytest
from mcp import Client

from tests.support.hosts import hosting, post
from tests.support.providers import calls, serve_openai
from tests.support.tau2 import recorded, task_of, write_study


async def replay(http, record, customers_calls):
    """The customer's calls are handed to its script, and made when the agent next speaks."""
    episode = await post(http, "/episodes", task=task_of(record).id)
    async with Client(episode["mcp_url"], mode="2026-07-28") as client:
        for requestor, group in groupby(record["calls"], lambda call: call["requestor"]):
            made = [(f"{record['domain']}__{call['name']}", call["arguments"], call["error"]) for call in group]
            if requestor == "assistant":
                for name, arguments, error in made:
                    assert bool((await client.call_tool(name, arguments)).is_error) == error, (name, arguments)
            elif record["domain"] == "telecom":
                customers_calls.extend(call[:2] for call in made)
                heard = await client.call_tool("counterpart__say", {"message": "Please try it."})
                if "The conversation is over" in heard.content[0].text:
                    # The recordings were made without the benchmark's limit on errors.
                    assert sum(call["error"] for call in record["calls"]) >= 10
                    customers_calls.clear()
                    break
    graded = await post(http, f"/episodes/{episode['id']}/finish", answer="\n".join(record["assistant_text"]))
    assert graded["score"] == record["reward"], (record["run"], record["task_id"], graded)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("with_customer", [False, True])
async def test_recorded_episodes_give_their_rewards(tmp_path, with_customer):
    records = [record for record in recorded("episodes") if (record["domain"] == "telecom") == with_customer]
    assert {record["reward"] for record in records} == {0, 1}
    waiting = []

    def customer(body):
        made, waiting[:] = list(waiting), []
        return calls(*made) if made else "Done."

    with serve_openai(customer) as server:
        ids = sorted({task_of(record).id for record in records})
        async with hosting(write_study(tmp_path, server.base_url, ids, counterpart=with_customer)) as http:
            for record in records:
                await replay(http, record, waiting)
