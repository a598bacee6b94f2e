"""What one episode's server sees of this machine's files. It reads the user's, and its writes stay with the episode."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Protocol, TypeAlias

from toolhall.host.pool.registry import CommandEntry
from toolhall.host.pool.upstream.code import Code, is_installed, named_paths, own_files
from toolhall.host.pool.upstream.stdio import command_line
from toolhall.host.store import database
from toolhall.host.workspace import remove, scratch

Stamps: TypeAlias = dict[Path, tuple[int, int]]

COPIED_FILES, COPIED_BYTES = 2_000, 256 * 2**20
"""A larger folder is not copied for each episode."""
_KERNELS = ("/proc", "/sys", "/dev", "/run")
_SOCKETS = (".s.PGSQL.*", "*.sock", ".X11-unix/*")


class Disk(Protocol):
    """A way to keep a server's writes in a folder of the episode's, which a fork copies."""

    is_whole: bool
    """Whether no write of the process can reach the user's files."""

    def fill(self, folder: Path) -> None: ...

    def entry(self, entry: CommandEntry, folder: Path, workspace: Path | None, *, lists: bool) -> CommandEntry:
        """The command as it must be started. One that only `lists` its tools may fill the caches of packages."""

    def exposed(self) -> Stamps:
        """The user's files that it is likely to change, and can."""


def disk_for(name: str, entry: CommandEntry, code: Code) -> Disk:
    return Overlay(entry) if _launcher() else Copy(name, entry, code)


def stamps(files: Iterable[Path]) -> Stamps:
    found = {}
    for file in files:
        with contextlib.suppress(OSError):
            found[file] = ((status := file.lstat()).st_mtime_ns, status.st_size)
    return found


def written(folder: Path) -> Stamps:
    """All that a folder holds, but for Python's compiled code."""
    walked = (Path(place, name) for place, _, names in os.walk(folder) if "__pycache__" not in place for name in names)
    return stamps(walked)


def watch(*folders: Path) -> Callable[[], bool]:
    """A way to ask later whether anything in these folders has changed."""
    before = [*map(written, folders)]
    return lambda: [*map(written, folders)] != before


class Overlay:
    """Under bubblewrap, each folder of the machine gets a layer that takes its changes. It is no confinement."""

    is_whole = True

    def __init__(self, entry: CommandEntry) -> None:
        named = [Path.home(), Path(entry.cwd or ""), Path(tempfile.gettempdir()), *named_paths(entry)]
        # A layer cannot take a change below a folder of another user's, so one's own get layers of their own.
        own = sorted({top for path in named if os.geteuid() and (top := _highest_own(path.resolve()))})
        self._places = list(dict.fromkeys([*_layerable(Path("/")), *(one for top in own for one in _layerable(top))]))
        beside = (path for pattern in _SOCKETS for path in Path("/tmp").glob(pattern))
        self._sockets = [path for path in (*named, *beside) if _is_socket(path)]

    def fill(self, folder: Path) -> None:
        pass

    def entry(self, entry: CommandEntry, folder: Path, workspace: Path | None, *, lists: bool) -> CommandEntry:
        words = _mounts(self._places, folder)
        caches = _package_caches() if lists else []
        for path in (*caches, *self._sockets, *filter(None, [workspace])):
            words += ["--bind-try", str(path), str(path)]
        command, *options = _launcher()
        args = (*options, *words, "--chdir", entry.cwd or str(Path.cwd()), "--", *command_line(entry))
        return entry.model_copy(update={"command": command, "args": args})

    def exposed(self) -> Stamps:
        return {}


def _mounts(places: Iterable[Path], folder: Path) -> list[str]:
    words: list[str | Path] = ["--ro-bind", "/", "/", "--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
    for number, place in enumerate(places):
        changes, work = folder / "files" / str(number), folder / "work" / str(number)
        for one in (changes, work):
            one.mkdir(parents=True, exist_ok=True)
        changes.chmod(place.stat().st_mode | 0o700)
        words += ["--overlay-src", place, "--overlay", changes, work, place]
    # The other episodes' files lie in the scratch folder.
    return [*map(str, words), "--perms", "1777", "--tmpfs", "/dev/shm", "--tmpfs", str(scratch())]


@cache
def _launcher() -> tuple[str, ...]:
    """How bubblewrap makes such layers here; empty if it cannot. It takes bubblewrap 0.11 and Linux 5.11."""
    if sys.platform != "linux" or not (program := shutil.which("bwrap")):
        return ()
    for command in ((program,), (program, "--unshare-user")):
        folder = Path(tempfile.mkdtemp(dir=scratch()))
        words = [*command, *_mounts(_layerable(Path("/")), folder), "touch", f"{tempfile.gettempdir()}/made"]
        works = subprocess.run(words, capture_output=True).returncode == 0
        remove(folder)
        if works:
            return command
    return ()


def _layerable(folder: Path) -> Iterator[Path]:
    """The highest folders from here down that hold no other mount, since a layer would hide that."""
    mounts = _mount_points()
    if str(folder) in _KERNELS or mounts.get(folder) == "unfit" or not os.access(folder, os.R_OK | os.X_OK):
        return
    if folder != folder.parent and not any(folder in one.parents for one in mounts):
        yield folder
        return
    for inner in sorted(folder.iterdir()):
        if not inner.is_symlink() and os.path.isdir(inner):  # noqa: PTH112 (it never raises)
            yield from _layerable(inner)


@cache
def _mount_points() -> dict[Path, str]:
    """Those that are read-only already, or that the kernel makes no layer on, are `unfit`."""
    found = {}
    for line in Path("/proc/self/mounts").read_text(errors="surrogateescape").splitlines():
        _, place, kind, options, *_ = line.split()
        path = Path(re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), place))
        unfit = kind in ("vfat", "exfat", "autofs") or kind.startswith("fuse.") or "ro" in options.split(",")
        found[path] = "unfit" if unfit and path != path.parent else kind
    return found


def _highest_own(path: Path) -> Path | None:
    own = [one for one in (path, *path.parents) if os.path.isdir(one) and one.stat().st_uid == os.geteuid()]  # noqa: PTH112
    return next((one for one in own if one.parent not in own), None)


def _is_socket(path: Path) -> bool:
    with contextlib.suppress(OSError):
        return path.is_socket()
    return False


def _package_caches() -> list[Path]:
    """Those of npx and uvx. They are made now, so that a first download serves every episode."""
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    found = [Path.home() / ".npm"] * bool(shutil.which("npx"))
    found += [cached / "uv", Path.home() / ".local/share/uv"] * bool(shutil.which("uv"))
    for folder in found:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return found


class Copy:
    """Without bubblewrap, the process runs in a copy of its folder, and of the files that its entry names."""

    is_whole = False

    def __init__(self, name: str, entry: CommandEntry, code: Code) -> None:
        self._name, self._code = name, code
        self._home = Path(entry.cwd or "").absolute()
        self._named = named_paths(entry)
        homes = [self._home, *(script.parent for script in code.scripts[:1] if "site-packages" not in script.parts)]
        roots = [home for home in dict.fromkeys(homes) if _is_small(home)]
        self._roots = [root for root in roots if not any(other in root.parents for other in roots)]

    def fill(self, folder: Path) -> None:
        for number, root in enumerate(self._roots):
            _mirror(root, folder / "files" / str(number))

    def entry(self, entry: CommandEntry, folder: Path, workspace: Path | None, *, lists: bool) -> CommandEntry:
        copies = {str(root): str(folder / "files" / str(number)) for number, root in enumerate(self._roots)}
        (temporary := folder / "files" / "tmp").mkdir(parents=True, exist_ok=True)

        def moved(text: str) -> str:
            for root, copy in copies.items():
                text = re.sub(rf"(?<![\w.-]){re.escape(root)}(?=/|$)", lambda _: copy, text)  # noqa: B023
            return text

        program, *args = command_line(entry)
        # A relative path that leads out of the folder would lead nowhere from its copy.
        args = [os.path.normpath(self._home / word) if word.startswith("../") else word for word in args]
        env = {"TMPDIR": str(temporary)} | {name: moved(text) for name, text in entry.env.items()}
        changes = {"command": moved(program), "args": tuple(map(moved, args)), "cwd": moved(entry.cwd or "") or None}
        return entry.model_copy(update=changes | {"env": env})

    def exposed(self) -> Stamps:
        folders = [self._home, *(script.parent for script in self._code.scripts[:1])]
        folders += (path for path in self._named if os.path.isdir(path))  # noqa: PTH112
        words = {self._name.lower(), *(script.stem.lower() for script in self._code.scripts[:1])} - _COMMON_NAMES
        places = [Path.home() / one for one in ("", ".config", ".local/share", "Library/Application Support")]
        alike = [path for place in (*places, Path("/tmp")) for path in _listed(place) if _has_word(path.name, words)]
        files = [*self._named, *(Path(f"{path}-wal") for path in self._named), *alike]
        files += (path for folder in (*folders, *alike) for path in islice(_files_of(folder), COPIED_FILES))
        passed_over = (os.path.isdir, _is_a_log, _is_a_journal)
        return stamps(path for path in files if not any(fits(path) for fits in passed_over))


_COMMON_NAMES = frozenset({"server", "main", "index", "__main__", "__init__", "app", "cli"})
_LOGS = (".log", ".out", ".err")


def _is_a_log(file: Path) -> bool:
    """This process's own output may go to a file beside the server."""
    with contextlib.suppress(OSError):
        return file.suffix in _LOGS or any(os.path.samestat(file.stat(), os.fstat(stream)) for stream in (1, 2))
    return False


def _is_a_journal(file: Path) -> bool:
    """SQLite's lies beside a database only while some attempt writes, and the write then shows in the database."""
    return file.name.endswith("-journal") and os.path.isfile(str(file).removesuffix("-journal"))  # noqa: PTH113


def _has_word(name: str, words: Collection[str]) -> bool:
    return any(word in re.split(r"[._ -]", name.lower()) or name.lower().lstrip(".") == word for word in words)


def _listed(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _is_run(folder: Path) -> bool:
    return os.path.exists(folder / database.FILE)  # noqa: PTH110 (it never raises)


def _files_of(folder: Path) -> Iterator[Path]:
    runs: list[Path] = []
    for path in own_files(folder):
        if not any(map(path.is_relative_to, runs)):
            if path.parent != folder and _is_run(path.parent):
                runs.append(path.parent)
            else:
                yield path


def _is_small(folder: Path) -> bool:
    if scratch().is_relative_to(folder):
        return False
    found = stamps(islice(_files_of(folder), COPIED_FILES + 1))
    return len(found) <= COPIED_FILES and sum(size for _, size in found.values()) <= COPIED_BYTES


def _mirror(source: Path, target: Path) -> None:
    """What the project has installed is linked, and a link to a file becomes that file."""
    target.mkdir(parents=True)
    for path in _listed(source):
        if path.is_file():
            with contextlib.suppress(FileNotFoundError, PermissionError):
                shutil.copy2(path, target / path.name)
        elif path.is_symlink() or is_installed(path):
            if path.name != "__pycache__":
                (target / path.name).symlink_to(path)
        elif path.is_dir() and not _is_run(path):
            _mirror(path, target / path.name)
