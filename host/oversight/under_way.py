"""The calls that may change something, from just before they run until the audit log has them.

A kill leaves the file behind, so that a call which ended the host is not missing from the log. A line is `+` as a call
begins or `-` once it is logged, then a digest of the call, and after a `+` its entry.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from toolhall.host.oversight.redaction import encoded
from toolhall.host.records.base import JsonObject

FILE = "audit.begun"
UNKNOWN = "unknown"
"""The status of an entry that is made before its call."""


def left_in(folder: Path) -> list[JsonObject]:
    """The entries of the calls that were begun and never logged."""
    entries: defaultdict[bytes, list[JsonObject]] = defaultdict(list)
    with suppress(FileNotFoundError), (folder / FILE).open("rb") as file:
        for line in file:
            key, _, entry = line[1:].strip().partition(b" ")
            if line.startswith(b"-"):
                del entries[key][:1]
                continue
            # A line is torn only if the kill came before its call.
            with suppress(ValueError):
                entries[key].append(json.loads(entry))
    return [entry for same in entries.values() for entry in same]


class UnderWay:
    def __init__(self, file: BinaryIO) -> None:
        """The file is empty, and open for appending."""
        self._file, self._keys = file, Counter[bytes]()

    def begin(self, entry: JsonObject) -> None:
        self._keys[key := _key(entry)] += 1
        self._write(b"+%b %b\n" % (key, encoded(entry)))

    def end(self, logged: Sequence[JsonObject]) -> None:
        if not self._keys:
            return
        ended = Counter(map(_key, logged)) & self._keys
        self._keys -= ended
        if self._keys:
            self._write(b"".join(b"-%b\n" % key for key in ended.elements()))
        else:
            self._file.truncate(0)

    def _write(self, lines: bytes) -> None:
        self._file.write(lines)
        self._file.flush()


def _key(entry: JsonObject) -> bytes:
    call = encoded({name: entry[name] for name in ("episode", "tool", "arguments")})
    return hashlib.sha256(call).hexdigest().encode()
