"""What the pool needs of a server, bundled or upstream."""

from collections.abc import Sequence
from typing import Protocol

from toolhall.host.records.base import JsonObject
from toolhall.host.records.tools import Forking, Tool, ToolResult
from toolhall.host.records.world import Progress, World

EDITION = 2
"""Of all the bundled tools. Attempts outlast an edition, unlike a server's revision, and a report notes a mix."""
REVISION = "revision {}"
"""The identity of a server that ships with toolhall."""


class Backend(Protocol):
    @property
    def tools(self) -> Sequence[Tool]:
        """Its tools under their own names. The pool fills in `name` and `server`."""

    @property
    def problems(self) -> Sequence[str]:
        """What it offered that cannot be used."""

    @property
    def forks(self) -> Forking: ...

    @property
    def identity(self) -> str:
        """A digest of its code or its registry entry, for the pool's fingerprint."""

    async def call(self, world: World, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        """Run a tool on checked arguments, keeping whatever is the episode's own in `world.state`.

        It is cancelled at the deadline, and must then stop the work. Raises ToolError, or
        ServerError if this episode's state is lost.
        """
