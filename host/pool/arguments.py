"""Checking a call's arguments against the schema that its server gave."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any, NoReturn

import jsonschema_rs

from toolhall.host.records.base import JsonObject

TABLES = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
"""The keywords that hold schemas by name."""
_NESTED = frozenset(
    ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties", "propertyNames")
).union(("unevaluatedProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"))
_JAVASCRIPT_LITERAL = re.compile(r"/\^.*/[dgimsuvy]*|/.*\$/[dgimsuvy]*")


class ArgumentCheck:
    def __init__(self, schema: JsonObject, *, is_sound: bool = False) -> None:
        """Raises ValueError for a schema that cannot describe arguments. A sound one is read at its first use."""
        self._schema = schema
        if not is_sound:
            _ = self._validator

    @cached_property
    def _validator(self) -> "jsonschema_rs.Validator":
        if self._schema.get("type", "object") not in ("object", ["object"]):
            raise ValueError("its input schema does not describe an object")
        checked = rewritten(self._schema, _without_foreign_patterns)
        try:
            return jsonschema_rs.validator_for(checked, retriever=_refuse, validate_formats=False)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"its input schema is invalid: {str(error).splitlines()[0][:200]}") from None

    def problem(self, arguments: JsonObject) -> str | None:
        try:
            if self._validator.is_valid(arguments):
                return None
            errors = list(islice(self._validator.iter_errors(arguments), 5))
        except ValueError as error:
            return str(error)
        return "; ".join(
            f"{'.'.join(map(str, error.instance_path))}: {error.message[:300]}".removeprefix(": ") for error in errors
        )


def rewritten(schema: JsonObject, change: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """The schema with `change` applied to it, and then to each schema within. Defaults and examples are no schemas."""

    def inner(value: Any) -> Any:
        if isinstance(value, list):
            return [inner(one) for one in value]
        return rewritten(value, change) if isinstance(value, dict) else value

    made = dict(change(schema))
    for key, value in made.items():
        if key in _NESTED:
            made[key] = inner(value)
        elif key in TABLES and isinstance(value, dict):
            made[key] = {name: inner(one) for name, one in value.items()}
    return made


def _without_foreign_patterns(node: JsonObject) -> JsonObject:
    """A pattern in a dialect that the validator does not read is left for the server itself to check."""
    foreign = set()
    if "pattern" in node and not _is_readable(node["pattern"]):
        foreign.add("pattern")
    if isinstance(keyed := node.get("patternProperties"), dict) and not all(map(_is_readable, keyed)):
        foreign.update(("patternProperties", "additionalProperties", "unevaluatedProperties"))
    return {key: value for key, value in node.items() if key not in foreign} if foreign else node


def _is_readable(pattern: object) -> bool:
    try:
        jsonschema_rs.validator_for({"pattern": pattern})
    except ValueError:
        return False
    return not _JAVASCRIPT_LITERAL.fullmatch(str(pattern))


def _refuse(uri: str) -> NoReturn:
    # A server's schema must not make the host fetch an address or read a file.
    raise ValueError("a reference outside the schema is not followed")
