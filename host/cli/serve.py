"""`toolhall serve`."""

import json
import os
import re
import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer

from toolhall.host.cli.clients import all_entries, entry_of, stdio_command
from toolhall.host.cli.flags import Changes, Enabled, Registries, Unconfined, with_flags
from toolhall.host.cli.garbage import settle
from toolhall.host.cli.terminal import run_async, say
from toolhall.host.records.errors import InputError
from toolhall.host.util.secrets import remember

PORT = 8765
_HOST_NAME = re.compile(r"([\w.-]+|\[[0-9a-f:]+\])(:\d+)?", re.ASCII)


def serve(
    study: Annotated[Path | None, typer.Argument(metavar="STUDY", help="Its tasks go to outside agents.")] = None,
    registry: Registries = None,
    enable: Enabled = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help=f"The HTTP port: {PORT} by default, 0 for any free one."),
    ] = None,
    stdio: Annotated[bool, typer.Option("--stdio", help="Serve one client over stdin and stdout.")] = False,
    host: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="127.0.0.1 by default. Beyond loopback /mcp needs the token.")
    ] = None,
    view: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What clients see: all, or search (3 tools). By default the study's view, or all.",
        ),
    ] = None,
    policy: Annotated[Path | None, typer.Option(metavar="FILE", help="Rules, limits and detectors for calls.")] = None,
    role: Annotated[
        str | None, typer.Option(metavar="NAME", help="The policy's role for a client without a token.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="RUN", help="The run folder: audit log, graded episodes.")] = None,
    lease: Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="An episode idle so long ends.")] = 1800,
    max_episodes: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most episodes, and sessions, open at once.")
    ] = 4096,
    workspace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your own folder, for the tools to work in. It is never cleared.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Serve only these servers or tools; * matches anything. May be repeated."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="The name that a proxy in front has. /mcp then needs the token."),
    ] = None,
    client: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Print only this client's entry, such as codex. With --stdio, its name."),
    ] = None,
    changes: Changes = None,
    unconfined: Unconfined = False,
) -> None:
    """Serve the pool to any MCP client, over HTTP or stdio. With a study, grade outside agents.

    Example: toolhall serve --registry mcp.json --port 8765
    """
    if stdio and (port is not None or host is not None or allow_host):
        raise InputError("--stdio", "cannot be used with --port or --host, or --allow-host", "Choose stdio or HTTP.")
    names = [name.lower() for name in allow_host or ()]
    if odd := next((name for name in names if not _HOST_NAME.fullmatch(name)), None):
        raise InputError("--allow-host", f"{odd!r} is no host's name", "Give the name alone, as in tools.example.org.")

    import asyncio
    from collections.abc import AsyncIterator, Sequence
    from contextlib import asynccontextmanager

    import anyio

    from toolhall.host.util.sdk import import_sdk

    import_sdk()

    from toolhall.host.cli.signals import until_signalled
    from toolhall.host.gateway.clients import NAME, NAME_RULE, ClientEpisodes
    from toolhall.host.gateway.state import AppState, open_state

    if client is not None and not NAME.fullmatch(client):
        raise InputError("--client", f"{client!r} is no usable name", NAME_RULE)

    @asynccontextmanager
    async def opened() -> AsyncIterator[AppState]:
        switched = [f"tools.enable={json.dumps(enable)}"] if enable else []
        settings = [*with_flags(changes, unconfined), *switched, *[f"tools.only={json.dumps(only)}"] * bool(only)]
        folder = workspace and workspace.expanduser()
        given = {"policy": policy and policy.expanduser().absolute(), "role": role}
        settings += [f"oversight.{key}={json.dumps(str(it), ensure_ascii=False)}" for key, it in given.items() if it]
        async with open_state(
            study, registries=registry or (), view=view, changes=settings, out=out, workspace=folder
        ) as state:
            for problem in (*state.pool.problems, *state.oversight.warnings):
                say(f"warning: {problem}")
            if state.oversight.audits and not state.oversight.engine.sink:
                say("No audit log is kept. For one, name a run folder with --out.")
            # A client's first requests are still part of the start.
            asyncio.get_running_loop().call_later(1, settle)
            yield state

    async def over_stdio() -> None:
        from toolhall.host.endpoint.server import mcp_server
        from toolhall.host.endpoint.stdio import Stdio

        streams = Stdio()
        async with opened() as state, ClientEpisodes(state, name=client) as clients:
            await streams.serve(mcp_server(state.pool, clients.find))

    async def over_http() -> None:
        from toolhall.host.endpoint.http import is_loopback, listen, serving
        from toolhall.host.endpoint.peers import CAN_TELL
        from toolhall.host.gateway.app import open_app
        from toolhall.host.pool.upstream.itself import own_port

        options: dict[str, Sequence[str | Path | None]] = {
            "--registry": registry or (),
            "--enable": enable or (),
            "--only": only or (),
            "--workspace": [workspace],
            "--view": [view],
            "--policy": [policy],
            "--role": [role],
            "--out": [out],
            "--set": with_flags(changes, unconfined),
        }
        given = os.environ.get("TOOLHALL_TOKEN", "").strip()
        if not (given.isascii() and given.isprintable()):
            raise InputError("TOOLHALL_TOKEN", "holds a character that no header can carry", "Use printable ASCII.")
        remember(token := given or secrets.token_urlsafe(24))
        with listen(host or "127.0.0.1", PORT if port is None else port) as listener:
            public = bool(names) or not (is_loopback(listener) and CAN_TELL)
            own_port.set(listener.getsockname()[1])
            async with (
                opened() as state,
                open_app(state, token, public=public, idle_seconds=lease, most=max_episodes) as app,
                serving(app, listener, sockets=state.tasks is not None, names=names) as url,
            ):
                address = f"https://{names[0]}/mcp" if names else f"{url}/mcp"
                parts = address, "TOKEN" if public else None, stdio_command(study, options)
                say(f"Paste into your client:\n{entry_of(client, *parts) if client else all_entries(*parts)}")
                if not given:
                    # The one place where it is shown: every other line to stderr hides it.
                    print(f"TOKEN (set TOOLHALL_TOKEN to choose it): {token}", file=sys.stderr)
                if tasks := state.tasks:
                    say(f"{len(tasks.tasks)} tasks at {url}/tasks; attempts go to {tasks.runner.store.folder}.")
                    say(f"Trainers step them at {url}/agentrl and {url}/openenv.")
                say(f"Watch it at {url}/live, with the token.")
                say(f"Serving {len(state.shown)} tools at {url}/mcp. Press Ctrl-C to stop.")
                print(f"{url}/mcp", flush=True)
                await anyio.sleep_forever()

    run_async(lambda: until_signalled(over_stdio if stdio else over_http))
