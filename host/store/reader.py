"""Reading a run folder."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import orjson
from pydantic import ValidationError

from toolhall.host.records.attempts import Attempt, Checkpoint, KeptReply, Label
from toolhall.host.records.base import JsonObject, Record, digest
from toolhall.host.records.errors import InputError
from toolhall.host.records.manifest import Cell, CellTask, Manifest, SeriesRecord
from toolhall.host.records.messages import Message, Usage
from toolhall.host.records.selection import Selection, Verdict
from toolhall.host.records.tasks import TaskRecord
from toolhall.host.store import database

R = TypeVar("R", bound=Record)

_LATEST = "SELECT body, max(id) FROM attempts WHERE series = ? GROUP BY budget, number ORDER BY budget, number"

_SAME = """
SELECT old.body FROM attempts one JOIN attempts old USING (series, budget, number, last_message)
WHERE one.id = ? ORDER BY old.id DESC
"""

_TRANSCRIPT = """
WITH RECURSIVE path AS (
    SELECT id, parent, body FROM messages WHERE id = (SELECT {})
    UNION ALL SELECT m.id, m.parent, m.body FROM messages m JOIN path ON m.id = path.parent
) SELECT body FROM path ORDER BY id
"""


class History(NamedTuple):
    """What a plan needs to know of the run folder that it is for."""

    manifest: Manifest = Manifest()
    pools: Mapping[str, JsonObject] = {}
    series: Mapping[str, SeriesRecord] = {}
    counts: Mapping[str, int] = {}
    """The attempts that each series has."""


class Run:
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self._db = db

    @property
    def manifest(self) -> Manifest:
        rows = self._rows("SELECT body FROM manifest")
        return self._parse(Manifest, rows[0][0]) if rows else Manifest()

    def attempts(self, task: CellTask) -> list[Attempt]:
        """The attempts that count for a task: independent ones by number, then a sweep's by budget."""
        stored = self.latest(task.series) + (self.latest(task.sweep) if task.sweep else [])
        return [attempt for attempt in stored if attempt.grader == task.grader]

    def task(self, task: CellTask) -> TaskRecord:
        """Its gold answer and further columns. They are empty where the run did not record them."""
        rows = self._rows("SELECT body FROM tasks WHERE name = ?", task.record)
        return self._parse(TaskRecord, rows[0][0]) if rows else TaskRecord()

    def latest(self, series: str) -> list[Attempt]:
        """The newest record of each attempt in a series, whichever grader it met."""
        # Its id is added to the text, since a record cannot be changed and a copy costs more than reading it.
        return [self._parse(Attempt, f'{str(body)[:-1]},"id":{key}}}') for body, key in self._rows(_LATEST, series)]

    def graded_by(self, attempt: Attempt, grader: str) -> Attempt | None:
        """The newest record of this very attempt to which that grader gave a grade."""
        records = (self._parse(Attempt, body) for (body,) in self._rows(_SAME, attempt.id))
        return next((one for one in records if one.grade and one.grader == grader), None)

    def replies(self, series: str, index: int) -> list[KeptReply]:
        rows = self._rows("SELECT body FROM replies WHERE series = ? AND number = ? ORDER BY id", series, index)
        return [self._parse(KeptReply, body) for (body,) in rows]

    def history(self) -> History:
        rows = self._rows("SELECT causes, body FROM series ORDER BY rowid")
        counts = self._rows("SELECT series, count(DISTINCT budget || ' ' || number) FROM attempts GROUP BY series")
        return History(
            self.manifest, self.pools(), {key: self._parse(SeriesRecord, body) for key, body in rows}, dict(counts)
        )

    def stored_attempts(self) -> int:
        """How many records there are, with those superseded and those of earlier versions of the study."""
        return int(self._rows("SELECT count(*) FROM attempts")[0][0])

    def messages(self, attempt: Attempt) -> list[Message]:
        return self._transcript("last_message FROM attempts WHERE id = ?", attempt.id)

    def branch_messages(self, attempt: Attempt, node: int) -> list[Message]:
        """The transcript of one node in a strategy's tree, from the task's start."""
        name = attempt.tree.nodes[node].transcript if attempt.tree else ""
        return self._transcript("id FROM messages WHERE chain = ?", bytes.fromhex(name))

    def checkpoint(self, series: str, index: int) -> Checkpoint | None:
        where = "checkpoints WHERE series = ? AND number = ?"
        if not (rows := self._rows(f"SELECT body FROM {where}", series, index)):
            return None
        messages = tuple(self._transcript(f"last_message FROM {where}", series, index))
        return self._parse(Checkpoint, rows[0][0]).model_copy(update={"messages": messages})

    def _transcript(self, where: str, *values: object) -> list[Message]:
        return [self._parse(Message, body) for (body,) in self._rows(_TRANSCRIPT.format(where), *values)]

    def selection(self, series: str, selector: str) -> Selection | None:
        query = "SELECT body FROM selections WHERE series = ? AND selector = ? ORDER BY id DESC LIMIT 1"
        rows = self._rows(query, series, selector)
        return self._parse(Selection, rows[0][0]) if rows else None

    def selections(self, cell: Cell, task: CellTask, attempts: Iterable[Attempt]) -> dict[str, Selection]:
        """By label: those that were made among exactly the independent ones of these attempts."""
        ids = [attempt.id for attempt in attempts if attempt.independent]
        stored = {label: self.selection(task.series, one.identity) for label, one in cell.selectors.items()}
        return {label: one for label, one in stored.items() if one and one.ranks(ids)}

    def verdict(self, question: str) -> Verdict | None:
        rows = self._rows("SELECT body FROM verdicts WHERE question = ?", question)
        return self._parse(Verdict, rows[0][0]) if rows else None

    def judged(self, selection: Selection) -> list[tuple[tuple[int, ...], Verdict]]:
        """The verdicts behind a selection, each with the ids of the attempts that it is about."""
        found = ((places, self.verdict(question)) for question, places in selection.questions)
        return [(tuple(selection.attempts[place] for place in places), one) for places, one in found if one]

    def verdicts(self) -> dict[str, Verdict]:
        return {key: self._parse(Verdict, body) for key, body in self._rows("SELECT question, body FROM verdicts")}

    def labels(self) -> dict[int, Label]:
        """The newest label of each attempt that has one, by the attempt's id."""
        labels = (self._parse(Label, body) for (body,) in self._rows("SELECT body FROM labels ORDER BY id"))
        return {label.attempt: label for label in labels}

    def pool(self, fingerprint: str) -> JsonObject | None:
        """The `servers`, `tools` and `problems` of a pool that this run used."""
        rows = self._rows("SELECT body FROM pools WHERE fingerprint = ?", fingerprint)
        return orjson.loads(rows[0][0]) if rows else None

    def pools(self) -> dict[str, JsonObject]:
        """Every pool that this run has used, by its fingerprint, the latest first."""
        return {name: orjson.loads(body) for name, body in self._rows("SELECT * FROM pools ORDER BY rowid DESC")}

    def state(self, name: str) -> Path:
        """The folder of a kept state."""
        return self.folder / database.STATES / "".join(filter(str.isalnum, name))

    def spent(self) -> dict[str, Usage]:
        """All that each model has used for this run, by its title."""
        totals: dict[str, Usage] = {}
        for (model, _), usage in self.spent_by_sitting().items():
            totals[model] = totals[model] + usage if model in totals else usage
        return totals

    def spent_by_sitting(self) -> dict[tuple[str, str], Usage]:
        """A sitting lasts while the folder is open for writing. A copy of the folder has the same ones."""
        found = {}
        for key, body in self._rows("SELECT model, body FROM ledger ORDER BY rowid"):
            if "\n" not in key:
                key += "\n" + digest(body, self._rows("SELECT body FROM attempts ORDER BY id LIMIT 1"))
            model, _, sitting = key.rpartition("\n")
            found[model, sitting] = self._parse(Usage, body)
        return found

    def _parse(self, kind: type[R], body: str) -> R:
        try:
            return kind.model_validate_json(body)
        except ValidationError as error:
            remedy = "Upgrade toolhall if a newer one wrote it, or restore the whole folder from a copy."
            raise InputError(self.folder / database.FILE, "holds a record that cannot be read", remedy) from error

    def _rows(self, query: str, *values: object) -> list[Any]:
        with database.readable(self.folder):
            return self._db.execute(query, values).fetchall()


@contextmanager
def open_run(folder: str | Path) -> Iterator[Run]:
    """Read a run as it is at this moment, even while it is being written."""
    with closing(database.connect(Path(folder), write=False)) as db:
        db.execute("BEGIN")
        yield Run(Path(folder), db)


def history_of(folder: Path | None) -> History:
    """It is empty if the folder holds no run yet."""
    if not (folder and (folder / database.FILE).is_file()):
        return History()
    with open_run(folder) as run:
        return run.history()
