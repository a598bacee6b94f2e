"""The command line's changes to a study: `--set key.key=value`."""

from collections.abc import Sequence
from typing import Any

from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import InputError
from toolhall.host.util.syntax import SyntaxFault, bounded, parse_toml


def changed(data: JsonObject, changes: Sequence[str]) -> JsonObject:
    for change in changes:
        _apply(change, data)
    return bounded(data, "--set")


def _apply(change: str, data: JsonObject) -> None:
    path, equals, text = change.partition("=")
    if not equals or not path.strip():
        raise InputError(f"--set {change}", "is not of the form key=value", "For example: --set parallel.k=8")
    try:
        value = parse_toml(f"value = {text}", "--set")["value"]
    except SyntaxFault:
        # A shell has usually eaten the quotes.
        text = text.strip()
        value = [item.strip() for item in text[1:-1].split(",")] if text[:1] + text[-1:] == "[]" else text
    *parents, last = path.strip().split(".")
    table: Any = data
    for key in parents:
        if isinstance(table, list) and key in map(str, range(1, len(table) + 1)):
            table = table[int(key) - 1]
        elif isinstance(table, dict):
            table = table.setdefault(key, {})
        else:
            table = None
    if not isinstance(table, dict):
        remedy = "Name an entry of a list by its number, from 1: --set models.1.temperature=0"
        raise InputError(f"--set {change}", f"{'.'.join(parents)} is not a table of the study", remedy)
    table[last] = value
