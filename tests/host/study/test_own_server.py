"""A user's own stateful server in a study: no attempt meets another's writes, and the user's files stay as they are."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.cli import in_process
from tests.support.needs import ROOT, missing
from tests.support.peers import node, script
from tests.support.providers import calls, serve_openai
from tests.support.sandboxes import needs_sandbox
from tests.support.sdk_server import remote
from tests.support.studies import attempts, report, run, write_study
from toolhall import InputError, RunError
from toolhall.host.pool.registry import CommandEntry
from toolhall.host.pool.upstream import disks
from toolhall.host.pool.upstream.code import Code

SHOP = ROOT / "examples/shop"
QUICK = """
import json, os, socket, sqlite3, sys, uuid
from prices import TEA
place = sys.argv[1] if len(sys.argv) > 1 else os.path.join(os.path.dirname(os.path.abspath(__file__)), "shop.db")
database = sqlite3.connect(os.path.expanduser(place), isolation_level=None)
database.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, status TEXT)")
held = "PORT" in os.environ and socket.create_connection(("127.0.0.1", int(os.environ["PORT"])))
schema = {"type": "object"}
tools = [{"name": "place_order", "inputSchema": schema}, {"name": "list_orders", "inputSchema": schema}]
for line in sys.stdin:
    asked = json.loads(line)
    name = asked.get("params", {}).get("name")
    if name == "place_order":
        database.execute("INSERT INTO orders VALUES (NULL, 'Dee', ?, 'open')", [TEA])
    text = "\\n".join(", ".join(map(str, row)) for row in database.execute("SELECT * FROM orders"))
    hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    hello["serverInfo"] = {"name": "shop", "version": "1"}
    said = {"content": [{"type": "text", "text": text}]}
    result = {"initialize": hello, "tools/list": {"tools": tools}, "tools/call": said}.get(asked["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | reply), flush=True)
"""
"""The shop without the SDK, which takes a second to import."""
HALF_WRITTEN = """
    if name == "list_orders":
        database.executescript("BEGIN; INSERT INTO orders VALUES (NULL, 'Al', 'tea', 'open')")
    if name == "place_order":
        database.commit()
        open(os.path.expanduser("~/shop-journal"), "w").close()
"""
"""After a listing, SQLite's journal lies beside the database, as it does while another attempt writes."""
GRADER = """
async def ordered(submission, expected):
    listed = await (await submission.world()).call("shop__list_orders")
    return listed.text.count("Dee") == int(expected)
"""
TASK = {"id": "one", "prompt": "Order once.", "servers": ["shop"], "answer": 1, "grader": "graders.py:ordered"}
SEEDED = {"files": {"shop.db": {"from": "seed.db"}}}
ORDER = ("shop__place_order", {"customer": "Dee", "item": "salt"})
IN_WORKSPACE = {"args": ["server.py", "${episodeWorkspace}/shop.db"]}


def shop(folder, url, entry, body="[parallel]\nk = 4", tasks=(TASK,), real=False):
    for name in ("seed.db", "shop.db"):
        shutil.copy(SHOP / "seed.db", folder / name)
    (folder / "server.py").write_text((SHOP / "server.py").read_text() if real else QUICK)
    (folder / "prices.py").write_text('TEA = "salt"\n')
    (folder / "graders.py").write_text(GRADER)
    return write_study(
        folder, url, list(tasks), body, {"shop": {"command": sys.executable, "args": ["server.py"]} | entry}
    )


def first_of_four_is_right():
    """It orders once in its first attempt, and in the others only looks."""
    begun = Counter()

    def agent(body):
        if body["messages"][-1]["role"] == "tool":
            return "Done."
        begun["all"] += 1
        return calls(ORDER if begun["all"] % 4 == 1 else ("shop__list_orders", {}))

    return agent


def orders_on(body):
    """It orders in its first turn, and again in its third, which is one too many."""
    if body.get("tool_choice") == "none":
        return "Done."
    turn = sum(message["role"] == "assistant" for message in body["messages"])
    return calls(ORDER if turn in (0, 2) else ("shop__list_orders", {}), text="thinking " * 500)


def private_disks(monkeypatch, wanted):
    if not wanted:
        monkeypatch.setattr(disks, "_launcher", lambda: ())
    elif not disks._launcher():
        missing("needs bubblewrap 0.11")


def untouched(folder):
    return (folder / "shop.db").read_bytes() == (SHOP / "seed.db").read_bytes()


async def check_rates(folder, entry, seeds, real=False):
    with serve_openai(first_of_four_is_right()) as server:
        study = shop(folder, server.base_url, entry, tasks=[TASK | seeds], real=real)
        [cell] = report(await run(study))["cells"]
    assert (cell["pass_at"]["1"]["value"], cell["errors"], cell["comparable"]) == (0.25, 0, True), cell["caveats"]
    with serve_openai(orders_on) as server:
        study = shop(folder, server.base_url, entry, "[sequential]\nbudgets = [500, 1500, 2700]", [TASK | seeds], real)
        swept = [(one.calls, one.score, one.outcome) for _, one, _ in attempts(await run(study)) if one.budget]
    assert swept == [(1, 1, "completed"), (2, 1, "completed"), (3, 0, "completed")]
    assert untouched(folder)


@pytest.mark.parametrize("layers", [True, False], ids=["bubblewrap", "without"])
@pytest.mark.slow
@pytest.mark.parametrize(
    "entry",
    [
        {},
        {"forks": "none"},
        {"forks": "replayed"},
        IN_WORKSPACE,
        IN_WORKSPACE | {"forks": "replayed"},
        {"args": ["server.py", "shop.db"], "cwd": "${episodeWorkspace}"},
    ],
    ids=["default", "none", "replayed", "workspace", "workspace replayed", "cwd"],
)
async def test_the_rates_are_the_true_ones(tmp_path, monkeypatch, entry, layers):
    private_disks(monkeypatch, layers)
    await check_rates(tmp_path, entry, SEEDED if "episodeWorkspace" in json.dumps(entry) else {})


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry", [{}, IN_WORKSPACE, IN_WORKSPACE | {"sandbox": True}], ids=["default", "workspace", "sandbox"]
)
async def test_the_example_gives_the_true_rates_from_its_virtual_environment(tmp_path, monkeypatch, entry):
    private_disks(monkeypatch, True)
    await check_rates(tmp_path, entry, SEEDED if entry else {}, real=True)


@pytest.mark.slow
@pytest.mark.parametrize("forks", ["external", "none", "replayed"])
async def test_in_the_sandbox_it_needs_no_mounts_and_the_answers_stay_out(tmp_path, forks):
    needs_sandbox()
    entry = {"args": ["server.py", "shop.db"], "sandbox": True, "forks": forks}
    await check_rates(tmp_path, entry, SEEDED)
    look = calls(("terminal__run", {"command": f"ls {tmp_path}"}))
    with serve_openai(lambda body: body["messages"][-1]["content"] if len(body["messages"]) > 2 else look) as server:
        study = shop(tmp_path, server.base_url, entry, "", [TASK | {"servers": ["shop", "terminal"]}])
        [(_, made, _)] = attempts(await run(study, 'tools.only=["shop", "terminal"]'))
    assert made.answer.split()[:2] == ["prices.py", "server.py"]
    assert "tasks.jsonl" not in made.answer


@pytest.mark.parametrize("place", ["~/.shop.db", "{other}/data.db"])
async def test_state_outside_its_folder_is_private_or_stops_the_run(tmp_path, tmp_path_factory, monkeypatch, place):
    other = tmp_path_factory.mktemp("other")
    monkeypatch.setenv("HOME", str(other))
    entry = {"args": ["server.py", place.format(other=other)]}
    private_disks(monkeypatch, True)
    with serve_openai(first_of_four_is_right()) as server:
        study = shop(tmp_path, server.base_url, entry)
        assert report(await run(study))["cells"][0]["pass_at"]["1"]["value"] == 0.25
        assert list(other.rglob("*.db")) == []
        private_disks(monkeypatch, False)
        with pytest.raises(RunError, match=r"shop changed .*\.db, which outlives the attempt.*episodeWorkspace"):
            await run(study, "seed=1")


async def test_the_files_to_restore_are_all_named_and_a_write_under_way_is_none(
    tmp_path, tmp_path_factory, monkeypatch
):
    private_disks(monkeypatch, False)
    monkeypatch.setenv("HOME", str(home := tmp_path_factory.mktemp("home")))
    turns = iter([calls(("shop__list_orders", {})), calls(ORDER)])
    with serve_openai(lambda body: next(turns)) as server:
        study = shop(tmp_path, server.base_url, {"args": ["server.py", "~/.shop.db"]}, "")
        (tmp_path / "server.py").write_text(QUICK.replace('    if name == "place_order":\n', HALF_WRITTEN))
        with pytest.raises(RunError) as stop:
            await run(study)
    assert f"shop changed {home}/.shop.db and {home}/shop-journal, which outlives" in str(stop.value)


@pytest.mark.slow
async def test_an_edit_of_its_code_makes_its_attempts_stale_and_no_other_edit_does(tmp_path):
    with serve_openai(first_of_four_is_right()) as server:
        study = shop(tmp_path, server.base_url, IN_WORKSPACE, tasks=[TASK | SEEDED])
        await run(study)
        paid = len(server.requests)
        (tmp_path / "prices.py").write_text('# The price list.\nTEA = "salt"\n')
        (tmp_path / "graders.py").write_text(GRADER.replace("== int", "> int"))
        assert report(await run(study))["cells"][0]["outcomes"] == {"completed": 4}
        assert ([one.score for _, one, _ in attempts(tmp_path / "run")], len(server.requests)) == ([0] * 4, paid)
        (tmp_path / "prices.py").write_text('TEA = "pepper"\n')
        made = attempts(await run(study, "parallel.k=8"))
    assert len(server.requests) == 3 * paid
    assert not any(
        "salt" in message.content for _, _, messages in made for message in messages if message.role == "tool"
    )


async def test_an_edit_during_a_run_stops_it(tmp_path):
    def agent(body):
        (tmp_path / "prices.py").write_text('TEA = "pepper"\n')
        return calls(ORDER)

    with serve_openai(agent) as server, pytest.raises(RunError, match=r"prices\.py was edited while the server shop"):
        await run(shop(tmp_path, server.base_url, {}))


async def test_its_end_state_is_graded_in_the_workspace_and_refused_elsewhere(tmp_path):
    [task] = [
        one for line in (SHOP / "tasks.jsonl").read_text().splitlines() if (one := json.loads(line))["id"] == "place"
    ]
    with serve_openai(lambda body: "Done." if len(body["messages"]) > 2 else calls(ORDER)) as server:
        with pytest.raises(InputError, match=r"shop does not work in the task's workspace.*episodeWorkspace"):
            await run(shop(tmp_path, server.base_url, {}, tasks=[task]))
        assert server.requests == []
        made = attempts(await run(shop(tmp_path, server.base_url, IN_WORKSPACE, "[parallel]\nk = 8", [task])))
    assert [one.score for _, one, _ in made] == [1] * 8


@pytest.mark.parametrize(
    ("entry", "caveat"),
    [
        ({"args": ["server.py", ":memory:"]}, "where it keeps its state is not known"),
        ({"args": ["server.py", ":memory:"], "forks": "replayed"}, None),
        ({"args": ["server.py", ":memory:"], "forks": "none"}, None),
        ({"forks": "replayed", "env": {"PORT": "{port}"}}, "behind a connection"),
    ],
)
async def test_writes_that_cannot_be_traced_make_the_cell_not_comparable(tmp_path, monkeypatch, entry, caveat):
    private_disks(monkeypatch, True)
    with serve_openai(first_of_four_is_right()) as server:
        entry = json.loads(json.dumps(entry).replace("{port}", str(server.server_address[1])))
        [cell] = report(await run(shop(tmp_path, server.base_url, entry)))["cells"]
    assert (cell["pass_at"]["1"]["value"], cell["comparable"]) == (0.25, not caveat)
    assert caveat is None or caveat in cell["caveats"][0]


@pytest.mark.parametrize("forks", ["external", "none"])
async def test_a_remote_server_that_was_written_to_is_not_comparable(tmp_path, forks):
    async with remote("http") as far:
        for tool, comparable in ((None, True), ("far__increment", False)):
            with serve_openai(lambda body: calls((tool, {})) if tool and len(body["messages"]) == 2 else "1") as server:  # noqa: B023
                study = write_study(
                    tmp_path,
                    server.base_url,
                    body="[parallel]\nk = 2",
                    servers={"far": {"url": far.url, "forks": forks}},
                )
                assert report(await run(study, "tools.view=all"))["cells"][0]["comparable"] == comparable


@pytest.mark.slow
@pytest.mark.parametrize(
    "env", [{}, {"MEMORY_FILE_PATH": "${episodeWorkspace}/memory.jsonl"}], ids=["default", "workspace"]
)
async def test_no_attempt_sees_anothers_entities_in_the_real_memory_server(tmp_path, monkeypatch, env):
    private_disks(monkeypatch, True)

    def agent(body):
        if len(body["messages"]) > 2:
            return f"Answer: {body['messages'][-1]['content'].count('entityType')}"
        entity = {"name": f"of {body['seed']}", "entityType": "note", "observations": []}
        return calls(("memory__create_entities", {"entities": [entity]}), ("memory__read_graph", {}))

    servers = {"memory": {"command": node(), "args": [program := script("server-memory")], "env": env}}
    with serve_openai(agent) as server:
        study = write_study(tmp_path, server.base_url, body="[parallel]\nk = 4", servers=servers)
        [cell] = report(await run(study, "tools.view=all"))["cells"]
    assert (cell["pass_at"]["1"]["value"], cell["comparable"]) == (1, True)
    assert list(Path(program).parent.glob("memory.json*")) == []


def test_check_finds_broken_tasks_without_a_model(tmp_path):
    order = {"reference": {"calls": [{"name": "place_order"}], "answer": "Done."}}
    tasks = [
        TASK | order,
        TASK | order | {"id": "wrong", "answer": 2},
        TASK | {"id": "typo", "reference": [{"name": "shop__place"}]},
        TASK | {"id": "idle", "answer": 0},
        TASK | {"id": "meant", "answer": 0, "reference": {"calls": []}},
        TASK | {"id": "bare", "reference": "Someone else's column."},
    ]
    study = shop(tmp_path, "http://127.0.0.1:9/v1", {}, tasks=tasks)
    found = json.loads(in_process("check", study, "--json", code=1).stdout)
    failures = {one["task"]: one["reason"] for one in found["failures"]}
    assert (found["reference_passed"], found["noop_passes"], sorted(failures)) == (
        2,
        ["idle", "meant"],
        ["idle", "typo", "wrong"],
    )
    assert "unknown_tool" in failures["typo"]
    assert untouched(tmp_path)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"files": {"a.db": {"from": "../seed.db"}}}, "not a path inside"),
        ({"files": {"a.db": {"from": "tasks.jsonl"}}}, "every answer"),
        ({"files": {"a.db": {"form": "seed.db"}}}, '{"from": "seeds/first.db"}'),
        ({"reference": {"calls": [{"arguments": {}}]}}, "line 1, reference"),
    ],
)
def test_a_bad_seed_or_reference_is_refused_by_its_place(tmp_path, row, said):
    assert (
        said
        in in_process("check", shop(tmp_path, "http://127.0.0.1:9/v1", IN_WORKSPACE, tasks=[TASK | row]), code=2).stderr
    )


@pytest.mark.parametrize(
    ("words", "counted"),
    [
        (["python3", "-m", "shop"], ["src/shop/__main__.py", "src/shop/orders.py"]),
        (["node", "index.js", "--data=seed.json"], ["index.js", "lib/orders.js", "seed.json"]),
        (["env/bin/shop"], ["src/shop/orders.py"]),
        (
            ["uv", "run", "shop"],
            ["graders.py", "index.js", "lib/orders.js", "src/shop/__main__.py", "src/shop/orders.py"],
        ),
        (["uvx", "other", "run"], []),
    ],
)
def test_which_files_are_a_servers_code(tmp_path, words, counted):
    files = {
        "pyproject.toml": "",
        "graders.py": "",
        "seed.json": "{}",
        "index.js": 'import { place } from "./lib/orders"; require("express")',
        "lib/orders.js": "",
        "node_modules/express/index.js": "",
        "src/shop/__main__.py": "import json\nfrom .orders import place",
        "src/shop/orders.py": "",
        "env/pyvenv.cfg": "",
        "env/bin/shop": "#!/bin/python\nfrom shop.orders import main",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "env/bin/shop").chmod(0o755)
    code = Code(CommandEntry(command=words[0], args=words[1:], cwd=str(tmp_path)))
    assert sorted(path.relative_to(tmp_path).as_posix() for path in (*code.scripts, *code.data)) == counted
