"""llama.cpp's server takes a request with tools where the chat template has no place for them, and drops them."""

import re
from collections.abc import Awaitable, Callable

from toolhall.host.models import wire

_FINGERPRINT = re.compile(r"b\d+-\w+")
REMEDY = "Start llama-server with --jinja, and a --chat-template-file that lists tools."


class LlamaServer:
    """For one model."""

    def __init__(self) -> None:
        self._drops: bool | None = None

    @staticmethod
    def signs_as(fingerprint: object) -> bool:
        return bool(_FINGERPRINT.fullmatch(wire.text(fingerprint)))

    async def drops_tools(self, body: bytes, read: int, count: Callable[[bytes], Awaitable[int]]) -> bool:
        """It `read` so many tokens of this request. `count` posts another, once, for its prompt's tokens."""
        if self._drops is False or not (sent := wire.loads(body)).get("tools") or sent.get("tool_choice") == "none":
            return False
        if self._drops is None:
            bare = {key: value for key, value in sent.items() if key not in ("tools", "tool_choice")}
            self._drops = await count(wire.dumps(bare | {"max_tokens": 1})) == read
        return self._drops
