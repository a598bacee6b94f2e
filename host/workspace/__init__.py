"""An episode's private folder, and the rule that confines paths to it."""

import atexit
import contextlib
import os
import re
import shutil
import stat
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Protocol, Self

import anyio
import anyio.to_thread

from toolhall.host.records.base import digest
from toolhall.host.records.errors import Denied, ToolError
from toolhall.host.records.world import State, World

HOST_FOLDER = ".toolhall"
"""Where the host leaves things for the agent, such as the whole of a result that was cut."""
MOUNT = "/workspace"
"""Where a sandbox shows the workspace."""
# The home folder, a Windows drive or an address. Taken as relative, each would make a folder of that odd name.
_ELSEWHERE = re.compile(r"~(/|\Z)|[A-Za-z]:[/\\]|[A-Za-z]+://")


class Sharer(Protocol):
    """Processes that change the folder on their own."""

    @property
    def exists(self) -> bool:
        """Whether a sandbox was ever had for them."""

    async def freeze(self) -> None: ...

    async def thaw(self) -> None: ...

    def copy(self, source: Path, target: Path) -> None:
        """Copy all that they may have made, which is more than tools can: pipes, holes, owners, any depth."""


class Guard(Protocol):
    """Keeps some places of a workspace from a call."""

    def why(self, name: str) -> str | None:
        """The reason for which this relative path is kept from it, if it is."""

    def refusal(self, root: Path, path: Path) -> str | None:
        """The same for a path that the call names."""


GUARD: ContextVar[Guard | None] = ContextVar("guard", default=None)
"""That of the call which is under way."""


class Workspace(State):
    needs_replay = False

    def __init__(self, kept: Path | None = None) -> None:
        """A `kept` folder is there before the episode, and stays after it."""
        self.root = kept.resolve() if kept else Path(tempfile.mkdtemp(dir=scratch()))
        self.lock_file = scratch() / f"{digest(os.fsencode(self.root))}.lock"
        """For tools that must take turns across processes. It lies outside the folder, where no agent sees it."""
        self.is_kept = bool(kept)
        self._guard: Guard | None = None
        self._sharers: list[Sharer] = []
        self._holders = 0
        self._turn = anyio.Condition(anyio.Lock(fast_acquire=True))

    def __getstate__(self) -> dict[str, object]:
        """A worker gets the places alone, and what is kept from its call."""
        return {"root": self.root, "lock_file": self.lock_file, "is_kept": self.is_kept, "_guard": GUARD.get()}

    def hides(self, name: str) -> bool:
        """Whether a listing or a search must leave out this relative path."""
        return bool((guard := self._guard or GUARD.get()) and guard.why(name))

    @contextlib.asynccontextmanager
    async def still(self) -> AsyncIterator[None]:
        """Keep the sandboxes' processes frozen, so that a path stays what it was when it was checked."""
        self._holders += 1
        try:
            if self._sharers:
                with anyio.CancelScope(shield=True):
                    async with self._turn:
                        for sharer in self._sharers:
                            await sharer.freeze()
            yield
        finally:
            self._holders -= 1
            if self._sharers or self._turn.statistics().tasks_waiting:
                with anyio.CancelScope(shield=True):
                    async with self._turn:
                        if not self._holders:
                            self._turn.notify_all()
                            for sharer in self._sharers:
                                await sharer.thaw()

    async def share(self, sharer: Sharer) -> None:
        """Wait until nobody holds the folder still. From then on, whoever does freezes `sharer`."""
        async with self._turn:
            while self._holders:
                await self._turn.wait()
            if sharer not in self._sharers:
                self._sharers.append(sharer)

    def path(self, name: str) -> Path:
        """The real place of a path that the agent gave, links followed. It is always inside the workspace.

        The path may begin with /workspace, where a sandbox shows the folder.
        """
        given = Path(name)
        if given.is_relative_to(MOUNT) and not given.is_relative_to(self.root):
            given = given.relative_to(MOUNT)
        try:
            found = (self.root / given).resolve()
            # At a loop of links `resolve` gives up, and leaves the links after it unfollowed.
            usable = found.resolve() == found
        except (OSError, ValueError, RuntimeError):
            usable = False
        if not usable:
            raise ToolError(f"{name[:200]!r} is not a usable path. Check its characters and its links.")
        if _ELSEWHERE.match(name) or not found.is_relative_to(self.root):
            raise ToolError(f"{name[:200]!r} is outside the workspace. Give a path relative to it.")
        if (guard := self._guard or GUARD.get()) and (why := guard.refusal(self.root, found)):
            raise Denied(f"{name[:200]!r} was denied by the policy. {why}")
        return found

    def name(self, path: Path) -> str:
        """A path as the agent should read it, the same in every episode."""
        return path.relative_to(self.root).as_posix()

    def write(self, name: str, data: bytes) -> None:
        """It needs no `still`: each step opens a name in a folder that is already open, and follows no link."""
        *folders, last = self.path(name).relative_to(self.root).parts or (".",)
        with contextlib.ExitStack() as opened:
            place = os.open(self.root, os.O_DIRECTORY)
            opened.callback(os.close, place)
            for folder in folders:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=place)
                place = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=place)
                opened.callback(os.close, place)
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
            opened.enter_context(os.fdopen(os.open(last, flags, 0o666, dir_fd=place), "wb")).write(data)

    async def fork(self, world: World) -> Self:
        copy = type(self)()
        try:
            async with self.still():
                copier = next((sharer.copy for sharer in self._sharers if sharer.exists), _copy)
                await anyio.to_thread.run_sync(copier, self.root, copy.root)
        except BaseException:
            remove(copy.root)
            raise
        return copy

    async def close(self) -> None:
        if not self.is_kept:
            self.lock_file.unlink(missing_ok=True)
            await anyio.to_thread.run_sync(remove, self.root)


def _copy(source: Path, target: Path) -> None:
    def copy_file(old: str, new: str) -> None:
        # Reading a pipe or a device would never end.
        if stat.S_ISREG(os.lstat(old).st_mode):
            shutil.copy2(old, new)

    shutil.copytree(source, target, symlinks=True, copy_function=copy_file, dirs_exist_ok=True)


def remove(folder: Path) -> None:
    """Delete a folder, also where an agent has taken the permission away, or nested folders without end."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():
        for command in (("chmod", "-R", "u+rwx"), ("rm", "-rf")):
            with contextlib.suppress(OSError):
                subprocess.run([*command, folder.absolute()], capture_output=True, env={"PATH": os.defpath})


@cache
def scratch() -> Path:
    """This process's folder for workspaces. Those of hosts that were killed are swept when it is made."""
    from filelock import FileLock, Timeout

    for held in Path(tempfile.gettempdir()).glob("toolhall-scratch-*/held"):
        with contextlib.suppress(Timeout, OSError), FileLock(held.with_name("lock"), timeout=0):
            remove(held.parent)
    folder = Path(tempfile.mkdtemp(prefix="toolhall-scratch-")).resolve()
    lock = FileLock(folder / "lock", thread_local=False)
    lock.acquire()
    (folder / "held").touch()
    atexit.register(lock.release)
    atexit.register(remove, folder)
    return folder
