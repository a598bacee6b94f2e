"""A typed function's parameters, as a JSON Schema and as a model that parses arguments."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from types import GenericAlias
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ToolError

_PREFIX = "given_"
"""It lets an argument be called `schema` or `json`, which a model's own attributes would hide."""


class Signature:
    def __init__(
        self, parameters: Sequence[inspect.Parameter], hints: Mapping[str, Any], unknown: Literal["forbid", "ignore"]
    ) -> None:
        self.unknown = unknown
        self.fields: dict[str, Any] = {
            given.name: (hints[given.name], ... if given.default is given.empty else given.default)
            for given in parameters
        }
        """Each parameter's type and default, which is `...` if it is required."""

    @cached_property
    def _model(self) -> type[BaseModel]:
        config = ConfigDict(extra=self.unknown, alias_generator=lambda name: name.removeprefix(_PREFIX))
        return create_model("Arguments", __config__=config, **{_PREFIX + key: it for key, it in self.fields.items()})

    def parse(self, arguments: JsonObject) -> JsonObject:
        try:
            parsed = self._model.__pydantic_validator__.validate_python(arguments)
        except ValidationError as failure:
            faults = (f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in failure.errors()[:5])
            raise ToolError(f"Invalid arguments. {'; '.join(faults)}") from None
        return {name.removeprefix(_PREFIX): value for name, value in parsed.__dict__.items()}

    def schema(self) -> JsonObject:
        return self._model.model_json_schema(schema_generator=_PlainSchema)

    @property
    def is_plain(self) -> bool:
        """Whether its types can be described apart from its names and defaults, which a `Field` may also set."""
        return all(
            (default is ... or type(default) in (str, int, float, bool, type(None)))
            and all(
                note.is_required() and not note.validation_alias
                for note in getattr(hint, "__metadata__", ())
                if isinstance(note, FieldInfo)
            )
            for hint, default in self.fields.values()
        )


def schemas(signatures: Sequence[Signature]) -> list[JsonObject]:
    """Each one's `schema()`, but with every type described once, and with no model built until a tool is called.

    Building a model for each tool would be most of the time that a pool takes to open.
    """
    plain = [signature for signature in signatures if signature.is_plain]
    # By identity: `int | str` equals `str | int`, and their schemas differ.
    hints = {id(hint): hint for signature in plain for hint, _ in signature.fields.values()}
    together: Any = GenericAlias(tuple, tuple(hints.values()))
    whole = TypeAdapter[Any](together).json_schema(schema_generator=_PlainSchema)
    described = dict(zip(hints, whole.get("prefixItems", ()), strict=True))
    return [
        _assembled(signature, described, whole.get("$defs", {})) if signature in plain else signature.schema()
        for signature in signatures
    ]


def _assembled(signature: Signature, described: Mapping[int, JsonObject], definitions: JsonObject) -> JsonObject:
    properties = {
        name: dict(sorted((described[id(hint)] | ({} if default is ... else {"default": default})).items()))
        for name, (hint, default) in signature.fields.items()
    }
    used: JsonObject = {}
    waiting = list(_references(properties)) if definitions else []
    while waiting:
        if (name := waiting.pop()) in definitions and name not in used:
            used[name] = definitions[name]
            waiting += _references(used[name])
    required = [name for name, (_, default) in signature.fields.items() if default is ...]
    return {
        **({"$defs": dict(sorted(used.items()))} if used else {}),
        **({"additionalProperties": False} if signature.unknown == "forbid" else {}),
        "properties": properties,
        **({"required": required} if required else {}),
        "type": "object",
    }


def _references(node: object) -> Iterator[str]:
    if isinstance(node, str) and node.startswith("#/$defs/"):
        yield node.removeprefix("#/$defs/")
    elif isinstance(node, dict | list):
        for part in node.values() if isinstance(node, dict) else node:
            yield from _references(part)


class _PlainSchema(GenerateJsonSchema):
    """Leaves out titles, which repeat the names and are paid for in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        return generated
