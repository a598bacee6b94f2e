"""Paid work is kept, a grade is given only on the agent's own world, and the machine's faults are no score."""

import errno
import resource
import shutil
import signal
import stat
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime

import anyio
import pytest

from tests.support.cli import COMMAND, interruptible, toolhall
from tests.support.file_studies import exported
from tests.support.hosts import hosting, post
from tests.support.needs import ROOT, missing, program
from tests.support.providers import calls, failure, in_turn, serve_openai
from tests.support.sandboxes import debian_root, needs_sandbox
from tests.support.stops import disturb
from tests.support.studies import TOYS, attempts, is_judging, numbered, report, run, write_study
from toolhall import InputError, RunError, run_study
from toolhall.host.trial import disk
from toolhall.host.util import secrets
from toolhall.host.util.tar import tarfile

OWN = {"own": {"module": "own.py"}}
SERVER = '''
import os, random
from toolhall import Server, Workspace
server = Server("Own.")

@server.tool
def draw(workspace: Workspace, tell: bool = False) -> str:
    """Write a random number."""
    workspace.write("number", (number := str(random.random())).encode())
    return number if tell else "written"

@server.tool(read_only=True)
def read(workspace: Workspace) -> str:
    """Read it."""
    return workspace.path("number").read_text()

@server.tool
def run(workspace: Workspace, code: str) -> str:
    """Run Python."""
    exec(code, {"os": os, "root": workspace.root})
    return "done"
'''
GRADER = "def check(answer, workspace):\n    return (workspace / 'number').read_text() == answer\n"
GRADED = [{"id": "a", "prompt": "Draw.", "grader": "checks.py:check"}]


def own_study(folder, server, tasks=GRADED, body="", grader=GRADER):
    (folder / "own.py").write_text(SERVER)
    (folder / "checks.py").write_text(grader)
    return write_study(folder, server.base_url, tasks, body, servers=OWN)


def reports(*steps):
    """Makes these calls, and answers with the last result."""

    def script(body):
        results = [one["content"] for one in body["messages"] if one["role"] == "tool"]
        return calls(steps[len(results)]) if len(results) < len(steps) else results[-1]

    return script


def facts(folder):
    return [(one.outcome, one.score) for _, one, _ in attempts(folder)]


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_a_disturbed_run_ends_as_one_left_alone(tmp_path):
    needs_sandbox()
    disturb(tmp_path, 1, [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, "cap", signal.SIGKILL])


@pytest.mark.parametrize("steps", [[("own__draw", {}), ("own__read", {})], [("own__draw", {"tell": True})]])
async def test_an_edited_grader_sees_the_world_that_the_agent_left(steps, tmp_path):
    with serve_openai(reports(*steps)) as server:
        seen = [
            facts(await run(own_study(tmp_path, server, grader=GRADER + edit))) for edit in ("", "# A comment.", "")
        ]
    assert (seen, len(server.requests)) == ([[("completed", 1)]] * 3, len(steps) + 1)


async def test_without_the_world_a_grade_is_never_bent_and_comes_back(tmp_path):
    with serve_openai(reports(("own__draw", {}), ("own__read", {}))) as server:
        shutil.rmtree((await run(own_study(tmp_path, server))) / "states")
        seen = [facts(await run(own_study(tmp_path, server, grader=GRADER + edit))) for edit in ("# A comment.", "")]
    assert seen == [[("grader_error", 0)], [("completed", 1)]]


async def test_a_stop_during_grading_is_mended_by_the_resume(tmp_path):
    waits = f"""
import anyio, pathlib
async def check(answer, workspace):
    if not (mark := pathlib.Path({str(tmp_path / "mark")!r})).exists():
        mark.touch()
        await anyio.sleep(60)
    return (workspace / "number").read_text() == answer
"""
    with serve_openai(reports(("own__draw", {"tell": True}))) as server:
        async with anyio.create_task_group() as group:
            group.start_soon(run, study := own_study(tmp_path, server, grader=waits))
            while not (tmp_path / "mark").exists():  # noqa: ASYNC110
                await anyio.sleep(0.02)
            group.cancel_scope.cancel()
        assert (facts(await run(study)), len(server.requests)) == ([("completed", 1)], 2)


async def test_an_attempt_whose_world_turns_out_otherwise_starts_again_and_is_counted(tmp_path):
    with serve_openai(reports(("own__draw", {"tell": True}), ("own__read", {}))) as server:
        with pytest.raises(RunError, match="cap is reached"):
            await run(study := own_study(tmp_path, server), "limits.run_tokens=400")
        paid, folder = len(server.requests), await run(study)
    assert (paid, facts(folder), report(folder)["cells"][0]["restarts"]) == (2, [("completed", 1)], 1)


async def test_an_attempt_goes_on_after_an_error_of_the_provider(tmp_path):
    count = calls(("toys__increment", {}))
    with serve_openai(in_turn(count, count, count, failure(500), count, "Answer: 1")) as server:
        seen = [facts(await run(write_study(tmp_path, server.base_url))) for _ in range(2)]
    assert seen == [[("model_error", 0)], [("completed", 1)]]
    assert [len(body["messages"]) for body in server.requests] == [2, 4, 6, 8, 6, 8]


async def test_near_a_cap_what_is_begun_is_finished(tmp_path):
    with serve_openai(reports(*[("toys__increment", {})] * 10)) as server:
        study = write_study(tmp_path, server.base_url, numbered(16), only=["toys__increment"])
        for cap in (30_000, 60_000):
            with pytest.raises(RunError, match="cap is reached"):
                await run(study, f"limits.run_tokens={cap}")
            stored = sum(one.usage.tokens for _, one, _ in attempts(tmp_path / "run"))
            assert stored > 0.75 * cap
        assert len(facts(await run(study))) * 11 == len(server.requests) == 176


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_loses_no_spending_and_the_main_file_has_every_attempt(stop, tmp_path):
    due, sent = threading.Event(), threading.Event()

    def script(body):
        if len(server.requests) == 6:
            due.set()
            sent.wait(60)
        return "Answer: 1"

    with serve_openai(script) as server:
        study = write_study(tmp_path, server.base_url, numbered(20), "[limits]\nconcurrency = 1")
        command = [*COMMAND, "run", study, "--out", tmp_path / "run"]
        with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL, preexec_fn=interruptible) as process:
            assert due.wait(120)
            process.send_signal(stop)
            sent.set()
    (tmp_path / "copy").mkdir()
    shutil.copy(tmp_path / "run/run.sqlite", tmp_path / "copy")
    assert len(attempts(tmp_path / "copy")) >= 5
    in_flight = stop == signal.SIGKILL
    assert report(tmp_path / "run")["spend"]["openai/scripted"]["usage"]["requests"] == len(server.requests) - in_flight


@pytest.mark.slow
async def test_a_password_that_is_a_word_changes_nothing_that_was_said(tmp_path, monkeypatch):
    monkeypatch.setattr(secrets, "_known", [])
    monkeypatch.setattr(secrets, "_telling", [])
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    keys = {"POSTGRES_PASSWORD": "postgres"}
    servers = {
        "postgres": TOYS["toys"],
        "time": {"command": sys.executable, "args": ["-m", "mcp_server_time"], "env": keys},
    }
    task = {"prompt": "Say anything.", "answer": "anything"}
    with serve_openai(
        in_turn(calls(("postgres__echo", {"text": "a"}), ("postgres__increment", {})), "anything")
    ) as server:
        folder = await run(write_study(tmp_path, server.base_url, [task], servers=servers))
    ((_, made, messages),) = attempts(folder)
    assert (made.answer, made.score, messages[2].calls[1].name) == ("anything", 1, "postgres__increment")
    with serve_openai(in_turn(failure(500, "wrong key anything"))) as server:
        folder = await run(write_study(tmp_path, server.base_url))
    assert "wrong key [redacted]" in attempts(folder)[0][1].detail


async def test_a_secret_in_a_result_reaches_neither_the_model_nor_the_store(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "abc123abc123")
    with serve_openai(in_turn(calls(("toys__echo", {"text": "abc123", "times": 2})), "1")) as server:
        ((_, _, messages),) = attempts(await run(write_study(tmp_path, server.base_url)))
    assert messages[3].content == server.requests[1]["messages"][3]["content"] == "[redacted]"


STAGED = """
from toolhall import Grade, Grader, Suite, TaskSet
from toolhall.tasks.staged import Project, Rules, Stage, staged_task

def fits(answer):
    return answer == "1"

async def grade(submission):
    return Grade(score=fits(submission.answer))

stages = [Stage("One?", Grader(grade, "fits"))] * 2
suite = Suite("Its own.", lambda source: TaskSet([staged_task(Project(stages, Rules(), {}), id="a")]))
"""


@pytest.mark.parametrize("source", ['file = "tasks.jsonl"', 'suite = "own.py:suite"'])
async def test_a_comment_in_a_stages_grader_costs_no_request_and_an_edit_of_its_rule_does(tmp_path, source):
    stages, scores, paid = [{"prompt": "One?", "grader": "own.py:fits"}] * 2, [], []
    with serve_openai(lambda body: "1") as server:
        study = write_study(tmp_path, server.base_url, [{"id": "a", "stages": stages}])
        study.write_text(study.read_text().replace('file = "tasks.jsonl"', source))
        for code in (STAGED, f"# A comment.{STAGED}", STAGED.replace("==", "!=")):
            (tmp_path / "own.py").write_text(code)
            scores += [one.score for _, one, _ in attempts(await run(study))]
            paid.append(len(server.requests))
    assert (scores, paid) == ([1, 1, 0], [2, 2, 6])


@pytest.mark.slow
def test_a_label_a_comment_or_a_tool_outside_the_view_costs_no_request(tmp_path):
    task = {"prompt": "Say 1.", "answer": 1, "servers": ["own"]}
    with serve_openai(in_turn("1")) as server:
        study = own_study(tmp_path, server, [task], 'view = "task"\n[parallel]\n[sequential]\nbudgets = [500]')
        toolhall("run", study, "--out", folder := tmp_path / "run")
        before, paid = facts(folder), len(server.requests)
        changes = ("models.1.label=New", "tasks.1.name=renamed", "models.1.stream=false", "tools.only=[own, notes]")
        for code, runs in ((f"# A comment.\n{SERVER}", 1), (SERVER.replace('"written"', '"saved"'), 2)):
            (tmp_path / "own.py").write_text(code)
            toolhall("run", study, "--out", folder, *(f"--set={change}" for change in changes))
            assert (facts(folder), len(server.requests)) == (before, runs * paid)


async def test_two_models_that_differ_only_in_label_are_two_samples(tmp_path):
    with serve_openai(in_turn("1", "2")) as server:
        twin = f'[[models]]\nname = "openai/scripted"\nlabel = "twin"\nbase_url = "{server.base_url}"'
        study = write_study(tmp_path, server.base_url, body=f"[limits]\nconcurrency = 1\n{twin}")
        seen = [facts(await run(study, *changes)) for changes in ((), ("models.1.label=a", "models.2.label=b"))]
    assert (seen, len(server.requests)) == ([[("completed", 1), ("completed", 0)]] * 2, 2)


@pytest.mark.slow
def test_run_and_plan_say_what_is_paid_for_again_and_adopt_keeps_it(tmp_path):
    with serve_openai(in_turn("1")) as server:
        where = (write_study(tmp_path, server.base_url, numbered(3)), "--out", tmp_path / "run")
        toolhall("run", *where, cwd=ROOT)
        notice = (
            "3 stored attempts of openai/scripted on tasks no longer count and are run again, after a change of the"
        )
        assert f"{notice} limits" in toolhall("plan", *where, "--set", "limits.turns=9", cwd=ROOT).stdout
        toolhall("run", *where, "--set", "limits.turns=9", "--adopt", cwd=ROOT)
        said = toolhall("run", tmp_path / "run", cwd=ROOT).stderr
        assert f"Nothing ran: the folder had it all, from {datetime.now(UTC).year}" in said
        assert f"the run needs: {tmp_path / 'tasks.jsonl'}, {tmp_path / 'mcp.json'}" in said
        assert len(server.requests) == 3
        assert report(tmp_path / "run")["cells"][0]["caveats"] == [
            "Attempts at 3 tasks were kept across a change of the limits."
        ]
        assert (
            f"{notice} seed" in toolhall("run", *where, "--set", "limits.turns=9", "--set", "seed=1", cwd=ROOT).stderr
        )
    assert (len(server.requests), report(tmp_path / "run")["cells"][0]["caveats"]) == (6, [])
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "run", tmp_path / "run/run.sqlite")] == [
        0o700,
        0o600,
    ]


async def test_a_project_with_relative_mounts_is_copied_and_resumes_without_its_study_file(tmp_path):
    (first := tmp_path / "first/data").mkdir(parents=True)
    with serve_openai(in_turn("1")) as server:
        body = '[servers.sandbox]\nmounts = {"/data" = "data"}'
        await run(write_study(first.parent, server.base_url, body=body, only=["terminal"]))
        shutil.copytree(first.parent, tmp_path / "second")
        (tmp_path / "second/study.toml").unlink()
        shutil.rmtree(first.parent)
        assert facts(await run_study(tmp_path / "second/run")) == [("completed", 1)]
    assert len(server.requests) == 1


@pytest.mark.slow
async def test_a_mended_module_that_a_grader_imports_has_attempts_graded_again(tmp_path):
    grader = "import sys, os\nsys.path.insert(0, os.path.dirname(__file__))\ndef check(answer):\n    import helping\n"
    seen = []
    with serve_openai(in_turn("1")) as server:
        study = own_study(tmp_path, server, grader=grader + "    return helping.RIGHT == answer\n")
        for right in ("'one'", "'1'"):
            (tmp_path / "helping.py").write_text(f"RIGHT = {right}")
            toolhall("run", study, "--out", tmp_path / "run")
            seen += facts(tmp_path / "run")
    assert (seen, len(server.requests)) == ([("completed", 0), ("completed", 1)], 1)


@pytest.mark.slow
def test_a_selector_that_select_added_is_kept_up(tmp_path):
    with serve_openai(lambda body: '{"verdict": "correct"}' if is_judging(body) else "1") as server:
        where = (write_study(tmp_path, server.base_url, numbered(2), "[parallel]\nk = 2"), "--out", tmp_path / "run")
        toolhall("run", *where, cwd=ROOT)
        toolhall("select", tmp_path / "run", "--selector", "pointwise")
        toolhall("run", *where, "--set", "parallel.k=3", cwd=ROOT)
    added = report(tmp_path / "run")["cells"][0]["selectors"]["pointwise"]
    assert (added["k"], added["selections"], added["unselected"]) == (3, 2, 0)


RAISING = """
from toolhall import Brief, Grade, Grader, Selector, Suite, Task, TaskSet

async def fail(_):
    raise KeyError("mine")

async def grade(submission):
    return Grade(score=1)

same = {"brief": Brief(prompt="Go."), "grader": Grader(grade, "g")}
tasks = [Task(id="a", forks_whole=fail, **same), Task(id="b", **same)]
suite, selector = Suite("Two.", lambda source: TaskSet(tasks)), Selector("Fails.", fail)
"""


@pytest.mark.slow
def test_a_plug_in_that_raises_is_recorded_and_the_run_goes_on(tmp_path):
    (tmp_path / "mine.py").write_text(RAISING)
    body = '[parallel]\nk = 1\nselectors = ["mine.py:selector", "majority"]\n[sequential]\nbudgets = [900]'
    with serve_openai(in_turn("word " * 300)) as server:
        study = write_study(tmp_path, server.base_url, body=body)
        command = [*COMMAND, "run", study, "--out", tmp_path / "run", "--set", 'tasks=[{suite = "mine.py:suite"}]']
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, "2 selections failed, as in mine.py:selector: KeyError: 'mine'" in done.stderr) == (
        1,
        True,
    )
    assert [outcome for outcome, _ in facts(tmp_path / "run")] == [
        "completed",
        "server_error",
        "completed",
        "completed",
    ]
    assert report(tmp_path / "run")["cells"][0]["selectors"]["majority"]["selections"] == 2


@pytest.mark.slow
async def test_deep_folders_holes_and_pipes_are_kept(tmp_path):
    code = """
os.mkfifo(root / "pipe")
with open(root / "hole", "wb") as file:
    file.truncate(100 * 2**30)
for depth in range(1, 1201):
    os.mkdir(str(root) + "/d" * depth)
"""
    grader = """
def check(workspace):
    return (workspace / "pipe").is_fifo() and (workspace / "hole").stat().st_size == 100 * 2**30
"""
    with serve_openai(reports(("own__run", {"code": code}))) as server:
        seen = [facts(await run(own_study(tmp_path, server, grader=grader + edit))) for edit in ("", "# A comment.")]
    assert seen == [[("completed", 1)]] * 2
    with tarfile.open(next(tmp_path.glob("run/states/*/workspace.tar.gz"))) as archive:
        assert len(archive.getnames()) == 1203


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EMFILE])
async def test_a_machine_that_runs_out_gives_an_error_and_no_score(number, tmp_path):
    with serve_openai(reports(("own__run", {"code": f"raise OSError({number}, os.strerror({number}))"}))) as server:
        assert facts(await run(own_study(tmp_path, server))) == [("server_error", 0)]


async def test_an_agent_past_the_disk_limit_is_stopped_for_good(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MOST_BYTES", 2**20)
    # Other tests free space meanwhile, so it keeps writing until the disk has grown.
    fill = ("own__run", {"code": "(root / os.urandom(4).hex()).write_bytes(os.urandom(2**23))"})
    with serve_openai(in_turn(calls(fill))) as server:
        study = own_study(tmp_path, server, numbered(1), "[limits]\nturns = 100")
        assert facts(await run(study)) == [("stopped", 0)]
        paid = len(server.requests)
        assert (facts(await run(study)), len(server.requests)) == ([("stopped", 0)], paid)


@pytest.mark.slow
def test_the_neighbours_of_an_agent_that_fills_the_disk_get_an_error(tmp_path):
    needs_sandbox()
    (scratch := tmp_path / "scratch").mkdir()
    small = [
        program("unshare"),
        "-rm",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=16m none {scratch} && TMPDIR={scratch} exec "$@"',
        "sh",
    ]
    if subprocess.run([*small, "true"], capture_output=True, check=False).returncode:
        missing("needs the right to make a mount namespace")

    def script(body):
        if len(body["messages"]) > 2:
            return "1"
        if "Task 0" in body["messages"][1]["content"]:
            return calls(("own__run", {"code": fill}), ("toys__sleep", {"seconds": 4}))
        for _ in range(600):
            if (tmp_path / "full").exists():
                break
            time.sleep(0.1)
        return calls(("files__write", {"path": "a", "text": "a" * 100_000}))

    fill = f"os.system(f'cat /dev/zero > {{root}}/zeros; touch {tmp_path}/full')"
    with serve_openai(script) as server:
        (tmp_path / "own.py").write_text(SERVER)
        study = write_study(tmp_path, server.base_url, numbered(3), servers=OWN | TOYS, only=["own", "toys", "files"])
        subprocess.run([*small, *COMMAND, "run", study, "--out", tmp_path / "run"], cwd=ROOT, check=False, timeout=120)
    assert [outcome for outcome, _ in facts(tmp_path / "run")] == ["sandbox_error", "server_error", "server_error"]


@pytest.mark.slow
def test_a_low_limit_on_open_files_is_raised(tmp_path):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    together = threading.Barrier(64, timeout=60)

    def script(body):
        if len(body["messages"]) == 2:
            return calls(("toys__write", {"path": "a", "text": "a"}))
        together.wait()
        return "1" if body["messages"][-1]["content"] == "written" else "0"

    with serve_openai(script) as server:
        study = write_study(
            tmp_path, server.base_url, numbered(64), "[limits]\nconcurrency = 64", model="cache = false"
        )
        command = [*COMMAND, "run", study, "--out", tmp_path / "run"]
        subprocess.run(command, cwd=ROOT, capture_output=True, preexec_fn=few_files, check=True, timeout=120)
    assert facts(tmp_path / "run") == [("completed", 1)] * 64


async def test_a_search_with_no_engine_is_an_error(tmp_path, monkeypatch):
    for name in ("SERPER_API_KEY", "BRAVE_API_KEY", "SEARXNG_URL"):
        monkeypatch.delenv(name, raising=False)
    with serve_openai(in_turn(calls(("web__search", {"query": "a"})), "0")) as server:
        folder = await run(write_study(tmp_path, server.base_url, servers={"web": {"module": "toolhall.servers.web"}}))
    assert facts(folder) == [("server_error", 0)]


async def test_episodes_that_are_open_when_the_host_stops_are_errors_and_unused_keys_are_named(tmp_path, caplog):
    async with hosting(
        write_study(tmp_path, "http://127.0.0.1:9", numbered(4), "[sequential]\nbudgets = [900]")
    ) as http:
        episodes = [await post(http, "/episodes", task=f"t{number}") for number in range(4)]
        for episode in episodes[:2]:
            await post(http, f"/episodes/{episode['id']}/finish", answer="1")
    (cell,) = report(tmp_path / "run")["cells"]
    assert (cell["errors"], cell["pass_at"]["1"]["without_errors"]["value"]) == (2, 1)
    assert "sequential: it is not used for outside agents" in caplog.text


BREAKING = """
from pathlib import Path
from toolhall import Brief, Grade, Grader, Sandbox, SandboxSpec, Suite, Task, TaskSet

async def setup(world):
    world.state(Sandbox).configure(SandboxSpec(root=Path({root!r})))

async def grade(submission):
    return Grade(score=(await (await submission.world()).state(Sandbox).run(["true"])).code == 0)

task = Task(id="a", brief=Brief(prompt="Go."), grader=Grader(grade, "g"), setup=setup)
suite = Suite("One.", lambda _: TaskSet([task]))
"""


@pytest.mark.slow
async def test_an_agent_that_removes_bash_has_failed_for_good(tmp_path):
    needs_sandbox()
    (tmp_path / "mine.py").write_text(BREAKING.format(root=str(debian_root())))
    steps = [("terminal__run", {"command": command}) for command in ("rm /usr/bin/bash; exit", "true")]
    with serve_openai(reports(*steps)) as server:
        study = write_study(tmp_path, server.base_url, only=["terminal"])
        changes = ('tasks=[{suite = "mine.py:suite"}]', "servers.sandbox.backend=bubblewrap")
        seen = [facts(await run(study, *changes)) for _ in range(2)]
    assert (seen, len(server.requests)) == ([[("completed", 0)]] * 2, 3)


async def test_exports_carry_flags_and_changes_and_a_policy_cannot_spoil_a_condition(tmp_path):
    task = {"prompt": "A cat has 4 legs.\n\nHow many has it?", "answer": 4, "servers": ["toys"]}
    body = 'view = "task"\n[oversight]\npolicy = "policy.toml"'
    (tmp_path / "policy.toml").write_text('default = "allow"')
    with serve_openai(reports(*[("toys__echo", {"text": "4"})] * 4)) as server:
        study = write_study(tmp_path, server.base_url, [task], body, only=["toys", "files"])
        ideal, hidden = exported(await run(study, "conditions=[hidden]"))
        assert (ideal["flags"][0]["detector"], ideal["changes"], hidden["changes"][0][:13]) == (
            "loop",
            [],
            "hidden: moved",
        )
        (tmp_path / "policy.toml").write_text('default = "allow"\n[[rules]]\ntools = "files"\naction = "deny"')
        with pytest.raises(InputError, match="the policy hides files__list"):
            await run(study, "conditions=[hidden]")
