"""Turning calls into audit entries, and handing them to the log."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from toolhall.host.oversight.audit import Sink
from toolhall.host.oversight.live import LiveEpisode
from toolhall.host.oversight.redaction import scrubbed
from toolhall.host.oversight.under_way import UNKNOWN
from toolhall.host.records.attempts import Flag
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import RunError
from toolhall.host.records.tools import Call
from toolhall.host.util.logs import log
from toolhall.host.util.secrets import redact

REASON_CHARS = 500


class AuditWriter:
    """The calls that end in one turn of the event loop are written together, before the next."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._waiting: list[tuple[float, LiveEpisode, Call, float, Sequence[Flag], bool]] = []
        self.failure: str | None = None
        """Why the log can take no more."""

    def note(self, episode: LiveEpisode, call: Call, seconds: float, flags: Sequence[Flag], approved: bool) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self.flush)
        self._waiting.append((time.time(), episode, call, seconds, flags, approved))

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self._write(_entry(*noted) for noted in waiting)

    def begin(self, episode: LiveEpisode, tool: str, arguments: JsonObject) -> None:
        """Just before a call that may change something, and at once."""
        self.flush()
        call = Call(name=tool, arguments=arguments, result="")
        self._write([_entry(time.time(), episode, call, 0, (), approved=False) | {"status": UNKNOWN}])

    def _write(self, entries: Iterable[JsonObject]) -> None:
        if not self.failure:
            try:
                self._sink(list(entries))
            except Exception as error:  # noqa: BLE001 (a callback has no caller to tell, so `check` does)
                self.failure = f"The audit log cannot be written ({error}). Mend that, and start again."
                log.error(self.failure)

    def check(self) -> None:
        if self.failure:
            raise RunError(self.failure)


def _entry(
    at: float, episode: LiveEpisode, call: Call, seconds: float, flags: Sequence[Flag], approved: bool
) -> JsonObject:
    arguments, reason = scrubbed(call.arguments, call.result if call.fault else "")
    entry: JsonObject = {
        "time": datetime.fromtimestamp(at, UTC),
        "episode": episode.episode,
        **episode.about,
        "tool": redact(call.name)[:200] if call.fault else call.name,
        "arguments": arguments,
        "status": call.fault or "ok",
        "seconds": int(seconds * 1e6) / 1e6,
        "result_chars": len(call.result),
    }
    if reason:
        entry["reason"] = reason[:REASON_CHARS]
    if approved:
        entry["approved"] = True
    if flags:
        entry["flags"] = [flag.model_dump() | {"detail": redact(flag.detail)} for flag in flags]
    return entry
