"""Writing a run folder: one writer, and each record whole or not at all."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from uuid import uuid4

import anyio.to_thread
import orjson
from filelock import FileLock, Timeout

from toolhall.host.records.attempts import Attempt, Checkpoint, KeptReply, Label
from toolhall.host.records.base import JsonObject, Record
from toolhall.host.records.errors import InputError, RunError
from toolhall.host.records.manifest import Manifest, SeriesRecord
from toolhall.host.records.messages import Message, Usage
from toolhall.host.records.outcomes import RUN_AGAIN
from toolhall.host.records.selection import Selection, Verdict
from toolhall.host.records.tasks import TaskRecord
from toolhall.host.store import database
from toolhall.host.store.reader import Run
from toolhall.host.util.secrets import redact_record


class Store(Run):
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        super().__init__(folder, db)
        self.ledger = self.spent()
        """What each model has used so far."""
        self._sitting, self._charged = token_hex(8), dict[str, Usage]()

    def charge(self, model: str, usage: Usage, reply: KeptReply | None = None) -> None:
        """Record what a request cost, together with its reply if that is to be kept."""
        for totals in (self.ledger, self._charged):
            totals[model] = totals[model] + usage if model in totals else usage
        with self.transaction(syncs=False):
            self.put_spent(model, self._sitting, self._charged[model])
            if reply:
                self._db.execute(
                    "INSERT INTO replies VALUES (NULL, ?, ?, ?)", (reply.series, reply.index, _json(reply))
                )

    def put_spent(self, model: str, sitting: str, usage: Usage) -> None:
        self._db.execute("REPLACE INTO ledger VALUES (?, ?)", (f"{model}\n{sitting}", _json(usage)))

    def put_series(self, records: Mapping[str, SeriesRecord]) -> None:
        with self.transaction():
            self._db.executemany(
                "REPLACE INTO series VALUES (?, ?)", ((key, _json(one)) for key, one in records.items())
            )

    def put_manifest(self, manifest: Manifest) -> None:
        with self.transaction():
            self._db.execute("REPLACE INTO manifest VALUES (1, ?)", (redact_record(manifest.model_dump_json()),))

    def put_pool(self, fingerprint: str, pool: JsonObject) -> None:
        with self.transaction():
            self._db.execute(
                "REPLACE INTO pools VALUES (?, ?)", (fingerprint, redact_record(orjson.dumps(pool).decode()))
            )

    def put_tasks(self, records: Mapping[str, TaskRecord]) -> None:
        with self.transaction():
            rows = ((name, _json(record)) for name, record in records.items())
            self._db.executemany("INSERT OR IGNORE INTO tasks VALUES (?, ?)", rows)

    def add_attempt(self, attempt: Attempt, messages: Sequence[Message]) -> Attempt:
        """Store an attempt for good, and return it with its id."""
        with self.transaction():
            last, _ = self._add_messages(messages)
            cursor = self._db.execute(
                "INSERT INTO attempts (series, number, budget, last_message, body) VALUES (?, ?, ?, ?, ?)",
                (attempt.series, attempt.index, attempt.budget or 0, last, _json(attempt)),
            )
            # After an error the attempt is run again, and need not repeat its finished stages.
            if attempt.ending in RUN_AGAIN:
                # Nor its replies, but for the last, which may have been the error's cause.
                newest = "SELECT max(id) FROM replies WHERE series = ? AND number = ?"
                self._db.execute(f"DELETE FROM replies WHERE id = ({newest})", (attempt.series, attempt.index))
            stale = [] if attempt.ending in RUN_AGAIN else self._drop_checkpoint(attempt.series, attempt.index)
        self._drop_states(stale)
        return attempt.model_copy(update={"id": cursor.lastrowid})

    def put_checkpoint(self, checkpoint: Checkpoint) -> None:
        """It takes the place of the attempt's earlier one."""
        key, body = (checkpoint.series, checkpoint.index), _json(checkpoint.model_copy(update={"messages": ()}))
        with self.transaction():
            stale, (last, _) = self._drop_checkpoint(*key), self._add_messages(checkpoint.messages)
            self._db.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", (*key, last, body))
        self._drop_states(stale)

    def _drop_checkpoint(self, series: str, index: int) -> list[str]:
        self._db.execute("DELETE FROM replies WHERE series = ? AND number = ?", (series, index))
        query = "DELETE FROM checkpoints WHERE series = ? AND number = ? RETURNING body"
        return [self._parse(Checkpoint, body).state for (body,) in self._db.execute(query, (series, index)).fetchall()]

    def _drop_states(self, names: Sequence[str]) -> None:
        for name in names:
            shutil.rmtree(self.state(name), ignore_errors=True)

    def add_selection(self, selection: Selection) -> None:
        with self.transaction():
            self._db.execute(
                "INSERT INTO selections (series, selector, body) VALUES (?, ?, ?)",
                (selection.series, selection.selector, _json(selection)),
            )

    def add_verdict(self, question: str, verdict: Verdict) -> None:
        with self.transaction():
            self._db.execute("REPLACE INTO verdicts VALUES (?, ?)", (question, _json(verdict)))

    def add_label(self, label: Label) -> None:
        with self.transaction():
            self._db.execute("INSERT INTO labels (body) VALUES (?)", (_json(label),))

    async def add_state(self, draft: Path) -> str:
        """Move a saved state into the run folder, and return its name. It counts once a record names it."""
        target = self.state(uuid4().hex)
        with _writable(self.folder):
            target.parent.mkdir(0o700, exist_ok=True)
            await anyio.to_thread.run_sync(shutil.move, draft, target)
        return target.name

    def add_transcript(self, messages: Sequence[Message], after: str = "") -> str:
        """Store messages that follow the transcript with this name, and return the name of the longer one."""
        with self.transaction(syncs=False):
            return self._add_messages(messages, bytes.fromhex(after))[1].hex()

    def _add_messages(self, messages: Sequence[Message], chain: bytes = b"") -> tuple[int | None, bytes]:
        """Returns the id and the chain of the last."""
        find = "SELECT id FROM messages WHERE chain = ?"
        last, known = self._db.execute(find, (chain,)).fetchone()[0] if chain else None, True
        for message in messages:
            body = _json(message)
            chain = hashlib.blake2b(chain + body.encode(), digest_size=16).digest()
            row = known and self._db.execute(find, (chain,)).fetchone()
            if known := bool(row):
                last = row[0]  # type: ignore[index]
            else:
                insert = "INSERT INTO messages (chain, parent, body) VALUES (?, ?, ?)"
                last = self._db.execute(insert, (chain, last, body)).lastrowid
        return last, chain

    @contextmanager
    def transaction(self, *, syncs: bool = True) -> Iterator[None]:
        """Save all that is written inside, or none of it. Never await inside.

        Any transaction survives a kill. One that `syncs` survives a power cut too, and is in the main file at once.
        """
        if self._db.in_transaction:
            yield
            return
        with _writable(self.folder):
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield
            if syncs:
                self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _json(record: Record) -> str:
    return redact_record(record.model_dump_json(exclude_defaults=True))


@contextmanager
def _writable(folder: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, OSError) as error:
        raise RunError(
            f"{folder} cannot be written ({error}). What was stored is safe: "
            "free some space, then give the same command to resume."
        ) from error


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Open a run folder for writing, making it if need be. A second writer is refused."""
    database.check_usable(folder)
    with ExitStack() as stack:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / database.LOCK, timeout=0))
        except Timeout:
            raise InputError(folder, "another toolhall is writing this run", "Wait for it, or stop it.") from None
        except OSError as error:
            raise InputError(folder, f"cannot be written ({error.strerror})", "Name another with --out.") from None
        with _writable(folder):
            if not (folder / database.FILE).exists():
                database.create(folder)
            db = stack.enter_context(closing(database.connect(folder, write=True)))
        store = Store(folder, db)
        try:
            yield store
        finally:
            with suppress(RunError, sqlite3.OperationalError):
                # At rest a run is one plain file, which opens on a read-only disk too.
                db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")
