"""JSON, YAML, TOML and XML files."""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import Field

from toolhall.host.pool.bundled import Server
from toolhall.host.pool.workers_limits import cpu_limit
from toolhall.host.records.base import JsonObject
from toolhall.host.records.errors import ToolError
from toolhall.host.workspace import Workspace
from toolhall.host.workspace import files as disk
from toolhall.servers._lib.csv_files import write_csv
from toolhall.servers._lib.tool_arguments import File, Line, pick
from toolhall.servers._lib.tool_errors import checking, parsing

server = Server("Querying, validating, converting and comparing JSON, JSON Lines, YAML, TOML and XML files.")

Data = Annotated[File, Field(examples=["config.json"])]
ENDINGS = {"json": "json", "jsonl": "jsonl", "yaml": "yaml", "yml": "yaml", "toml": "toml", "xml": "xml"}
ENDINGS |= {"ndjson": "jsonl", "geojson": "json", "ipynb": "json", "har": "json", "rss": "xml", "gpx": "xml"}
VALUES = 2_000_000


@server.tool(read_only=True, heavy=True)
def structure(workspace: Workspace, path: Data) -> str:
    """Outline a JSON, YAML, TOML or XML file: each path in it, with the types found there. Call it before a query."""
    types: dict[str, set[str]] = defaultdict(set)
    names = {dict: "object", list: "array", str: "text", bool: "boolean", type(None): "null"}
    for place, value in _walk(_load(workspace, path), ""):
        types[place.removeprefix(".") or "@"].add(names.get(type(value), "number"))
    return disk.printable("\n".join(f"{place}: {' or '.join(sorted(found))}" for place, found in types.items()))


@server.tool(read_only=True, heavy=True)
def query(
    workspace: Workspace, path: Data, expression: Annotated[Line, Field(examples=["users[?age > `30`].name"])]
) -> str:
    """Pick values out of a JSON, YAML, TOML or XML file with a JMESPath expression."""
    from toolhall.servers._lib import jmes

    value = _load(workspace, path)
    keys = {key for _, part in _walk(value, None) if isinstance(part, dict) for key in part}
    with (
        parsing("The query failed", 'Write JMESPath, such as items[?price > `5`].name or book."@first-name".'),
        cpu_limit(10, "Simplify it."),
    ):
        return _json(jmes.search(expression, value, keys))


@server.tool(read_only=True, heavy=True)
def validate(workspace: Workspace, path: Data, schema: Data) -> str:
    """Check a JSON, YAML or TOML file against a JSON Schema file, and list what does not fit."""
    import jsonschema_rs

    def refuse(uri: str) -> Any:
        raise ValueError("a reference outside the schema is not followed")

    value, rules = _load(workspace, path), _load(workspace, schema)
    with parsing("The schema cannot be used", "Give a JSON Schema that is whole in one file."):
        validator = jsonschema_rs.validator_for(rules, retriever=refuse, validate_formats=True)
        errors = islice(validator.iter_errors(value), 100)
        return (
            "\n".join(f"/{'/'.join(map(str, error.instance_path))}: {error.message[:300]}" for error in errors)
            or "Valid."
        )


@server.tool(heavy=True)
def convert(workspace: Workspace, path: Data, to: Data) -> str:
    """Convert between JSON, JSON Lines, YAML, TOML and XML, or from a list of records to CSV, by the files' endings."""
    if not to.lower().endswith((".csv", ".tsv")):
        return _save(workspace, to, _load(workspace, path, into=to))
    value = _load(workspace, path)
    if not (isinstance(value, list) and all(isinstance(record, dict) for record in value)):
        raise ToolError("Only a list of objects can become CSV. Query the list out of the file first.")
    names = list(dict.fromkeys(name for record in value for name in record))
    rows = [
        [_json(cell) if isinstance(cell, dict | list | bool) else cell for cell in map(row.get, names)] for row in value
    ]
    with checking("Check the file's text."):
        return write_csv(workspace, to, [names, *rows])


@server.tool(read_only=True, heavy=True)
@checking("Flatten the files.")
def diff(workspace: Workspace, path: Data, other: Data) -> str:
    """Compare two JSON, YAML, TOML or XML files by content, as the JSON Patch that turns one into the `other`."""
    import jsonpatch

    return _json(list(jsonpatch.make_patch(_load(workspace, path), _load(workspace, other))))


@server.tool(heavy=True)
def patch(
    workspace: Workspace,
    path: Data,
    operations: Annotated[
        list[JsonObject], Field(max_length=1000, examples=[[{"op": "replace", "path": "/port", "value": 80}]])
    ],
) -> str:
    """Add, replace, move or remove values in a JSON, YAML or TOML file, with JSON Patch. Comments are lost."""
    import jsonpatch

    value = _load(workspace, path, into=path, exactly=True)
    with (
        parsing("The patch does not apply", "Give each operation an op and a path such as /users/0/name."),
        cpu_limit(10, "Change less."),
    ):
        value = jsonpatch.apply_patch(value, operations, in_place=True)
    return _save(workspace, path, value)


@server.tool(heavy=True)
@checking("Flatten the files.")
def merge(workspace: Workspace, path: Data, other: Data, to: Data) -> str:
    """Lay one configuration file over another, key by key. The `other` wins, and its nulls remove keys (RFC 7386)."""

    def merged(base: Any, over: Any) -> Any:
        if not isinstance(over, dict):
            return over
        base = base if isinstance(base, dict) else {}
        both = base | {key: merged(base.get(key), value) for key, value in over.items()}
        return {key: value for key, value in both.items() if over.get(key, True) is not None}

    return _save(workspace, to, merged(_load(workspace, path, into=to), _load(workspace, other, into=to)))


@server.tool(read_only=True, heavy=True)
def xpath(
    workspace: Workspace, path: File, expression: Annotated[Line, Field(examples=["//book[@year>2000]/title/text()"])]
) -> object:
    """Query an XML file with XPath 1.0. The root's prefixes can be used, and its default namespace is `d:`."""
    from lxml import etree

    data = disk.read_bytes(workspace, path)
    with parsing(f"{path!r} cannot be queried so", "Check the XML and the XPath."):
        root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
        if (declared := root.getroottree().docinfo.internalDTD) is not None and declared.entities():
            raise ToolError(f"{path!r} declares XML entities, which are not read. Remove its DOCTYPE.")
        spaces = {prefix or "d": space for prefix, space in root.nsmap.items()}
        found = root.xpath(expression, namespaces=spaces, smart_strings=False)
    if not found and None in root.nsmap and not re.search(r"\w:\w|name\(|\*", expression):
        raise ToolError(f"The elements of {path!r} are in a default namespace. Put d: before each, as in //d:book.")
    if not isinstance(found, list):
        return found
    return [
        etree.tostring(item, encoding="unicode", with_tail=False) if etree.iselement(item) else item for item in found
    ]


def _format(path: str) -> str:
    if path.lower().endswith((".csv", ".tsv")):
        raise ToolError(f"{path!r} is a table. Use the tables tools, whose render gives its rows as JSON.")
    return pick(ENDINGS, PurePosixPath(path).suffix[1:], "data file ending")


def _load(workspace: Workspace, path: str, *, into: str = "", exactly: bool = False) -> Any:
    """The file as JSON values, or as its own if they go `into` a file of the same format.

    If it is wanted `exactly`, one that would not be written back the same is refused.
    """
    import xmltodict

    from toolhall.servers._lib import yaml_files

    text, kind, documents = disk.read_text(workspace, path), _format(path), []
    with parsing(f"{path!r} is not valid {kind.upper()}", "Correct the file, or read it as text."):
        if kind == "yaml":
            documents = yaml_files.load(text)
            value = documents[0] if len(documents) == 1 else documents
        elif kind == "jsonl":
            value = [json.loads(line) for line in text.split("\n") if line.strip()]
        else:
            readers: JsonObject = {"json": json.loads, "toml": tomllib.loads, "xml": xmltodict.parse}
            value = readers[kind](text)
        # A few lines of YAML aliases can stand for billions of values.
        if next(islice(_walk(value, None), VALUES, None), None):
            raise ToolError(f"{path!r} holds more than {VALUES:,} values. Use a smaller file.")
        plain = json.loads(json.dumps(value, default=lambda other: getattr(other, "isoformat", other.__str__)()))
    if exactly and (plain != value or len(documents) > 1 or kind == "xml"):
        problem = "holds what JSON cannot, such as dates, several documents or the order of XML elements"
        raise ToolError(f"{path!r} {problem}. Edit it as text.")
    if not into or _format(into) != kind:
        return plain
    if len(documents) > 1:
        raise ToolError(f"{path!r} holds several documents, which would become one list. Edit it as text.")
    with parsing(f"{path!r} cannot be written back as it is", "Edit it as text."):
        return yaml_files.load_spelt(text)[0] if documents else value


def _walk(value: Any, top: str | None) -> Iterator[tuple[Any, Any]]:
    """Every value, with its path unless `top` is None."""
    stack = [(top, value)]
    while stack:
        yield (entry := stack.pop())
        place, value = entry
        if isinstance(value, dict):
            stack += [(None if place is None else f"{place}.{key}", part) for key, part in reversed(value.items())]
        elif isinstance(value, list | tuple):
            stack += [(None if place is None else f"{place}[]", part) for part in reversed(value)]


def _json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent).encode(errors="backslashreplace").decode()


def _save(workspace: Workspace, path: str, value: Any) -> str:
    import tomli_w
    import xmltodict

    from toolhall.servers._lib import yaml_files

    kind = _format(path)
    remedy = "TOML needs an object with no nulls, and XML an object with one key."
    with parsing(f"The data cannot be written as {kind.upper()}", remedy):
        if kind == "yaml":
            text = yaml_files.dump(value)
        elif kind == "jsonl":
            text = "".join(f"{_json(item)}\n" for item in (value if isinstance(value, list) else [value]))
        elif kind == "json":
            text = f"{_json(value, 2)}\n"
        else:
            text = tomli_w.dumps(value) if kind == "toml" else xmltodict.unparse(value, pretty=True)
        disk.write_bytes(workspace, path, text.encode())
    return f"Saved {path}."
