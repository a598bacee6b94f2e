"""A study's `[tools]`, which a host reads also when it has no study."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from toolhall.host.records.base import Record


def as_texts(value: object) -> object:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(item) if type(item) is int else item for item in values]


Names = Annotated[tuple[str, ...], BeforeValidator(as_texts), AfterValidator(lambda names: tuple(dict.fromkeys(names)))]
"""One name or a list of them."""


class Tools(Record):
    view: Names = Field(
        ("all",), min_length=1, description="`all`, `task`, `task+N` or `search`. A list makes it an axis."
    )
    search: Literal["hybrid", "keyword"] = Field(
        "hybrid", description="How the `search` view finds tools: by meaning and keyword, or by keyword with no model."
    )
    registry: Names = Field((), description="Registries to add to the default one.")
    enable: Names = Field((), description="Servers to switch on that their registry has off.")
    compress: int | None = Field(None, ge=10, description="The most characters of each description.")
    only: Names = Field((), description="Keep only these servers or tools in the pool; `*` matches anything.")
