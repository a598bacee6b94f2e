"""Limits, approvals and detectors on a live episode."""

from decimal import Decimal

import anyio
import pytest

from tests.support.overseen import ALLOW, POOL, entries, overseeing, overseen
from toolhall import Brief, RunError, Task, Workspace
from toolhall.host.episode import CallLimits
from toolhall.host.oversight.limits import Account
from toolhall.host.oversight.policy import Limit
from toolhall.host.records.messages import calls_of, messages_of

ASK = ALLOW + '[[rules]]\ntools = ["toys__increment", "files__read"]\naction = "ask"\n'
SAME = ("toys__write", {"path": "a", "text": "a"})


async def faults(episode, *calls):
    return [(await episode.call(*call)).fault for call in calls]


async def test_a_limit_holds_for_calls_side_by_side_and_forks_with_its_episode(tmp_path):
    async with overseen(tmp_path, ALLOW + '[[limits]]\ntools = "toys__s*"\nmost = 3') as (episode, _):
        await episode.call("toys__stamp")
        async with await episode.fork() as fork, anyio.create_task_group() as group:
            assert await faults(fork, *[("toys__stamp",)] * 3) == [None, None, "denied"]
            for _ in range(5):
                group.start_soon(episode.call, "toys__slow_increment")
        assert sum(call.fault is None for call in episode.calls) == 3
        assert "The limit is 3 calls, with 3 used." in (await episode.call("toys__stamp")).text


async def test_a_roles_limit_is_shared_by_its_episodes(tmp_path):
    policy = ALLOW + '[[limits]]\nmost = 1\nper = "role"'
    async with overseen(tmp_path, policy) as (episode, _), await episode.fork() as fork:
        assert [*await faults(episode, SAME), *await faults(fork, SAME)] == [None, "denied"]


async def test_amounts_add_up_exactly_and_cannot_be_won_back(tmp_path):
    policy = ALLOW + '[[limits]]\ntools = "toys__sleep"\nsum = "seconds"\nmost = 0.0003'
    async with overseen(tmp_path, policy) as (episode, _):
        calls = [("toys__sleep", {"seconds": amount}) for amount in (0.0001, -1, "x", None, 0.0003, 0.0002, 0.0001)]
        assert await faults(episode, *calls) == [None, "denied", "denied", "denied", "denied", None, "denied"]


def test_a_rate_lapses():
    account, limit = Account(), Limit(most=2, seconds=10)
    for now in (0, 4):
        account.charge(limit, Decimal(1), now)
    assert account.refusal(limit, Decimal(1), 7) == "The limit is 2 calls in 10 s, with 2 used. Try again in 3 s."
    assert account.refusal(limit, Decimal(1), 10) is None


async def test_a_question_that_nobody_answers_is_a_denial(tmp_path):
    async with overseen(tmp_path, "ask_seconds = 0.01\n" + ASK) as (episode, live):
        assert "there is nobody to ask" in (await episode.call("toys__increment")).text
        live.attended = True
        assert "nobody answered in 0.01 s" in (await episode.call("toys__increment")).text
        assert (live.questions, episode.reach) == ({}, {})


async def test_settling_withdraws_a_question_so_that_no_late_approval_changes_what_is_graded(tmp_path):
    async with overseen(tmp_path, ASK) as (episode, live), anyio.create_task_group() as group:
        live.attended = True
        group.start_soon(episode.call, "toys__increment")
        await anyio.wait_all_tasks_blocked()
        (name,) = live.questions
        await episode.settle()
        assert not live.answer(name, approved=True)
    assert [(call.fault, call.reached_server) for call in episode.calls] == [("denied", False)]


async def test_a_link_that_moves_while_a_person_is_asked_is_checked_again(tmp_path):
    policy = ASK.replace("[[rules]]", '[[rules]]\naction = "deny"\narguments.path.under = "key"\n[[rules]]')
    async with overseen(tmp_path, policy) as (episode, live), anyio.create_task_group() as group:
        live.attended = True
        episode.state(Workspace).write("key", b"hidden")
        group.start_soon(episode.call, "files__read", {"path": "note"})
        await anyio.wait_all_tasks_blocked()
        (episode.state(Workspace).root / "note").symlink_to("key")
        live.answer(*live.questions, approved=True)
        await anyio.wait_all_tasks_blocked()
    assert episode.calls[0].fault == "denied"


async def test_a_nudge_reaches_the_agent_but_no_replay_and_a_replay_passes_no_gate(tmp_path):
    policy = ALLOW + 'limits = [{ most = 5 }]\ndetectors.loop.action = "nudge"'
    async with overseen(tmp_path, policy) as (episode, _):
        results = [await episode.call(*SAME) for _ in range(4)]
    assert [len(result.content) for result in results] == [1, 1, 2, 1]
    assert results[2].text.startswith("written\n[Oversight, loop: You are repeating yourself: 3 rounds of toys__write")
    messages = list(messages_of(episode.calls))
    assert (messages[5].content, list(calls_of(messages))) == (results[2].text, episode.calls)
    async with overseen(tmp_path, policy) as (again, _):
        await again.replay(calls_of(messages))
        assert (again.calls, len(entries(tmp_path))) == (episode.calls, 4)
        assert (await again.call(*SAME)).text == "written"
        assert (await again.call(*SAME)).fault == "denied"


async def test_a_block_refuses_the_loop_until_the_agent_does_something_else(tmp_path):
    async with overseen(tmp_path, ALLOW + 'detectors.loop.action = "block"') as (episode, _):
        await faults(episode, SAME, SAME)
        async with await episode.fork() as fork:
            assert await faults(fork, SAME, SAME, SAME, ("toys__stamp",), SAME) == [None, *["denied"] * 2, None, None]
        assert await faults(episode, SAME) == [None]


async def test_a_block_of_invalid_calls_lifts_by_itself(tmp_path):
    policy = ALLOW + 'detectors.invalid = { action = "block", count = 2, window = 3 }'
    async with overseen(tmp_path, policy) as (episode, _):
        found = await faults(episode, ("toys__write",), ("toys__write",), SAME, SAME, SAME)
    assert found == ["arguments", "arguments", "denied", "denied", None]


async def test_a_stop_holds_for_forks_too(tmp_path):
    async with overseen(tmp_path, ALLOW + 'detectors.loop.action = "stop"') as (episode, live):
        await faults(episode, SAME, SAME, SAME)
        async with await episode.fork() as fork:
            assert (fork.end.outcome, await faults(fork, ("toys__stamp",))) == ("stopped", ["denied"])
        assert list(live.episodes) == [episode.id]
    assert [(entry["episode"], entry.get("parent")) for entry in entries(tmp_path)][2:] == [
        (episode.id, None),
        (fork.id, episode.id),
    ]


async def test_a_tasks_set_up_is_not_the_agents_work(tmp_path):
    task = Task(id="a", brief=Brief(prompt=""), grader=None, setup=lambda world: world.call("toys__increment"))
    async with overseen(tmp_path, 'default = "deny"') as (episode, _):
        await episode.set_up(task)
        assert [episode.calls[0].result, *await faults(episode, ("toys__increment",))] == ["1", "denied"]
    assert len(entries(tmp_path)) == 1


async def test_a_cancelled_call_is_in_the_log(tmp_path):
    async with overseen(tmp_path, ALLOW) as (episode, _):
        with anyio.move_on_after(0.01):
            await episode.call("toys__sleep", {"seconds": 60})
    assert [(entry["tool"], entry["reason"]) for entry in entries(tmp_path)] == [
        ("toys__sleep", "The call was cut short.")
    ]


@pytest.mark.parametrize("has_read", [False, True])
async def test_no_call_is_made_once_the_log_cannot_be_written(tmp_path, has_read):
    def full(entries):
        raise OSError("disk full")

    oversight = overseeing(tmp_path, ALLOW)
    oversight.engine.sink = full
    async with oversight.episode(POOL.tools, CallLimits(), {"agent": "test"}) as episode:
        if has_read:
            await episode.call("toys__echo", {"text": "Its entry fails afterwards."})
            await anyio.lowlevel.checkpoint()
        for call in (SAME, ("toys__echo", {"text": "b"})):
            with pytest.raises(RunError, match=r"audit log cannot be written \(disk full\)"):
                await episode.call(*call)
        assert list(episode.state(Workspace).root.iterdir()) == []
