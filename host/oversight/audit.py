"""The audit log of a run folder: a line for each call, chained by hashes.

A line is `{"hash":"H",` and then the rest of its entry. H is the SHA-256 of the line before's H and of that rest.
A second file names the last entry, since a chain that has lost its end is still a chain.
"""

import hashlib
import mmap
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeAlias

from toolhall.host.oversight import under_way
from toolhall.host.oversight.redaction import encoded
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import InputError

FILE, HEAD = "audit.jsonl", "audit.head"
Sink: TypeAlias = Callable[[Sequence[JsonObject]], None]
"""Takes entries that are already redacted. It is given no more once it has raised.

One whose status is `under_way.UNKNOWN` comes alone, before its call, and enters the log only if no other follows.
"""

_LINE = re.compile(rb'\{"hash":"([0-9a-f]{64})",("n":([0-9]{1,12}),.*\})', re.DOTALL)
_HEAD = re.compile(rb"([0-9]{12}) ([0-9a-f]{64})\s*")


class Link(NamedTuple):
    number: int = 0
    hash: bytes = b"0" * 64

    def followed_by(self, rest: bytes) -> "Link":
        return Link(self.number + 1, hashlib.sha256(self.hash + rest).hexdigest().encode())


class Broken(Exception):
    """The log is not as it was written."""


@contextmanager
def open_audit(folder: Path) -> Iterator[Sink]:
    """Go on with a run's log, or begin it. The caller holds the run's lock."""
    path, head_path = folder / FILE, folder / HEAD
    try:
        if not head_path.exists() and not (path.exists() and path.stat().st_size):
            head_path.write_bytes(b"%012d %b\n" % Link())
        last = _read_head(folder)
        with path.open("a+b") as file:
            last = _last_link(file, last)
        log, head_file = path.open("ab", buffering=0), head_path.open("r+b")
    except Broken as error:
        raise InputError(folder, str(error), f"Restore it, or move {FILE} and {HEAD} away to begin anew.") from None
    except OSError as error:
        raise InputError(path, f"cannot be written ({error.strerror})", "Name another folder with --out.") from None

    # The head is mapped, so that a write costs one system call.
    with log, head_file, mmap.mmap(head_file.fileno(), 0) as head:

        def append(entries: Sequence[JsonObject]) -> None:
            nonlocal last
            lines, link = bytearray(), last
            for entry in entries:
                link = link.followed_by(rest := b'"n":%d,%b' % (link.number + 1, encoded(entry)[1:]))
                lines += b'{"hash":"%b",%b\n' % (link.hash, rest)
            while lines:
                del lines[: log.write(lines)]
            last, head[:77] = link, b"%012d %b" % link

        def take(entries: Sequence[JsonObject]) -> None:
            if entries[0].get("status") == under_way.UNKNOWN:
                begun.begin(entries[0])
            else:
                append(entries)
                begun.end(entries)

        def log_the_unended() -> None:
            """Those that a kill has left, of the host or of a cluster's worker."""
            append(under_way.left_in(folder))
            (folder / under_way.FILE).unlink(missing_ok=True)

        log_the_unended()
        try:
            with (folder / under_way.FILE).open("ab") as notes:
                begun = under_way.UnderWay(notes)
                yield take
        finally:
            with suppress(OSError):
                log_the_unended()
            with suppress(OSError):
                os.fsync(log.fileno())
                head.flush()


def verify(folder: Path, kept: str | None = None) -> Link:
    """The last entry of a sound log, which must pass through the hash `kept`. Raises Broken."""
    path = folder / FILE
    if not path.is_file() and not (folder / HEAD).exists():
        remedy = "Name a run whose study has an [oversight] table, or the --out of `serve`."
        raise InputError(folder, f"has no {FILE}" if folder.is_dir() else "no such run folder", remedy)
    # The head comes first, since a running host writes it last.
    head, last = _read_head(folder), Link()
    wanted = {head.hash, (kept or "").strip().lower().encode()} - {last.hash, b""}
    try:
        with path.open("rb") as file:
            for line in file:
                if not line.strip() or (not line.endswith(b"\n") and last.number >= head.number and _torn(line)):
                    continue
                last = _checked(line, last)
                wanted.discard(last.hash)
    except OSError as error:
        raise Broken(f"{FILE} cannot be read ({error.strerror})") from None
    if last.number < head.number:
        raise Broken(f"the log ends at entry {last.number}, and {head.number} were written: its end was removed")
    if wanted:
        source = HEAD if head.hash in wanted else "--head"
        raise Broken(f"no entry has the hash that {source} gives: the log was cut or written anew")
    return last


def _checked(line: bytes, last: Link) -> Link:
    place = f"entry {last.number + 1}"
    if not (match := _LINE.fullmatch(line.rstrip())):
        raise Broken(f"{place} was edited: it is not in the log's form")
    if int(match[3]) != last.number + 1:
        raise Broken(f"{place} was removed or moved: entry {int(match[3])} stands in its place")
    if (link := last.followed_by(match[2])).hash != match[1]:
        raise Broken(f"{place} was edited: its hash does not fit")
    return link


def _torn(line: bytes) -> bool:
    """Whether it may be the start of a line whose writing was cut short."""
    return b'{"hash":"'.startswith(line[:9])


def _read_head(folder: Path) -> Link:
    with suppress(OSError):
        if match := _HEAD.fullmatch((folder / HEAD).read_bytes()):
            return Link(int(match[1]), match[2])
    raise Broken(f"{HEAD} is missing or damaged, so the log's end cannot be checked")


def _last_link(file: BinaryIO, head: Link) -> Link:
    """Where the chain goes on. It never goes back behind the head, so that a gap stays in sight."""
    size, span = file.seek(0, os.SEEK_END), 2**16
    while True:
        file.seek(max(0, size - span))
        *whole, rest = file.read().split(b"\n")
        if len(whole) > 1 or span >= size:
            break
        span *= 4
    match = _LINE.fullmatch(whole[-1].rstrip()) if whole else None
    last = Link(int(match[3]), match[1]) if match else Link()
    if rest and last.number >= head.number and _torn(rest):
        file.truncate(size - len(rest))
    elif rest:
        file.write(b"\n")
    return last if last.number > head.number else head
