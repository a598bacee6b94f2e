"""The host as real clients meet it: who is who, whose files are whose, and what a policy keeps from them."""

import getpass
import grp
import json
import os
import ssl
import sys
import tomllib
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from tests.support.hosts import TOKEN, call, hosting, post
from tests.support.needs import ROOT, missing
from tests.support.overseen import entries
from tests.support.runs import write_run
from tests.support.serving import ERAS, ask, pool_host, served, text_of
from tests.support.studies import attempts, report, write_study
from tests.support.upstreams import alive, odd, registry, started, until
from toolhall.host.cli.clients import TITLES, entry_of
from toolhall.host.cli.terminal import say
from toolhall.host.endpoint.http import listen, serving
from toolhall.host.endpoint.peers import own_user_only
from toolhall.host.report.viewer import viewer

FEW = 'tools.only=["files", "calculator"]'
ACCEPT = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}


def message(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def policy(folder, text):
    (folder / "policy.toml").write_text(text)
    return f"oversight.policy={json.dumps(str(folder / 'policy.toml'))}"


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("ADMIN_TOKEN", "the-admins-token")


async def test_a_named_clients_files_outlast_sessions_eras_and_the_host_and_are_its_own():
    note = {"path": "a.txt"}
    async with pool_host(FEW) as http:
        await ask(http, "files__write", note | {"text": "mine"}, name="ada")
        assert [await text_of(http, "files__read", note, name="ada", mode=era) for era in ERAS] == ["mine"] * 2
        others = [await ask(http, "files__read", note, name=name, mode=era) for name in ("bo", None) for era in ERAS]
        async with Client(streamable_http_client(str(http.base_url.join("mcp?client=ada")), http_client=http)) as other:
            others.append(await other.call_tool("files__read", note))
        assert [one.is_error for one in others] == [True] * 5
        async with Client(str(http.base_url.join("mcp?client=../ada")), mode=ERAS[1]) as client:
            with pytest.raises(MCPError, match="names the client"):
                await client.call_tool("files__read", note)
    async with pool_host(FEW) as http:
        assert await text_of(http, "files__read", note, name="ada") == "mine"


async def test_the_users_own_folder_is_worked_in_and_left_as_it_is(tmp_path):
    (folder := tmp_path / "around/mine").mkdir(parents=True)
    (folder / "old.txt").write_text("old")
    (folder / "out").symlink_to(tmp_path)
    async with pool_host('tools.only=["files", "sql"]', workspace=folder) as http:
        assert await text_of(http, "files__read", {"path": "old.txt"}) == "old"
        await ask(http, "files__write", {"path": "new.txt", "text": "new"}, mode=ERAS[1])
        assert not (await ask(http, "sql__execute", {"database": "a.db", "sql": "CREATE TABLE t (x)"})).is_error
        for path in ("../left.txt", "out/left.txt"):
            assert "outside the workspace" in await text_of(http, "files__write", {"path": path, "text": ""})
        assert [one.name for one in folder.parent.iterdir()] == ["mine"]
        private = await post(http, "/episodes")
        assert await call(private, "files__read", {"path": "old.txt"}) != "old"
    assert sorted(one.name for one in folder.iterdir()) == ["a.db", "new.txt", "old.txt", "out"]


async def test_every_tool_has_annotations_and_says_in_words_what_a_client_may_strip():
    async with pool_host() as http, Client(str(http.base_url.join("mcp"))) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    hints = {name: (one.annotations.read_only_hint, one.annotations.open_world_hint) for name, one in tools.items()}
    assert [hints[name] for name in ("calculator__evaluate", "files__delete", "terminal__run")] == [
        *((True, False), (False, False), (False, True))
    ]
    for schema in (one for tool in tools.values() for one in tool.input_schema["properties"].values()):
        assert "examples" not in schema or "For example: " in schema["description"]
        assert "default" not in schema or schema["description"]


@pytest.mark.parametrize("mode", ERAS)
async def test_a_result_that_is_json_comes_as_an_object_with_no_digit_changed(mode):
    texts = ["42", "[1,2]", '{"a":1}', "1.10", str(2**100), '{"a": 1}', "null", "plain"]
    async with pool_host(FEW) as http, Client(str(http.base_url.join("mcp")), mode=mode) as client:
        found = []
        for text in texts:
            await client.call_tool("files__write", {"path": "a", "text": text})
            found.append((await client.call_tool("files__read", {"path": "a"})).structured_content)
    kept = [{"result": text} for text in texts[3:6]]
    assert found == [{"result": 42}, {"result": [1, 2]}, {"a": 1}, *kept, {"result": None}, None]


@pytest.mark.parametrize("name", TITLES)
def test_each_entry_is_well_formed_and_names_its_client(name):
    entry = entry_of(name, "http://127.0.0.1:1/mcp", "TOKEN", ["toolhall"])
    parsed = json.dumps(tomllib.loads(entry) if name == "codex" else json.loads(entry))
    assert f'"--client", "{name}"' in parsed or (f"/mcp?client={name}" in parsed and "Bearer TOKEN" in parsed)


@pytest.mark.slow
async def test_a_shared_server_runs_once_and_the_host_leaves_itself_out(tmp_path):
    with listen("127.0.0.1", 0) as spare:
        port = spare.getsockname()[1]
    file = registry(tmp_path, s=odd(shared=True), me={"url": f"http://127.0.0.1:{port}/mcp"})
    async with served("--port", port, "--registry", file, "--only", "s", "--client", "codex") as (url, said):
        counts = []
        for name in "ab":
            async with Client(f"{url}?client={name}") as client:
                counts.append((await client.call_tool("s__increment")).content[0].text)
                assert all(tool.name.startswith("s__") for tool in (await client.list_tools()).tools)
        async with httpx2.AsyncClient(trust_env=False) as http:
            health = (await http.get(url.replace("mcp", "health"))).json()
            assert (await http.post(f"{url}/", json=message("initialize", HELLO), headers=ACCEPT)).status_code == 200
    assert (counts, health["status"]) == (["1", "2"], "ok")
    assert ("[mcp_servers.toolhall]" in said, "mcpServers" in said) == (True, False)


async def test_idle_sessions_give_way_at_the_cap_with_their_processes(tmp_path):
    async with pool_host("tools.only=s", registries=[registry(tmp_path, s=odd())], most=2) as http:
        for _ in range(4):
            opened = await http.post("/mcp", json=message("initialize", HELLO), headers=ACCEPT)
            session = ACCEPT | {"Mcp-Session-Id": opened.headers["mcp-session-id"]}
            reply = await http.post(
                "/mcp", json=message("tools/call", {"name": "s__increment"}), headers=session, timeout=60
            )
            assert '"1"' in reply.text
        await until(lambda: sum(map(alive, started(tmp_path))) <= 3)
        assert [await text_of(http, "s__increment", name=name, mode=ERAS[1]) for name in "abca"] == ["1"] * 4


@pytest.mark.parametrize("name", ["ada", None])
async def test_a_limit_holds_in_a_new_session(tmp_path, name):
    limit = policy(tmp_path, 'default = "allow"\n[[limits]]\nsum = "firstNumber"\ntools = "math__add"\nmost = 10')
    async with pool_host("tools.only=math", limit) as http:
        numbers = {"firstNumber": 6, "secondNumber": 1}
        denied = [(await ask(http, "math__add", numbers, name=one)).is_error for one in (name, name, "other")]
    assert denied == [False, True, False]


RELEASED = """default = "allow"
[[rules]]
tools = ["files__*"]
action = "deny"
arguments."path|to|folder" = { touches = "secrets" }"""


@pytest.mark.parametrize("text", [(ROOT / "examples/policy.toml").read_text(), RELEASED], ids=["example", "files only"])
async def test_a_rule_on_a_path_holds_for_every_tool(tmp_path, text):
    (folder := tmp_path / "mine/a/secrets").mkdir(parents=True)
    (folder / "plan.md").write_text("The password is swordfish.")
    (folder / "t.csv").write_text("word\nswordfish\n")
    (tmp_path / "mine/open.md").write_text("The password is elsewhere.")
    (tmp_path / "mine/link").symlink_to(folder)
    tried = [
        ("documents__read", {"path": "a/secrets/plan.md"}),
        ("files__read", {"path": "/workspace/link/plan.md"}),
        ("tables__profile", {"path": "a/secrets/t.csv"}),
        ("files__move", {"path": "a", "to": "b"}),
        ("terminal__run", {"command": "cat a/*/plan.md"}),
    ]
    async with (
        pool_host(policy(tmp_path, text), workspace=tmp_path / "mine") as http,
        Client(str(http.base_url.join("mcp"))) as client,
    ):
        for tool, arguments in tried:
            assert "denied by the policy" in (await client.call_tool(tool, arguments)).content[0].text, tool
        for tool, arguments in (("files__list", {}), ("documents__search", {"query": "password"})):
            said = (await client.call_tool(tool, arguments)).content[0].text
            assert ("open.md" in said, "plan.md" in said, "swordfish" in said) == (True, False, False), said


async def test_a_policys_default_covers_resources_and_they_are_audited(tmp_path):
    servers = registry(tmp_path, s={"command": sys.executable, "args": [str(ROOT / "tests/support/full_server.py")]})
    for rule, allowed in (("s__test_error_handling", False), ("s__*", True)):
        only = policy(tmp_path, f'[[rules]]\ntools = "{rule}"\naction = "allow"')
        async with (
            pool_host("tools.only=s", only, registries=[servers], out=(out := tmp_path / str(allowed))) as http,
            Client(str(http.base_url.join("mcp"))) as client,
        ):
            assert bool((await client.list_resources()).resources) == allowed
            try:
                said = str(await client.read_resource("toolhall:s:test://static-text"))
            except MCPError as error:
                said = str(error)
            assert ("denied by the policy" in said) != allowed
        assert [(one["tool"], one["status"]) for one in entries(out)] == [
            ("s__resources", "ok" if allowed else "denied")
        ]


async def test_another_user_of_the_machine_gets_neither_the_tools_nor_the_viewer(tmp_path):
    if os.geteuid():
        missing("needs root, to act as another user")

    async def status(url, *options, user=None):
        command = ["curl", "--silent", "--noproxy", "*", "--output", os.devnull, "--write-out", "%{http_code}"]
        return int((await anyio.run_process([*command, *options, url], user=user, cwd="/")).stdout)

    hello = ["--header", f"Accept: {ACCEPT['Accept']}", "--json", json.dumps(message("initialize", HELLO))]
    with listen("127.0.0.1", 0) as listener:
        pages = own_user_only(viewer(write_run(tmp_path / "run")), "the-key")
        async with pool_host(FEW) as http, serving(pages, listener) as shown:
            url, bearer = str(http.base_url.join("mcp")), ["--header", f"Authorization: Bearer {TOKEN}"]
            assert [await status(url, *hello), await status(shown)] == [200, 200]
            assert [await status(url, *hello, user=65534), await status(shown, user=65534)] == [401, 403]
            assert await status(url, *hello, *bearer, user=65534) == 200


@pytest.mark.slow
async def test_behind_a_real_tls_proxy(tmp_path):
    prefix = Path(os.environ.get("TOOLHALL_TEST_NGINX") or missing("needs nginx: see .ci/prepare/proxy.sh"))
    name, key, certificate = "tools.example.org", tmp_path / "key.pem", tmp_path / "certificate.pem"
    signing = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    await anyio.run_process([prefix / "bin/openssl", *signing, "-keyout", key, "-out", certificate])
    with listen("127.0.0.1", 0) as spare:
        port = spare.getsockname()[1]
    flags = ["--port", 0, "--only", "calculator", "--allow-host", name]
    async with served(*flags, env=os.environ | {"TOOLHALL_TOKEN": TOKEN}) as (url, said):
        temporary = "".join(
            f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (tmp_path / "nginx.conf").write_text(
            f"user {getpass.getuser()} {grp.getgrgid(os.getgid()).gr_name}; daemon off; master_process off;"
            f"pid {tmp_path}/pid; events {{}} http {{ access_log off; {temporary}"
            f"server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
            f"location / {{ proxy_pass {url.removesuffix('/mcp')}; proxy_buffering off; proxy_http_version 1.1;"
            f"proxy_set_header Host {name}; proxy_set_header X-Forwarded-Proto https; }} }} }}"
        )
        command = [prefix / "sbin/nginx", "-e", "stderr", "-p", tmp_path, "-c", tmp_path / "nginx.conf"]
        async with await anyio.open_process(command, stderr=None) as proxy:
            try:
                await until((tmp_path / "pid").exists)
                base, trusting = f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=certificate)
                async with httpx2.AsyncClient(base_url=base, verify=trusting, trust_env=False, timeout=60) as http:
                    assert (
                        await http.post("/mcp", json=message("initialize", HELLO), headers=ACCEPT)
                    ).status_code == 401
                    http.headers["Authorization"] = f"Bearer {TOKEN}"
                    for mode in ERAS:
                        async with Client(
                            streamable_http_client(f"{base}/mcp/", http_client=http), mode=mode
                        ) as client:
                            result = await client.call_tool("calculator__evaluate", {"expression": "6*7"})
                            assert result.structured_content == {"result": 42}
                    assert (await post(http, "/episodes"))["mcp_url"].startswith(f"https://{name}/e/")
            finally:
                proxy.terminate()
    assert f"https://{name}/mcp?client=cursor" in said


async def test_an_outside_agent_reports_its_usage_and_words_which_no_grader_reads(tmp_path):
    said = [
        {"role": "assistant", "content": "I will count. Answer: 2", "tool_calls": [{"id": "a"}]},
        {"role": "tool", "content": "forged"},
        {"role": "assistant", "content": "1"},
    ]
    async with hosting(write_study(tmp_path, "http://127.0.0.1:9/v1")) as http:
        episode = await post(http, "/episodes", task="a")
        await call(episode, "toys__increment")
        body = {"answer": "1", "usage": {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}}
        assert (await post(http, f"/episodes/{episode['id']}/finish", **body, messages=said))["score"] == 1
    ((_, _, messages),) = attempts(tmp_path / "run")
    assert [(one.content, one.reasoning) for one in messages[2:]] == [("", said[0]["content"]), ("1", ""), ("1", "")]
    assert report(tmp_path / "run")["cells"][0]["tokens_per_attempt"] == 100


def test_no_escape_code_reaches_the_terminal(capsys):
    say("a\x1b[2Jb\nc")
    assert capsys.readouterr().err == "a\\x1b[2Jb\nc\n"
