"""Outside servers whose state must stay with one episode: in a study, or where the entry names its workspace."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import anyio.to_thread

from toolhall.host.pool.effects import Effects
from toolhall.host.pool.registry import CommandEntry, RemoteEntry
from toolhall.host.pool.registry.variables import EPISODE_WORKSPACE
from toolhall.host.pool.upstream.code import Code
from toolhall.host.pool.upstream.connection import Connect, Connection
from toolhall.host.pool.upstream.disks import Disk, Stamps, disk_for, stamps, watch
from toolhall.host.pool.upstream.instance import Instance, OnFiles, ReplayedInstance
from toolhall.host.pool.upstream.link import Link
from toolhall.host.pool.upstream.registered import Registered
from toolhall.host.pool.upstream.wire import says_read_only
from toolhall.host.records.base import JsonObject, digest
from toolhall.host.records.errors import RunError
from toolhall.host.records.tools import Tool, ToolResult
from toolhall.host.records.world import Progress, State, World
from toolhall.host.sandbox import copies
from toolhall.host.workspace import Workspace, remove, scratch

_NAMED = 5


class RemoteInStudy(Registered):
    """Each episode has a session of its own. What a write did behind it cannot be known, and is recorded."""

    def __init__(self, name: str, entry: RemoteEntry, connect: Connect) -> None:
        super().__init__(name, entry, connect)
        self.is_shared = False

    async def call(self, world: World, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        if not says_read_only(tool.extras):
            world.state(Effects).note(self.name, "remote")
        return await super().call(world, tool, arguments, progress)


class Private(Registered):
    """A command that runs once for each episode. In a study it also gets a disk of its own."""

    def __init__(
        self, name: str, entry: CommandEntry, connect: Callable[[CommandEntry], Connect], *, in_study: bool
    ) -> None:
        super().__init__(name, entry, self._connect_apart)
        self._command, self._connect_to = entry, connect
        self.is_shared, self.works_on_files = False, entry.names_workspace
        if self.works_on_files and entry.forks != "replayed":
            self.forks = "copied"
        self._disk: Disk | None = None
        self._code: Stamps = {}
        self._stopped: str | None = None
        if in_study:
            code = Code(entry)
            self._disk, self._code = disk_for(name, entry, code), stamps(code.scripts)
            if known := code.identity():
                self.identity = digest(entry.identity, known)

    def may_write(self, tool: Tool) -> bool:
        return not says_read_only(tool.extras)

    def new_instance(self, link: Link) -> Instance:
        if self.forks == "none":
            return ReplayedInstance(self.name, link, exact=False)
        return OnFiles(self.name, link) if self.forks == "copied" else super().new_instance(link)

    def connector(self, world: World) -> Connect:
        return partial(self._connect_in, world)

    async def _connect_in(self, world: World) -> Connection:
        workspace = world.state(Workspace).root if self.works_on_files else None
        return await self._start(self._layer(world), workspace, lists=False)

    async def _connect_apart(self) -> Connection:
        """For its list of tools, in folders that go when the host does."""
        layer = _Layer(Path(tempfile.mkdtemp(dir=scratch())))
        workspace = Path(tempfile.mkdtemp(dir=scratch())) if self.works_on_files else None
        return await self._start(layer, workspace, lists=True)

    async def _start(self, layer: "_Layer", workspace: Path | None, *, lists: bool) -> Connection:
        entry = _in_workspace(self._command, workspace) if workspace else self._command
        if self._disk:
            # A fork's copy has its files, and so has a process that starts again.
            if not (layer.folder / "files").exists():
                await anyio.to_thread.run_sync(self._disk.fill, layer.folder)
            entry = self._disk.entry(entry, layer.folder, workspace, lists=lists)
        return await self._connect_to(entry)()

    def _layer(self, world: World) -> "_Layer":
        layers = world.state(_Layers).of
        if self not in layers:
            layers[self] = _Layer(Path(tempfile.mkdtemp(dir=scratch())))
        return layers[self]

    async def call(self, world: World, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        # These are made before the instance, so that they close after it.
        folders = [world.state(Workspace).root] if self.works_on_files else []
        layer = self._layer(world)
        instance, tool = self.instance(world), tool.model_copy(update={"read_only": says_read_only(tool.extras)})
        with self._watching(starts=instance.untouched, writes=not tool.read_only):
            if tool.read_only or (instance.keeps_files and not self._disk):
                return await instance.call(tool, arguments, progress)
            # What a process writes as it starts, the next one would write too.
            await instance.start()
            aside, shared = watch(layer.folder / "files"), watch(*folders)
            try:
                return await instance.call(tool, arguments, progress)
            finally:
                self._note(world, instance, layer, aside=aside(), shared=shared())

    def _note(self, world: World, instance: Instance, layer: "_Layer", *, aside: bool, shared: bool) -> None:
        """A call has changed files `aside`, in its own layer, or `shared`, in the workspace, or none."""
        if shared or (aside and self.forks != "replayed"):
            instance.keeps_files = True
        layer.is_copied = instance.keeps_files
        if aside:
            world.state(_Unsaved)
        if not self._disk:
            return
        effects = world.state(Effects)
        if instance.link.holds_a_connection():
            effects.note(self.name, "remote")
        elif aside or shared:
            effects.note(self.name, "files")
        elif self._command.forks == "external" or not self._disk.is_whole:
            effects.note(self.name, "untraced")

    @contextlib.contextmanager
    def _watching(self, *, starts: bool, writes: bool) -> Iterator[None]:
        """Stop the run if the server's code has changed under it, or if this call changes the user's own files."""
        if starts and (edited := _differing(self._code, stamps(self._code))):
            self._stopped = f"{edited} was edited while the server {self.name} was in use. Run the study again."
        before = self._disk.exposed() if self._disk and writes and not self._stopped else {}
        if not self._stopped:
            yield
        if self._disk and writes and not self._stopped and (changed := _differing(before, self._disk.exposed())):
            self._stopped = (
                f"The server {self.name} changed {changed}, which outlives the attempt, so later attempts would see "
                f"it. Undo that change. Then keep its state in {EPISODE_WORKSPACE}, through the `args`, `env` "
                "or `cwd` of its entry, or run on Linux with bubblewrap 0.11, where each attempt gets a private disk."
            )
        if self._stopped:
            raise RunError(self._stopped)


def _differing(before: Stamps, after: Stamps) -> str:
    """The files that differ, as a message names them."""
    paths = sorted(str(path) for path in before | after if before.get(path) != after.get(path))
    return " and ".join(paths if len(paths) <= _NAMED else [*paths[: _NAMED - 1], f"{len(paths) - _NAMED + 1} more"])


def _in_workspace(entry: CommandEntry, workspace: Path) -> CommandEntry:
    def filled(text: str) -> str:
        return text.replace(EPISODE_WORKSPACE, str(workspace))

    if (cwd := filled(entry.cwd or "")) != entry.cwd and Path(cwd).resolve().is_relative_to(workspace):
        os.makedirs(cwd, exist_ok=True)  # noqa: PTH103
    env = {name: filled(text) for name, text in entry.env.items()}
    return entry.model_copy(update={"args": tuple(map(filled, entry.args)), "env": env, "cwd": cwd})


@dataclass
class _Layer:
    folder: Path
    is_copied: bool = False
    """A fork gets a copy. Otherwise it starts anew, and has the calls made again."""


class _Layers(State):
    needs_replay = False

    def __init__(self) -> None:
        self.of: dict[Private, _Layer] = {}

    async def fork(self, world: World) -> Self:
        copy = type(self)()
        try:
            for server, layer in self.of.items():
                if layer.is_copied:
                    own = copy.of[server] = _Layer(Path(tempfile.mkdtemp(dir=scratch())), is_copied=True)
                    if (layer.folder / "files").exists():
                        await anyio.to_thread.run_sync(copies.copy, layer.folder / "files", own.folder / "files")
        except BaseException:
            await copy.close()
            raise
        return copy

    async def close(self) -> None:
        for layer in self.of.values():
            await anyio.to_thread.run_sync(remove, layer.folder)


class _Unsaved(State):
    """A call has changed a layer, which no saved state holds, so it must be made again."""
