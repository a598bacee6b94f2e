"""Outside agents, graded through the routes."""

import anyio
import httpx2
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

from tests.support import toys
from tests.support.hosts import TOKEN, call, hosting, post
from tests.support.studies import attempts, numbered, report, write_study
from toolhall import Brief, Grade, Grader, Suite, Task, TaskSet
from toolhall.host.endpoint.http import listen, serving
from toolhall.host.gateway.routes import body_of
from toolhall.host.gateway.routes.episodes import Opening
from toolhall.host.records.messages import Message
from toolhall.host.records.tasks import Speech
from toolhall.tasks import SUITES


@pytest.fixture
def study(tmp_path):
    # Its model is never asked, so nothing need listen there.
    return write_study(tmp_path, "http://127.0.0.1:9/v1", numbered(2))


def stored(study):
    return [(task, a.outcome, a.score, a.independent) for task, a, _ in attempts(study.parent / "run")]


async def finish(http, episode, answer):
    return await post(http, f"/episodes/{episode['id']}/finish", answer=answer)


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_an_outside_agent_is_graded_and_reported_like_ours(study, mode):
    async with hosting(study) as http:
        assert (await http.get("/tasks")).json() == [{"id": "t0", "suite": "tasks"}, {"id": "t1", "suite": "tasks"}]
        one, other = [await post(http, "/episodes", task="t0") for _ in range(2)]
        assert one["prompt"] == "Task 0"
        assert [await call(episode, "toys__increment", mode=mode) for episode in (one, other, other)] == ["1", "1", "2"]
        assert await finish(http, one, 1) == {"score": 1, "outcome": "completed"}
        assert await finish(http, other, "2") == {"score": 0, "outcome": "completed"}
        assert (await http.post(f"/episodes/{one['id']}/finish", json={"answer": "1"})).status_code == 404
        assert (await http.post(one["mcp_url"], json={})).status_code == 404
    async with hosting(study) as http:
        await finish(http, await post(http, "/episodes", task="t0"), "1")
    (cell,) = report(study.parent / "run")["cells"]
    assert (cell["model"], cell["tasks"], cell["pass_at"]["1"]["value"]) == ("outside", 1, pytest.approx(2 / 3))
    assert [m.content for m in attempts(study.parent / "run")[1][2]][-4:] == ["1", "", "2", "2"]


async def test_only_a_fork_of_the_start_is_an_independent_attempt(study):
    async with hosting(study) as http:
        trunk = await post(http, "/episodes", task="t0")
        early = await post(http, f"/episodes/{trunk['id']}/fork")
        await call(trunk, "toys__increment")
        late = await post(http, f"/episodes/{trunk['id']}/fork")
        assert [await call(episode, "toys__increment") for episode in (early, late, trunk)] == ["1", "2", "2"]
        for episode, answer in ((early, "0"), (late, "1"), (trunk, "0")):
            await finish(http, episode, answer)
    assert [row[3] for row in stored(study)] == [True, False, True]
    assert report(study.parent / "run")["cells"][0]["pass_at"]["2"]["value"] == 0


async def test_no_fork_is_made_while_a_call_is_under_way(study, monkeypatch):
    entered, leave = anyio.Event(), anyio.Event()

    async def serve(*arguments):
        entered.set()
        await leave.wait()
        return await served(*arguments)

    served = toys.server.call
    monkeypatch.setattr(toys.server, "call", serve)
    async with hosting(study) as http:
        trunk = await post(http, "/episodes", task="t0")
        async with anyio.create_task_group() as group:
            group.start_soon(call, trunk, "toys__increment")
            with anyio.fail_after(30):
                await entered.wait()
            during = await http.post(f"/episodes/{trunk['id']}/fork")
            leave.set()
        assert (during.status_code, "under way" in during.text) == (409, True)
        assert await call(await post(http, f"/episodes/{trunk['id']}/fork"), "toys__increment") == "2"


async def test_a_client_that_leaves_in_mid_body_is_a_bad_request():
    async def receive():
        return {"type": "http.disconnect"}

    with pytest.raises(HTTPException, match="400"):
        await body_of(Request({"type": "http"}, receive), Opening)


@pytest.mark.slow
async def test_an_episode_that_is_deleted_or_expires_is_abandoned_and_one_left_open_is_an_error(study):
    async with hosting(study, idle_seconds=0.5) as http:
        await post(http, "/episodes", task="t0")
        with anyio.fail_after(30):
            while not stored(study):  # noqa: ASYNC110
                await anyio.sleep(0.1)
    async with hosting(study) as http:
        deleted, _ = [await post(http, "/episodes", task="t1") for _ in range(2)]
        assert (await http.delete(f"/episodes/{deleted['id']}")).status_code == 204
    ends = [("t0", "abandoned"), ("t1", "abandoned"), ("t1", "server_error")]
    assert stored(study) == [(*end, 0, True) for end in ends]


@pytest.mark.slow
async def test_finishing_stops_the_calls_under_way(study):
    async with hosting(study) as http, anyio.create_task_group() as group:
        episode = await post(http, "/episodes", task="t0")
        for _ in range(2):
            group.start_soon(call, episode, "toys__meet")
        # The third call to meet returns only when the other two have arrived.
        await call(episode, "toys__meet")
        group.start_soon(call, episode, "toys__sleep", {"seconds": 600})
        await anyio.sleep(1)
        with anyio.fail_after(30):
            assert (await finish(http, episode, "1"))["score"] == 1
        group.cancel_scope.cancel()


async def test_a_call_that_ends_the_work_fixes_the_answer(study):
    async with hosting(study) as http:
        episode = await post(http, "/episodes", task="t0")
        await call(episode, "toys__submit", {"answer": "2"})
        assert "has ended" in await call(episode, "toys__submit", {"answer": "1"})
        assert (await finish(http, episode, "1"))["score"] == 0


async def test_a_lost_server_gives_no_score(study):
    async with hosting(study) as http:
        episode = await post(http, "/episodes", task="t0")
        await call(episode, "toys__fail", {"how": "server"})
        assert await finish(http, episode, "1") == {"score": None, "outcome": "server_error"}


async def test_what_the_agent_holds_opens_none_of_the_routes(study):
    async with hosting(study, public=True) as http:
        episode = await post(http, "/episodes", task="t0")
        secret = episode["mcp_url"].split("/")[-2]
        assert episode["id"] not in episode["mcp_url"]
        routes = ["GET /tasks", "POST /episodes", "POST /mcp", f"DELETE /episodes/{episode['id']}"]
        routes += [f"POST /episodes/{episode['id']}/{verb}" for verb in ("fork", "finish")]
        for route in routes:
            for given in ("", f"Bearer {secret}", f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}"):
                assert (await http.request(*route.split(), headers={"Authorization": given})).status_code == 401
        assert await call(episode, "toys__increment") == "1"


async def test_beyond_loopback_any_host_name_is_served_and_no_foreign_page(monkeypatch):
    from starlette.responses import Response

    monkeypatch.setattr("toolhall.host.endpoint.http.is_loopback", lambda listener: False)
    with listen("127.0.0.1", 0) as listener:
        async with serving(Response(), listener) as url, httpx2.AsyncClient(trust_env=False) as http:
            for origin, status in (("http://box:1", 200), ("http://other", 403)):
                assert (await http.get(url, headers={"Host": "box:1", "Origin": origin})).status_code == status


async def test_bad_requests_get_a_reason_and_episodes_are_capped(study):
    async with hosting(study, most=1) as http:
        for content, status, says in (
            (b"{", 400, "not JSON"),
            (b"[]", 400, "table"),
            (b'{"tsak": "t0"}', 400, "Did you mean 'task'?"),
            (b'{"task": "t00"}', 404, "Did you mean 't0'?"),
            (b" " * 5_000_000, 413, "4 MB"),
        ):
            reply = await http.post("/episodes", content=content)
            assert (reply.status_code, says in reply.json()["error"]) == (status, True)
        free = await post(http, "/episodes")
        assert (await http.post("/episodes")).status_code == 429
        assert (await finish(http, free, "1"))["score"] is None
        await post(http, "/episodes")
    assert stored(study) == []


async def shopper(world, messages, player):
    await world.call("toys__add_ten", actor="counterpart")
    said = messages[-1].content
    return Speech(Message(role="user", content=f"You said {said}", origin="counterpart"), ends=said == "bye")


async def greeted(submission):
    return Grade(score=[m.content for m in submission.messages if m.role == "assistant"][:1] == ["hello"])


suite = Suite(
    "A dialogue.",
    lambda _: TaskSet([Task(id="d", brief=Brief(prompt="Hi"), grader=Grader(greeted, "g"), counterpart=shopper)]),
)


async def test_an_outside_agent_speaks_to_the_counterpart_through_a_tool(study, monkeypatch):
    monkeypatch.setitem(SUITES.bundled, "dialogue", f"{__name__}:suite")
    async with hosting(study, "tasks=[{suite='dialogue'}]") as http:
        episode = await post(http, "/episodes", task="d")
        assert await call(episode, "counterpart__say", {"message": "hello"}) == "You said hello"
        assert await call(episode, "toys__increment") == "11"
        assert "is over" in await call(episode, "counterpart__say", {"message": "bye"})
        assert await finish(http, episode, None) == {"score": 1, "outcome": "completed"}


async def test_a_suite_without_a_task_opens_no_ungraded_episode(tmp_path):
    async with hosting(write_study(tmp_path, "http://127.0.0.1:1/v1")) as http:
        reply = await http.post("/episodes", json={"suite": "tasks"})
    assert (reply.status_code, "no task" in reply.json()["error"]) == (400, True)
