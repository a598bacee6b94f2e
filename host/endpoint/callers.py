"""The client of a request as the servers behind the host meet it, in each era."""

import time
from operator import attrgetter
from typing import Any, TypeAlias, TypeGuard, get_args

import anyio
import mcp_types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.shared.message import ServerMessageMetadata
from mcp_types.methods import parse_server_request
from mcp_types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel, ValidationError

from toolhall.host.endpoint.notifications import LOG
from toolhall.host.pool.caller import EVENT_BYTES, INVALID_PARAMS, NOT_FOUND, Caller, Refused
from toolhall.host.pool.cap import wire_bytes
from toolhall.host.records.base import JsonObject

Request: TypeAlias = ServerRequestContext[Any]

LEVELS: tuple[str, ...] = get_args(mcp_types.LoggingLevel)
QUESTIONS = {"sampling/createMessage": "sampling", "elicitation/create": "elicitation", "roots/list": "roots"}
"""What a server may ask a client, with the capability that the client must have declared."""
_ASKING = attrgetter(*QUESTIONS.values())
WHOLE_BYTES = 8_000_000
"""The room in a reply that is no event of a stream: a line on stdio, or a JSON body."""
JSON_SECONDS = 14
"""After 15 s the SDK turns a stateless reply into a stream, to keep it alive."""


def is_stateless(request: Request) -> bool:
    return request.protocol_version in MODERN_PROTOCOL_VERSIONS


def askable(declared: mcp_types.ClientCapabilities | None) -> TypeGuard[mcp_types.ClientCapabilities]:
    """Whether a client's capabilities let a server ask it something."""
    return declared is not None and any(_ASKING(declared))


async def notify(session: ServerSession, method: str, params: JsonObject, during: str | int | None = None) -> None:
    message: Any = mcp_types.Notification[JsonObject, str](method=method, params=params)
    await session.send_notification(message, during)


def log_line(params: JsonObject, least: str | None) -> JsonObject | None:
    """A server's log line as a client may get it, if that client wants its level."""
    if least not in LEVELS or params.get("level") not in LEVELS[LEVELS.index(least) :]:
        return None
    named = {"logger": params["logger"]} if isinstance(params.get("logger"), str) else {}
    return {"level": params["level"], "data": params.get("data"), **named}


class Connected(Caller):
    """A client with a request open. In the handshake era it can be asked on that request's own stream."""

    def __init__(self, request: Request, identity: object, log_level: str | None) -> None:
        self.identity, self.log_level = identity, log_level
        if askable(declared := request.session.client_capabilities):
            self.capabilities = declared.model_dump(by_alias=True, exclude_none=True, include={*QUESTIONS.values()})
        self.attach(request)

    def attach(self, request: Request) -> None:
        self.request = request
        self._json_until = time.monotonic() + JSON_SECONDS if is_stateless(request) else 0

    def room(self) -> int:
        return WHOLE_BYTES if self.request.request is None or time.monotonic() < self._json_until else EVENT_BYTES

    async def progress(self, done: float, total: float | None, note: str | None) -> None:
        self._json_until = 0
        await self.request.session.report_progress(done, total, note)

    async def log(self, params: JsonObject) -> None:
        if line := log_line(params, self.log_level):
            self._json_until = 0
            await notify(self.request.session, LOG, line, self.request.request_id)

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        question: Any = mcp_types.Request[JsonObject, str](method=method, params=self.checked(method, params))
        during = ServerMessageMetadata(related_request_id=self.request.request_id)
        try:
            return (await self.request.session.send_request(question, RootModel[JsonObject], metadata=during)).root
        except MCPError as error:
            raise Refused(error.error.message, error.error.code) from None
        except ValidationError:
            raise Refused("The client's answer breaks the protocol.") from None
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise Refused("The client has gone.") from None

    def checked(self, method: str, params: JsonObject) -> JsonObject:
        """The parameters of a question that this client can be asked. Raises Refused."""
        if QUESTIONS.get(method) not in self.capabilities:
            raise Refused(f"The client does not support {method[:100]}.", NOT_FOUND)
        # The server's progress token means nothing to the client.
        params = {key: value for key, value in params.items() if key != "_meta"}
        try:
            parse_server_request(method, LATEST_HANDSHAKE_VERSION, params)
        except ValidationError:
            raise Refused(f"The parameters of {method} break the protocol.", INVALID_PARAMS) from None
        if wire_bytes(params) > self.room():
            raise Refused(f"The request is over the client's limit of {self.room():,} bytes.", INVALID_PARAMS)
        return params
