"""An episode's tools, as plain functions of what is on the wire."""

import re

import orjson

from toolhall.host.endpoint.list_changes import catch_up
from toolhall.host.endpoint.upstreams import relinked
from toolhall.host.episode import Episode
from toolhall.host.pool.bundled import Server
from toolhall.host.pool.host_tools import host_tools
from toolhall.host.records.base import JsonObject
from toolhall.host.records.tools import RELAY, Tool, ToolResult, relayed
from toolhall.host.records.world import Progress

_MAYBE_JSON = re.compile(r'\s*+(?:[{["]|(?:-?\d[\d.eE+-]*+|true|false|null)\s*+\Z)')
_LONG_NUMBER = re.compile(r"(?<![.\d])\d{16}")
"""Past what a client's floating point holds exactly."""


async def list_tools(episode: Episode, params: JsonObject) -> JsonObject:
    await catch_up(episode)
    # One page, since most clients do not follow cursors.
    return {"tools": [definition(tool, _bundled(episode, tool)) for tool in episode.view]}


async def call_tool(episode: Episode, params: JsonObject, progress: Progress | None = None) -> JsonObject:
    await catch_up(episode, meant := _meant(episode, params))
    view = episode.view
    tool, listed = view.whole.get(meant), view.get(params["name"])
    result = await episode.call(params["name"], params.get("arguments"), progress=progress)
    # Clients throw away a success that lacks its promised structure, and the note on the cut with it.
    incomplete = listed is not None and "outputSchema" in listed.extras and result.lost_structure
    server = _bundled(episode, tool or listed) if listed else None
    content = list(result.content)
    if tool and not server:
        content = [relinked(episode.pool, tool.server, block) for block in content]
    reply: JsonObject = {"content": content, "isError": result.is_error or incomplete}
    if result.meta:
        reply["_meta"] = result.meta
    if result.structured is not None:
        reply["structuredContent"] = result.structured
    elif server and not result.is_error and (data := _structure(result)):
        reply["structuredContent"] = data
    return reply


def target(episode: Episode, params: JsonObject) -> Tool | None:
    """The tool of the pool that a call reaches, also through the `search` view."""
    return episode.view.whole.get(_meant(episode, params))


def _meant(episode: Episode, params: JsonObject) -> str:
    name: str = params["name"]
    inner = relayed(name, params.get("arguments") or {}) if episode.view.behind is not None else None
    return inner[0] if inner else name


def _bundled(episode: Episode, tool: Tool) -> Server | None:
    server = (host_tools() if tool.name in episode.view.hosts else episode.pool).servers.get(tool.server)
    return server if isinstance(server, Server) else None


def _structure(result: ToolResult) -> JsonObject | None:
    """Text that is JSON as an object, since some clients parse it themselves and fail on anything else.

    Text that parsing would change, such as 1.10 or a very large integer, stays text inside it.
    """
    text = result.content[0].get("text", "") if result.content else ""
    if not _MAYBE_JSON.match(text):
        return None
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    if len(result.content) > 1 or _LONG_NUMBER.search(text) or orjson.dumps(value) != text.encode():
        return {"result": result.text}
    return value if isinstance(value, dict) and value else {"result": value}


def definition(tool: Tool, server: Server | None = None) -> JsonObject:
    """An outside server's tool is listed as it came. One of a bundled `server` gets what clients need besides."""
    listed = tool.extras | {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
    if not server:
        return listed
    properties = {name: _in_words(schema) for name, schema in tool.input_schema["properties"].items()}
    relays = tool.name == RELAY
    read_only = tool.read_only and not relays
    hints = {
        "readOnlyHint": read_only,
        "destructiveHint": not read_only,
        "idempotentHint": read_only,
        # Options say what a server reaches: a sandbox, a search engine, a database.
        "openWorldHint": relays or not server.is_ours or bool(server.options),
    }
    return {"annotations": hints} | listed | {"inputSchema": tool.input_schema | {"properties": properties}}


def _in_words(schema: JsonObject) -> JsonObject:
    """Some clients strip `examples` and `default` from a schema, so its description says them too."""
    said = [schema["description"]] if "description" in schema else []
    if examples := schema.get("examples"):
        said.append(f"For example: {', '.join(orjson.dumps(one).decode() for one in examples)}.")
    if "default" in schema:
        said.append(
            "Optional." if schema["default"] is None else f"By default {orjson.dumps(schema['default']).decode()}."
        )
    return schema | {"description": " ".join(said)} if said else schema
