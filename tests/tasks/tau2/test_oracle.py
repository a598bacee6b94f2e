"""The servers and the reward against what the benchmark's own code gave."""

import json

import pytest

from tests.support.needs import shared
from tests.support.tau2 import recorded, task_of, upstream_hash
from toolhall.host.episode import Episode
from toolhall.host.pool.pool import Pool
from toolhall.host.records.messages import Message, messages_of
from toolhall.host.records.tasks import Submission
from toolhall.tasks.tau2.domains import SERVERS
from toolhall.tasks.tau2.scenes import FUNCTIONS

POOL = Pool({name: module.server for name, module in SERVERS.items()})
# Messages of Python and of pydantic about malformed arguments, and the lack of a tool, are worded by the host.
OWN_WORDS = ("required positional argument", "validation error", "' not found.", "User tools not available")


async def replay(record, episode):
    task = task_of(record)
    await episode.set_up(task)
    for call in record["calls"]:
        actor = "agent" if call["requestor"] == "assistant" else "counterpart"
        result = await episode.call(f"{record['domain']}__{call['name']}", call["arguments"], actor=actor)
        assert result.is_error == call["error"], (task.id, call, result.text)
        worded_here = call["error"] and (result.fault == "arguments" or any(w in call["content"] for w in OWN_WORDS))
        assert worded_here or result.text == call["content"], (task.id, call["name"])
    state = episode.state(type(task.reference.__self__.start))
    assert upstream_hash(state) == record["db_hash"], task.id
    return task, state


@pytest.mark.slow
async def test_gold_replays_give_the_results_hashes_and_assertions():
    assert len(recorded("gold_replay")) == 278
    for record in recorded("gold_replay"):
        async with Episode(POOL) as episode:
            task, state = await replay(record, episode)
            steps = task.reference.__self__.criteria.env_assertions
            held = [FUNCTIONS[step.func_name](state, **step.arguments) == step.assert_value for step in steps]
            assert held == record["env_assertions"], task.id


@pytest.mark.slow
async def test_recorded_episodes_give_their_results_and_rewards():
    assert len(recorded("episodes")) == 200
    for record in recorded("episodes"):
        async with Episode(POOL) as episode:
            task, state = await replay(record, episode)

            async def world():
                return episode

            said = [Message(role="assistant", content=text) for text in record["assistant_text"]]
            grade = await task.grader.grade(
                Submission("", "", "completed", [*messages_of(episode.calls), *said], world)
            )
            assert grade.score == record["reward"], (task.id, grade.reason)
            faults = await task.reference.__self__.faults(state, episode.calls, record["assistant_text"])
            # The recorded hashes of the phone are not reliable, and no telecom task counts them.
            parts = [part for part in record["parts"] if (record["domain"], part) != ("telecom", "DB")]
            assert [not faults[part] for part in parts] == [record["parts"][part] for part in parts], task.id


@pytest.mark.parametrize(("side", "view", "count"), [("agent", POOL.tools, 42), ("user", POOL.counterpart_tools, 30)])
def test_names_and_arguments_are_the_benchmarks(side, view, count):
    def shape(schema):
        return list(schema["properties"]), schema.get("required", [])

    schemas = json.loads(shared("data/tau2-oracle/tool_schemas.json").read_text())
    theirs = {
        f"{domain}__{tool['function']['name']}": shape(tool["function"]["parameters"])
        for domain, sides in schemas.items()
        for tool in sides[side]
    }
    assert {tool.name: shape(tool.input_schema) for tool in view} == theirs
    assert len(view) == count
