"""An outside stdio server whose process runs in the episode's sandbox."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import anyio

from toolhall.host.pool.registry import SOURCES, CommandEntry
from toolhall.host.pool.registry.variables import EPISODE_WORKSPACE
from toolhall.host.pool.upstream.code import Code, environment_of
from toolhall.host.pool.upstream.connection import CannotStart, Connect, Connection
from toolhall.host.pool.upstream.disks import watch
from toolhall.host.pool.upstream.instance import Instance, OnFiles
from toolhall.host.pool.upstream.lines import Lines
from toolhall.host.pool.upstream.link import Link
from toolhall.host.pool.upstream.peer import Peer
from toolhall.host.pool.upstream.registered import Registered
from toolhall.host.pool.upstream.stderr import STDERR_CHARS, with_stderr
from toolhall.host.records.base import JsonObject, digest
from toolhall.host.records.errors import SandboxError, ToolError
from toolhall.host.records.options import Options
from toolhall.host.records.tools import Tool, ToolResult
from toolhall.host.records.world import Progress, World
from toolhall.host.sandbox import Sandbox, SandboxOptions
from toolhall.host.sandbox.job import EXITED, Job
from toolhall.host.sandbox.pipes import ERR
from toolhall.host.sandbox.spec import WORKSPACE
from toolhall.host.workspace import Workspace

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")

Release: TypeAlias = Callable[[], Awaitable[None]] | None
"""Closes a sandbox that was made for this connection alone."""


class Sandboxed(Registered):
    """Its tools are listed in a sandbox that belongs to no episode."""

    def __init__(self, name: str, entry: CommandEntry, options: Sequence[Options]) -> None:
        given = _sandbox_options(options)
        self._command = _inside(entry, given)
        super().__init__(name, entry, partial(_connect_apart, self._command, given))
        self.is_shared, self.works_on_files = False, True
        if entry.forks == "none" or (entry.names_workspace and entry.forks == "external"):
            # With no state of its own it still works on the episode's files, which a fork copies.
            self.forks = "copied"
        mounted = [given.mounts.get(word, word) for word in (entry.command, *entry.args)]
        if known := Code(entry.model_copy(update={"args": tuple(map(str, mounted))})).identity():
            self.identity = digest(entry.identity, known)

    def connector(self, world: World) -> Connect:
        return lambda: _connect(self._command, world.state(Sandbox))

    def new_instance(self, link: Link) -> Instance:
        return OnFiles(self.name, link) if self.forks == "copied" else super().new_instance(link)

    async def call(self, world: World, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        sandbox, instance = world.state(Sandbox), self.instance(world)
        if self.forks != "replayed" or tool.read_only or instance.keeps_files:
            return await instance.call(tool, arguments, progress)
        await instance.start()
        changed = watch(world.state(Workspace).root, *sandbox.folders)
        try:
            return await instance.call(tool, arguments, progress)
        finally:
            instance.keeps_files = changed()


def mounting(entries: Sequence[CommandEntry], options: Sequence[Options]) -> Sequence[Options]:
    """The options, with these servers' code and interpreters mounted where they lie on this machine."""
    given = _sandbox_options(options)
    if not (needed := {str(path): path for entry in entries for path in _needed(entry, given)}):
        return options
    return [*(one for one in options if one is not given), given.model_copy(update={"mounts": needed | given.mounts})]


def _sandbox_options(options: Sequence[Options]) -> SandboxOptions:
    return next((each for each in options if isinstance(each, SandboxOptions)), SandboxOptions())


def _needed(entry: CommandEntry, options: SandboxOptions) -> list[Path]:
    """Never the script's whole folder, which may hold the answers. A bare command is the sandbox's own."""
    code = Code(entry)
    found = [script for script in code.scripts if "site-packages" not in script.parts]
    if "/" in entry.command and code.program.is_file():
        environment = environment_of(code.program)
        found += [environment or code.program]
        # Its interpreter is a chain of links into an installation of Python.
        link = environment / "bin/python" if environment else code.program
        while link.is_symlink():
            link = Path(os.path.normpath(link.parent / link.readlink()))
            is_installed = any(link.parent.parent.glob("lib/python*/os.py"))
            found.append(link.parent.parent if is_installed else link)
    for script in code.scripts:
        found += islice(filter(Path.is_dir, (one / "node_modules" for one in script.parents)), 1)
    given = [*map(Path, (*options.mounts, *_SYSTEM))]
    found = [path for path in dict.fromkeys(found) if not any(map(path.is_relative_to, given))]
    return [path for path in found if not any(other in path.parents for other in found)]


def _inside(entry: CommandEntry, options: SandboxOptions) -> CommandEntry:
    """The entry with the sandbox's own paths."""
    folder = Path(entry.cwd or "").absolute()

    def placed(word: str) -> str:
        path = Path(os.path.normpath(folder / word))
        is_ours = path.suffix in SOURCES or "/" in word
        is_mounted = is_ours and os.path.isfile(path) and any(map(path.is_relative_to, options.mounts))  # noqa: PTH113
        return str(path) if is_mounted else word.replace(EPISODE_WORKSPACE, WORKSPACE)

    env = {name: text.replace(EPISODE_WORKSPACE, WORKSPACE) for name, text in entry.env.items()}
    if "-m" in entry.args and any(Path(place).is_relative_to(folder) for place in options.mounts):
        env = {"PYTHONPATH": str(folder)} | env
    return entry.model_copy(
        update={"command": placed(entry.command), "args": tuple(map(placed, entry.args)), "env": env}
    )


async def _connect_apart(entry: CommandEntry, options: SandboxOptions) -> Connection:
    async def release() -> None:
        with anyio.CancelScope(shield=True):
            await sandbox.close()
            await workspace.close()

    workspace = Workspace()
    sandbox = Sandbox(options, workspace)
    try:
        return await _connect(entry, sandbox, release)
    except BaseException:
        await release()
        raise


async def _connect(entry: CommandEntry, sandbox: Sandbox, release: Release = None) -> Connection:
    try:
        job = await sandbox.processes.start_job((entry.command, *entry.args), env=entry.env, err_bytes=8 * STDERR_CHARS)
    except (SandboxError, ToolError) as error:
        raise CannotStart(str(error)) from None
    return _Process(job, sandbox, release)


class _Process(Peer):
    def __init__(self, job: Job, sandbox: Sandbox, release: Release) -> None:
        super().__init__(lambda message: job.pipes.write(message + b"\n"))
        self._job, self._sandbox, self._release = job, sandbox, release
        self._stderr = b""
        job.listener = Lines(self).feed
        self._watching = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while (part := await self._job.next(ERR)).mark != EXITED:
            pass
        self._stderr = part.data
        self.end(self.explain(f"it exited with code {part.code} in the sandbox"))

    def explain(self, problem: str) -> str:
        return with_stderr(problem, self._stderr or self._job.so_far(ERR))

    async def close(self) -> None:
        self.end("it was closed.")
        self._watching.cancel()
        if self._release:
            await self._release()
        elif not self._job.exited:
            await self._sandbox.processes.kill(self._job)
