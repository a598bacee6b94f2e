"""From a task file's bytes to its rows. What it holds decides how it is read, more than what it is called."""

import gzip
import io
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePath

from toolhall.host.records.errors import InputError
from toolhall.host.util.inputs import read_bytes, text_of
from toolhall.tasks.file import documents, parquet, tables
from toolhall.tasks.file.rows import Row, Sheet

FILE_BYTES = 128 * 2**20
MOST_TASKS = 100_000


def read(path: Path, file: str, columns: tuple[str, ...] | None, wanted: Collection[str]) -> Sheet:
    """`file` is its name in messages. `columns` stand for a header, and `wanted` names help to find one."""
    data = _unpacked(read_bytes(path, FILE_BYTES), file)
    suffix = PurePath(file.lower().removesuffix(".gz")).suffix
    if data.startswith(b"PAR1\x15") or suffix == ".parquet":
        return Sheet(file, _bounded(_named(parquet.read(data, file), columns)))
    if suffix in (".xlsx", ".xlsm"):
        from toolhall.tasks.file import workbooks

        lines, encoding = workbooks.lines(data, file), "utf-8"
    else:
        text, encoding = text_of(data, file)
        if "json" in suffix or (suffix not in (".csv", ".tsv") and text.lstrip().startswith(("{", "["))):
            return Sheet(file, _bounded(_named(documents.read(text, file), columns)), encoding=encoding)
        lines = io.StringIO(text).readlines()
    if not any(line.strip() for line in lines):
        return Sheet(file, [])
    header, rows = tables.read(lines, file, columns, wanted)
    return Sheet(file, _bounded(rows), header, encoding)


def _unpacked(data: bytes, file: str) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(file, f"cannot be unpacked ({error})", "Download or pack it again.") from None
    if len(data) > FILE_BYTES:
        raise InputError(file, f"unpacks to more than the limit of {FILE_BYTES // 2**20} MB", "Split it.")
    return data


def _named(rows: Iterable[Row], columns: tuple[str, ...] | None) -> Iterator[Row]:
    for row in rows:
        if columns is not None:
            raise InputError(row.place, "the file names its own columns", "Leave the option `columns` out.")
        yield row


def _bounded(rows: Iterable[Row]) -> list[Row]:
    kept: list[Row] = []
    for row in rows:
        if len(kept) == MOST_TASKS:
            raise InputError(row.place, f"the file has more than the limit of {MOST_TASKS:,} tasks", "Split it.")
        kept.append(row)
    return kept
