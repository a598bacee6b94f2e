"""`toolhall serve` as a real process."""

import json
import signal

import anyio
import pytest
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import Client, StdioServerParameters

from tests.support.cli import COMMAND
from tests.support.upstreams import alive, events, odd, registry, started, until
from toolhall.host.cli.serve import serve
from toolhall.host.records.errors import InputError

CHATTY = '''
from toolhall.host.pool.bundled import Server

print("imported", flush=True)
server = Server("Prints.")

@server.tool
def talk() -> str:
    """Print."""
    print("called", flush=True)
    return "said"
'''
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


async def rest_of(stream):
    return b"".join([chunk async for chunk in stream]).decode()


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_the_sdk_client_is_served_over_stdio(tmp_path, mode):
    arguments = [*COMMAND[1:], "serve", "--stdio", "--registry", str(registry(tmp_path, s=odd()))]
    async with Client(StdioServerParameters(command=COMMAND[0], args=arguments), mode=mode) as client:
        assert "s__increment" in [tool.name for tool in (await client.list_tools()).tools]
        assert [(await client.call_tool("s__increment")).content[0].text for _ in range(2)] == ["1", "2"]
    await until(lambda: not any(map(alive, started(tmp_path))))


@pytest.mark.slow
@pytest.mark.parametrize("ending", [None, signal.SIGINT])
async def test_stdout_holds_only_the_protocol_and_the_host_ends_in_mid_call(tmp_path, ending):
    (tmp_path / "chatty.py").write_text(CHATTY)
    file = registry(tmp_path, s=odd(), chatty={"module": "chatty.py"})
    async with await anyio.open_process([*COMMAND, "serve", "--stdio", "--registry", file]) as host:
        lines = BufferedByteReceiveStream(host.stdout)
        requests = [
            ("initialize", HELLO),
            ("tools/call", {"name": "chatty__talk"}),
            ("tools/call", {"name": "s__hang"}),
        ]
        for number, (method, params) in enumerate(requests):
            message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            await host.stdin.send(json.dumps(message).encode() + b"\n")
            if number < 2:
                assert json.loads(await lines.receive_until(b"\n", 10_000))["id"] == number
        await until(lambda: "hang" in events(tmp_path))
        host.send_signal(ending) if ending else await host.stdin.aclose()
        with anyio.fail_after(30):
            assert await host.wait() == 0
        assert (await rest_of(host.stderr)).split() == ["imported", "called"]
    assert not any(map(alive, started(tmp_path)))


@pytest.mark.slow
async def test_port_0_prints_the_address_and_sigterm_ends_the_host_with_clients_connected(tmp_path):
    async def hang(url, mode):
        with pytest.raises(Exception):  # noqa: B017, PT011 (how a broken connection shows is the client's affair)
            async with Client(url, mode=mode) as client:
                await client.call_tool("s__hang")

    command = [*COMMAND, "serve", "--port", "0", "--registry", registry(tmp_path, s=odd())]
    async with await anyio.open_process(command) as host, anyio.create_task_group() as group:
        url = (await host.stdout.receive()).decode().strip()
        for mode in ("legacy", "2026-07-28"):
            group.start_soon(hang, url, mode)
        await until(lambda: events(tmp_path).count("hang") == 2)
        host.terminate()
        with anyio.fail_after(30):
            assert await host.wait() == 0
        said = await rest_of(host.stderr)
        assert f'"url": "{url}?client=cursor"' in said
        assert said.endswith("Press Ctrl-C to stop.\n"), said
        group.cancel_scope.cancel()
    assert not any(map(alive, started(tmp_path)))


@pytest.mark.slow
async def test_the_printed_stdio_entry_serves_the_same_pool_from_any_folder_and_path(tmp_path):
    (tmp_path / "chatty.py").write_text(CHATTY)
    (tmp_path / "my mcp.json").write_text(json.dumps({"mcpServers": {"mine": {"module": "chatty.py"}}}))
    command = [*COMMAND, "serve", "--port", "0", "--registry", "my mcp.json", "--set", "tools.only=mine"]
    async with await anyio.open_process(command, cwd=tmp_path) as host:
        await BufferedByteReceiveStream(host.stdout).receive_until(b"/mcp", 1000)
        host.terminate()
        said = await rest_of(host.stderr)
    entry = json.loads(said.partition("Claude Desktop")[2].splitlines()[0])["mcpServers"]["toolhall"]
    async with Client(
        StdioServerParameters(**entry, cwd="/", env={"PATH": "/nowhere", "HOME": str(tmp_path)})
    ) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["mine__talk"]


def test_stdio_and_a_port_exclude_each_other():
    with pytest.raises(InputError, match="--stdio"):
        serve(stdio=True, port=0)


def test_a_token_that_no_header_can_carry_is_refused(monkeypatch):
    monkeypatch.setenv("TOOLHALL_TOKEN", "pässwörd-of-the-host")
    monkeypatch.setattr("toolhall.host.endpoint.http.listen", lambda *_: pytest.fail("it began to serve"))
    with pytest.raises(InputError, match=r"TOOLHALL_TOKEN.*ASCII"):
        serve(port=0)
