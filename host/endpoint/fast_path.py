"""Recognising a `tools/call` or `tools/list` that the SDK would find nothing wrong with, at a fraction of its cost.

Nothing here refuses a request. What is not recognised goes to the SDK, which words every refusal.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import orjson
from mcp.server.connection import Connection
from mcp.server.streamable_http import check_accept_headers
from mcp.server.transport_security import DEFAULT_MAX_REQUEST_BODY_SIZE
from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, LOG_LEVEL_META_KEY, PROTOCOL_VERSION_META_KEY
from mcp_types.methods import validate_client_request
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import from_json
from starlette.requests import Request
from starlette.types import Scope

from toolhall.host.endpoint.response_stream import encode
from toolhall.host.records.base import JsonObject

ENVELOPE_BYTES = 4096
"""The largest description of a client that is remembered."""

_JSON = (b"application/json", b"application/json; charset=utf-8")
_FIELDS = {"jsonrpc", "id", "method", "params"}
_PARAMS = {"tools/call": {"name", "arguments", "_meta"}, "tools/list": {"_meta"}}
_ENVELOPE = (PROTOCOL_VERSION_META_KEY, CLIENT_INFO_META_KEY, CLIENT_CAPABILITIES_META_KEY, LOG_LEVEL_META_KEY)


class FastRequest(NamedTuple):
    id: str | int
    method: str
    params: JsonObject
    progress_token: str | int | None


def ordinary_headers(scope: Scope) -> dict[bytes, bytes] | None:
    """Those of a POST of JSON whose length is stated and allowed, with no header given twice."""
    headers = dict(scope["headers"])
    if scope["method"] != "POST" or len(headers) != len(scope["headers"]) or headers.get(b"content-type") not in _JSON:
        return None
    length = headers.get(b"content-length", b"")
    if not (length.isdigit() and len(length) < 10 and int(length) <= DEFAULT_MAX_REQUEST_BODY_SIZE):
        return None
    return headers if _accepts_both(headers.get(b"accept", b"")) else None


@lru_cache(32)
def _accepts_both(accept: bytes) -> bool:
    return all(check_accept_headers(Request({"type": "http", "headers": [(b"accept", accept)]})))


def ordinary_request(body: bytes) -> FastRequest | None:
    try:
        message = from_json(body, cache_strings="keys")
    except ValueError:
        return None
    if type(message) is not dict or not message.keys() <= _FIELDS or message.get("jsonrpc") != "2.0":
        return None
    number, method, params = message.get("id"), message.get("method"), message.get("params", {})
    if type(number) not in (int, str) or method not in ("tools/call", "tools/list") or type(params) is not dict:
        return None
    if not params.keys() <= _PARAMS[method] or type(meta := params.get("_meta", {})) is not dict:
        return None
    if method == "tools/call" and (
        type(params.get("name")) is not str or type(params.get("arguments", {})) is not dict
    ):
        return None
    if type(meta.get("progressToken", 0)) not in (int, str):
        return None
    return FastRequest(message["id"], method, params, meta.get("progressToken"))


def stateless_client(request: FastRequest, headers: dict[bytes, bytes]) -> Connection | None:
    """The client that the request describes, if it is a stateless one and the headers repeat the body."""
    if headers.get(b"mcp-method") != request.method.encode():
        return None
    # A name that starts so may be an encoded one.
    name = request.params.get("name")
    if name is not None and (not name.isascii() or name.startswith("=?") or headers.get(b"mcp-name") != name.encode()):
        return None
    meta = request.params.get("_meta", {})
    envelope = encode({key: meta[key] for key in _ENVELOPE if key in meta})
    return _described(headers.get(b"mcp-protocol-version"), envelope) if len(envelope) <= ENVELOPE_BYTES else None


@lru_cache(256)
def _described(header: bytes | None, envelope: bytes) -> Connection | None:
    try:
        meta: dict[str, Any] = orjson.loads(envelope)
        version = meta.get(PROTOCOL_VERSION_META_KEY)
        if version not in MODERN_PROTOCOL_VERSIONS or header != version.encode():
            return None
        validate_client_request("tools/list", version, {"_meta": meta})
    except ValueError:
        return None
    return Connection.from_envelope(version, meta.get(CLIENT_INFO_META_KEY), meta[CLIENT_CAPABILITIES_META_KEY])
