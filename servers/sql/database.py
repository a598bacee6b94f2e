"""Opening a workspace's database so that SQL reaches nothing else, and a change happens wholly or not at all."""

import os
import random
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from toolhall.host.records.errors import ToolError
from toolhall.host.workspace import Workspace
from toolhall.host.workspace import files as disk

DATABASE_BYTES = 128 * 2**20
VALUE_BYTES = 4 * 2**20
STEPS = 100_000_000
"""Of SQLite's virtual machine. Unlike a time limit, it stops the same queries on every machine."""

_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "data_version"),
    *("foreign_keys", "foreign_key_list", "foreign_key_check", "integrity_check", "quick_check", "user_version"),
}
_REMEDIES = {
    "SQLITE_INTERRUPT": "It takes too many steps. Check that each join has a condition and each recursion an end.",
    "SQLITE_AUTH": "ATTACH, VACUUM, extensions and most PRAGMAs are not available.",
    "SQLITE_READONLY": "This tool only reads. Use execute to change data.",
    "SQLITE_FULL": f"A database may hold {DATABASE_BYTES // 2**20} MB.",
    "SQLITE_TOOBIG": f"A value may have {VALUE_BYTES // 2**20} MB.",
    "SQLITE_NOTADB": "Name an SQLite file; load a CSV file with import_csv.",
}


@contextmanager
def reading(workspace: Workspace, name: str) -> Iterator[sqlite3.Connection]:
    with _explained(""), _open(workspace, name) as connection:
        connection.execute("PRAGMA query_only = ON")
        _confine(connection, seed=0)
        yield connection


@contextmanager
def changing(workspace: Workspace, name: str) -> Iterator[sqlite3.Connection]:
    """A copy in memory, which replaces the file if all goes well. A killed call leaves no journal to recover."""
    from filelock import FileLock

    # Two changes at once would each start from the old file, and one would be lost.
    with (
        FileLock(workspace.lock_file),
        _explained(" Nothing was changed."),
        closing(_connect(":memory:")) as connection,
    ):
        if logs := _logs(workspace, name):
            remedy = "Close that program. If none is running, open and close the database once with sqlite3."
            raise ToolError(f"Another program is using {name!r}: {logs[0]!r} lies beside it. {remedy}")
        with _open(workspace, name) as stored:
            stored.backup(connection)
        (page,) = connection.execute("PRAGMA page_size").fetchone()
        connection.execute(f"PRAGMA max_page_count = {DATABASE_BYTES // page}")
        connection.execute("PRAGMA foreign_keys = ON")
        # Seeded by the data, so that a replay draws the same numbers and the next change draws others.
        _confine(connection, seed=zlib.crc32(_bytes(connection)))
        yield connection
        connection.commit()
        connection.set_authorizer(None)
        if data := _bytes(connection):
            disk.write_bytes(workspace, name, data, DATABASE_BYTES)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _bytes(connection: sqlite3.Connection) -> bytes:
    return connection.serialize() if connection.execute("PRAGMA page_count").fetchone()[0] else b""


def _logs(workspace: Workspace, name: str) -> list[str]:
    """The files in which another program keeps changes that the database's own file lacks, or has only half of."""
    path = workspace.path(name)
    wal, journal = Path(f"{path}-wal"), Path(f"{path}-journal")
    found = [wal] * os.path.lexists(wal) + [journal] * (os.path.lexists(journal) and journal.lstat().st_size > 0)
    return [workspace.name(log) for log in found if path != workspace.root]


@contextmanager
def _open(workspace: Workspace, name: str) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        if not os.path.lexists(workspace.path(name)):
            address = ":memory:"
        elif logs := _logs(workspace, name):
            # SQLite writes as it applies a log, so it is given copies.
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy")
            copy.write_bytes(disk.read_bytes(workspace, name, DATABASE_BYTES))
            for log in logs:
                Path(f"{copy}-{log.rpartition('-')[2]}").write_bytes(disk.read_bytes(workspace, log, DATABASE_BYTES))
            address = copy.as_uri()
        else:
            # `immutable` keeps SQLite from opening a journal beside the file, which could be a link or a pipe.
            address = f"{disk.existing_file(workspace, name, DATABASE_BYTES).as_uri()}?mode=ro&immutable=1"
        yield stack.enter_context(closing(_connect(address)))


def _connect(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(address, uri=True, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _confine(connection: sqlite3.Connection, seed: int) -> None:
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, VALUE_BYTES)
    draws = random.Random(seed)
    connection.create_function("random", 0, lambda: draws.getrandbits(64) - 2**63)
    connection.create_function("randomblob", 1, lambda size: draws.randbytes(min(max(size, 1), VALUE_BYTES + 1)))
    thousands = count(1)
    connection.set_progress_handler(lambda: next(thousands) > STEPS // 1000, 1000)
    connection.set_authorizer(_authorize)


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    refused = (
        action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH)
        or (action == sqlite3.SQLITE_PRAGMA and (first or "").lower() not in _PRAGMAS)
        or (action == sqlite3.SQLITE_FUNCTION and second in ("load_extension", "fts3_tokenizer"))
    )
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


@contextmanager
def _explained(effect: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValueError, OverflowError) as error:
        remedy = _REMEDIES.get(
            getattr(error, "sqlite_errorname", ""), "Check it against the schema and SQLite's syntax."
        )
        if str(error).startswith("no such column"):
            remedy = "Check the schema. Text goes in single quotes, and a name with spaces in double quotes."
        raise ToolError(f"The SQL failed: {str(error).rstrip('.')}. {remedy}{effect}") from None
