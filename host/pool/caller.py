"""The MCP client behind a request, to which an outside server's questions and log lines go."""

from collections.abc import Mapping
from contextvars import ContextVar

from toolhall.host.records.base import JsonObject

NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32601, -32602, -32603
EVENT_BYTES = 600_000
"""For all of a result that is not text. MCP clients refuse an event of more than 1 MiB."""


class Refused(Exception):
    """The other side answered with a protocol error."""

    def __init__(self, reason: str, code: int = INTERNAL_ERROR, data: object = None) -> None:
        super().__init__(reason)
        self.code, self.data = code, data


class Caller:
    """This one is nobody, as in a study: it hears nothing and cannot be asked."""

    identity: object = None
    """Equal for the requests that are known to come from one client."""
    capabilities: Mapping[str, object] = {}
    log_level: str | None = None
    resumption: Mapping[str, object] = {}
    """What a stateless client sent in answer to an earlier round of the same request."""

    def room(self) -> int:
        """How many bytes of images, files and structured data a reply can carry to it now."""
        return EVENT_BYTES

    async def log(self, params: JsonObject) -> None:
        """Pass on a log line."""

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        """Put a server's request to the client while the call waits. Raises Refused."""
        raise Refused("No client is there to answer.", NOT_FOUND)

    def hand_over(self, reply: JsonObject | Refused) -> bool:
        """Whether the client takes a stateless server's demand for input as it is, to come back by itself."""
        return False


NOBODY = Caller()
_current: ContextVar[Caller] = ContextVar("caller", default=NOBODY)


def current_caller() -> Caller:
    return _current.get()


class OnBehalfOf:
    """The calls made inside are this client's. The layers between the endpoint and a connection need not know."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def __enter__(self) -> None:
        self._outer = _current.set(self._caller)

    def __exit__(self, *failure: object) -> None:
        _current.reset(self._outer)
