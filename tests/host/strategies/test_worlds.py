"""A beam in worlds that are more than a counter: a dialogue, a sandbox, and those that cannot fork."""

import json
import random
import sys

import pytest

import toolhall
from tests.support import tau2
from tests.support.coding import HARBOR, rewarding, write
from tests.support.providers import calls, serve_openai
from tests.support.sandboxes import on_backend
from tests.support.studies import attempts, report, run, write_study
from tests.support.walks import entry

BEAM = entry("beam", width=2, branches=2, every=1)
USER = "mia_li_3668"


def results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


def branches(folder):
    ((_, attempt, _),) = attempts(folder)
    with toolhall.open_run(folder) as stored:
        return attempt, [stored.branch_messages(attempt, number) for number in range(len(attempt.tree.nodes))]


async def test_in_a_dialogue_each_branch_has_its_own_database_and_its_own_customer(tmp_path):
    def script(body):
        if body["model"] == "customer":
            return "###STOP###" if "Done" in json.dumps(body["messages"]) else "Send me a certificate."
        said, made = body["messages"][-1]["role"] == "user", len(results(body))
        if made == 2 and said:
            return calls(("airline__get_user_details", {"user_id": USER}))
        if said:
            return calls(("airline__send_certificate", {"user_id": USER, "amount": 10_000 + body["seed"] % 80_000}))
        return "Done." if made == 3 else "Anything else?"

    with serve_openai(script) as server:
        folder = await run(tau2.write_study(tmp_path, server.base_url, ["airline/0"], BEAM, only=["airline"]))
    attempt, transcripts = branches(folder)
    finished = [messages for messages in transcripts if sum(message.role == "tool" for message in messages) == 3]
    assert (attempt.outcome, len(finished) > 3) == ("completed", True)
    for messages in finished:
        sent = {json.loads(call.arguments).get("amount") for message in messages for call in message.calls} - {None}
        user = json.loads([message.content for message in messages if message.role == "tool"][-1])
        assert {one["amount"] for one in user["payment_methods"].values() if one.get("amount", 0) >= 10_000} == sent


async def coding(folder, script, test):
    image = {"environment/Dockerfile": None, "task.toml": '[environment]\ndocker_image = "example.invalid/base:1"'}
    write(folder / "task", HARBOR | image | {"tests/test.sh": rewarding(test)})
    root = on_backend("bubblewrap")["images"]["*"]
    with serve_openai(script) as model:
        (folder / "study.toml").write_text(
            f'[[models]]\nname = "openai/scripted"\nbase_url = "{model.base_url}"\n{BEAM}'
            '[[tasks]]\nsuite = "terminal-bench"\ndata = "task"\n[tools]\nview = "task"\n'
            f'[servers.sandbox]\nbackend = "bubblewrap"\nnetwork = false\nimages = {{"*" = "{root}"}}\n'
        )
        return await run(folder / "study.toml")


async def test_in_a_sandbox_no_branch_sees_anothers_writes(tmp_path):
    def script(body):
        mark = random.Random(body["seed"]).getrandbits(40)
        command = f"echo {mark} | tee -a log /etc/log >/dev/null; cat log /etc/log; ls /tests 2>/dev/null; true"
        return calls(("terminal__run", {"command": command})) if len(results(body)) < 3 else "Done."

    attempt, transcripts = branches(await coding(tmp_path, script, '[ "$(cat log /etc/log | wc -l)" = 6 ]'))
    assert (attempt.score, attempt.tree.unforked, len(transcripts)) == (1, 0, 10)
    for messages in transcripts:
        own = [json.loads(call.arguments)["command"].split()[1] for message in messages for call in message.calls]
        assert [message.content for message in messages if message.role == "tool"][-1].split() == own * 2


async def test_a_branch_whose_service_a_fork_would_lose_goes_on_alone(tmp_path):
    def script(body):
        return "Done." if results(body) else calls(("terminal__run", {"command": "sleep 600 &"}))

    folder = await coding(tmp_path, script, "pgrep -x sleep")
    attempt, transcripts = branches(folder)
    assert (attempt.score, attempt.tree.unforked, len(transcripts)) == (1, 2, 4)
    assert report(folder)["cells"][0]["search"]["unforked"] == 2


@pytest.mark.slow
async def test_a_world_with_external_state_is_refused(tmp_path):
    servers = {"theirs": {"command": sys.executable, "args": ["-m", "mcp_server_time"]}}
    with pytest.raises(toolhall.InputError, match=r"strategies\[1\]: the world cannot fork whole.*theirs is external"):
        await run(write_study(tmp_path, "http://127.0.0.1:9/v1", body=BEAM, servers=servers))


async def test_a_task_that_tells_its_grades_is_refused(tmp_path):
    (tmp_path / "study.toml").write_text(
        f'[[models]]\nname = "openai/scripted"\nbase_url = "http://127.0.0.1:9/v1"\n{BEAM}'
        '[[tasks]]\nsuite = "tests.support.scripted_work:suite"\noptions = {work = "stages"}\n[tools]\nview = "task"'
    )
    with pytest.raises(toolhall.InputError, match="a strategy could pick by the grade"):
        await run(tmp_path / "study.toml")
