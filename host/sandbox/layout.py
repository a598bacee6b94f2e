"""What a bubblewrap sandbox sees of files: the system's programs, or a root of its own."""

import os
import stat
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from toolhall.host.records.base import digest
from toolhall.host.sandbox.copies import copy
from toolhall.host.sandbox.spec import WORKSPACE, SandboxSpec
from toolhall.host.workspace import remove, scratch

PIPES = "/.toolhall"
_PUBLIC = ("alternatives", "ld.so.cache", "ssl/certs", "pki/ca-trust", "fonts", "os-release", "protocols", "services")
_PRIVATE = ("/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/etc")
_PROCESSORS = "/sys/devices/system/cpu"
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_NAMES = {"hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n", "resolv.conf": "nameserver 10.0.2.3\n"}
_USERS = {"passwd": "root:x:0:0:root:/root:/bin/bash\n", "group": "root:x:0:\n"}


def new_folder() -> Path:
    """A sandbox's folder on the host. Its `files` are all that a fork copies."""
    (scratch() / "sandboxes").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=scratch() / "sandboxes"))
    for name in ("work", "pipes", "dev"):
        (folder / name).mkdir(0o700)
    return folder


def fill(folder: Path, root: Path | None) -> None:
    if root and not has_overlay():
        copy(owned(root), folder / "files")
        return
    (folder / "files").mkdir()
    (folder / "files").chmod(0o755)
    for name in () if root else ("tmp", "root"):
        (folder / "files" / name).mkdir()


def owned(root: Path) -> Path:
    """The root, or a copy that this user owns, made once: a sandbox cannot change the files of another user."""
    if os.geteuid() in (0, root.stat().st_uid):
        return root
    from filelock import FileLock

    own = scratch() / "sandboxes" / f"root-{digest(root)}"
    with FileLock(own.with_suffix(".lock")):
        if not own.exists():
            # It fails on what only the root's owner may read, which is then left out.
            subprocess.run(["cp", "-RPT", "--preserve=mode,timestamps,links", root, own], capture_output=True)
    return own


@cache
def has_overlay() -> bool:
    """It takes bubblewrap 0.11, Linux 5.11, and a scratch folder that is not itself on an overlay."""
    folder = new_folder()
    try:
        mount = ["--overlay-src", folder / "dev", "--overlay", folder / "pipes", folder / "work", "/tmp"]
        command = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", *map(str, mount), "mkdir", "/tmp/made"]
        return subprocess.run(command, capture_output=True).returncode == 0
    finally:
        remove(folder)


def mounts(spec: SandboxSpec, folder: Path, workspace: Path | None) -> list[str]:
    files = folder / "files"
    found: list[str | Path]
    if not spec.root:
        found = [*_system(), "--bind", files / "tmp", "/tmp", "--bind", files / "root", "/root"]
        for number, place in enumerate(spec.folders):
            (files / str(number)).mkdir(exist_ok=True)
            found += ["--bind", files / str(number), place]
    elif has_overlay():
        found = ["--overlay-src", owned(spec.root), "--overlay", files, folder / "work", "/"]
    else:
        found = ["--bind", files, "/"]
    for name, text in (_NAMES if spec.root else _NAMES | _USERS).items():
        if (spec.network or name != "resolv.conf") and not (spec.root and (spec.root / "etc" / name).is_symlink()):
            (folder / name).write_text(text)
            found += ["--bind", folder / name, f"/etc/{name}"]
    found += ["--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"]
    found += [*_own_devices(folder / "dev"), "--ro-bind", folder / "pipes", PIPES]
    if os.geteuid() == 0:
        found += ["--ro-bind", "/proc/sys", "/proc/sys"]
    if spec.root:
        # `lscpu` fails without it. It tells little more than /proc/cpuinfo. As a mount, /sys cannot become a link.
        found += ["--tmpfs", "/sys", "--ro-bind-try", _PROCESSORS, _PROCESSORS]
    if workspace:
        found += ["--bind", workspace, WORKSPACE]
    for place, source in spec.mounts.items():
        found += ["--ro-bind", source, place]
    return [str(word) for word in (found if spec.root else [*found, "--remount-ro", "/"])]


def _system() -> list[str]:
    found = ["--ro-bind", "/usr", "/usr"]
    for name in ("/bin", "/sbin", "/lib", "/lib32", "/lib64"):
        link = Path(name).is_symlink()
        found += ["--symlink", str(Path(name).readlink()), name] if link else ["--ro-bind-try", name, name]
    for name in _PUBLIC:
        found += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    # The package holds the answers of its own tasks, and in many containers it and the user's files are in /usr.
    own = {Path(__file__).resolve().parents[2], Path.cwd(), Path.home(), *map(Path, _PRIVATE)}
    for path in sorted(own, reverse=True):
        programs = path.name in ("usr", "local", "bin", "sbin", "lib", "lib64", "share")
        if path.is_relative_to("/usr") and not programs and path.is_dir():
            found += ["--tmpfs", str(path)]
    return found


def _own_devices(folder: Path) -> list[str | Path]:
    """bubblewrap lends the host's own device files, whose mode a sandbox of the host's root could change."""
    found: list[str | Path] = []
    if os.geteuid() == 0 and not os.statvfs(folder).f_flag & os.ST_NODEV:
        for name in _DEVICES:
            if not (folder / name).exists():
                try:
                    os.mknod(folder / name, stat.S_IFCHR, Path("/dev", name).stat().st_rdev)
                except PermissionError:
                    # The root of a user namespace, as in a rootless container, does not own the host's either.
                    return []
                (folder / name).chmod(0o666)
            found += ["--dev-bind", folder / name, f"/dev/{name}"]
    return found
