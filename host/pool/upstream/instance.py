"""One instance of an outside server, and the account of what calls have done to its state."""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TypeVar

import anyio

from toolhall.host.pool.caller import NOBODY, OnBehalfOf
from toolhall.host.pool.upstream.client import Client
from toolhall.host.pool.upstream.connection import CannotStart, ConnectionLost, NotServed, Refused, Unreadable
from toolhall.host.pool.upstream.link import Link
from toolhall.host.pool.upstream.wire import addresses_to_visit, read_result
from toolhall.host.records.base import JsonObject, digest
from toolhall.host.records.errors import CannotFork, ServerError, ToolError
from toolhall.host.records.tools import Tool, ToolResult
from toolhall.host.records.world import Progress

T = TypeVar("T")


class LostBeforeCall(ServerError):
    """The episode's state in a server is lost, and the call that found this out was not carried out."""


class Instance:
    """An episode is told once that its state is lost. Later calls reach a new process."""

    def __init__(self, name: str, link: Link) -> None:
        self.name, self.link = name, link
        self._written: Client | None = None
        """The process that holds this episode's changes, if there are any."""
        self._writes_sent = 0
        """How many calls may have changed that process."""
        self.keeps_files = False
        """It has been seen to keep its state in files that a fork copies."""

    @property
    def untouched(self) -> bool:
        """Whether it is sure to be as the server starts."""
        return not self.link.started

    async def call(self, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        """A call that a connection turned away as it ended, such as a forgotten session's, is sent once more."""
        client = await self._client()
        try:
            try:
                return await self._send(client, tool, arguments, progress)
            except NotServed:
                if not client.connection.lost:
                    raise
            return await self._send(await self._client(), tool, arguments, progress)
        except NotServed as error:
            raise ServerError(f"The server {self.name} did not take the call: {error}") from None

    async def start(self) -> None:
        await self._client()

    async def read(self, work: Callable[[Client], Awaitable[T]]) -> T:
        """Do what changes no state, such as reading a resource. A loss of state is left for the next call to tell."""
        client = await self.link.client()
        try:
            return await work(client)
        except NotServed:
            if not client.connection.lost:
                raise
        return await work(await self.link.client())

    async def fork(self, link: Link) -> "Instance":
        if self._written:
            raise CannotFork(f"The state of {self.name} is external and cannot fork.")
        return Instance(self.name, link)

    async def _client(self) -> Client:
        if self._written and (reason := self._written.connection.lost):
            raise LostBeforeCall(*self._state_lost(f"The server {self.name} ended before this call", reason).args)
        try:
            return await self.link.client()
        except CannotStart as error:
            raise ServerError(f"The server {self.name} did not start: {error}") from None

    async def _send(self, client: Client, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        if not tool.read_only:
            self._writes_sent = self._writes_sent + 1 if self._written is client else 1
            self._written = client
        try:
            result = read_result(await client.call(tool.local_name, arguments, progress), tool)
        except NotServed:
            if not tool.read_only and self._written is client:
                self._writes_sent -= 1
                self._written = client if self._writes_sent else None
            raise
        except Refused as error:
            if addresses := addresses_to_visit(error):
                listed = "\n".join(addresses)
                raise ServerError(f"The server {self.name} needs its user to open this first:\n{listed}") from None
            result = ToolResult.of(f"The server refused the call: {error}", "tool")
        except Unreadable as error:
            result = ToolResult.of(f"The call was made, but its reply cannot be used: {error}.", "tool")
        except ConnectionLost as error:
            event = f"The server {self.name} ended during the call (outcome unknown; it was not sent again)"
            if self._written is client or not tool.read_only:
                raise self._state_lost(event, str(error)) from None
            raise ToolError(f"{event}: {error}") from None
        self.link.answered()
        return result

    def _state_lost(self, event: str, reason: str) -> ServerError:
        self._written = None
        return ServerError(f"{event}, and this episode's state in it is lost: {reason}")


class OnFiles(Instance):
    """All its state is in the episode's files, so a fork needs only a new process."""

    def __init__(self, name: str, link: Link) -> None:
        super().__init__(name, link)
        self.keeps_files = True

    async def fork(self, link: Link) -> Instance:
        return OnFiles(self.name, link)


@dataclass(frozen=True)
class _Write:
    tool: Tool
    arguments: JsonObject
    outcome: str
    """A digest of the result's text."""


class ReplayedInstance(Instance):
    """It takes calls one at a time, so that their order is known, and a fork repeats them at its first call."""

    def __init__(self, name: str, link: Link, *, exact: bool = True) -> None:
        """If it is not `exact`, calls may overlap, and a repeated one may give another result."""
        super().__init__(name, link)
        self._exact, self._turn = exact, anyio.Lock()
        self._writes: list[_Write] = []
        self._behind = False
        self._in_doubt = False

    @property
    def untouched(self) -> bool:
        return super().untouched and not self._behind

    async def start(self) -> None:
        async with self._turn:
            client = await self._client()
            if self._behind:
                await self._catch_up(client)

    async def call(self, tool: Tool, arguments: JsonObject, progress: Progress | None) -> ToolResult:
        if self._behind:
            await self.start()
        async with self._turn if self._exact else nullcontext():
            try:
                result = await super().call(tool, arguments, progress)
            except anyio.get_cancelled_exc_class():
                self._in_doubt = self._in_doubt or (self._exact and not tool.read_only)
                raise
            if not tool.read_only:
                self._writes.append(_Write(tool, arguments, digest(result.text)))
            return result

    async def read(self, work: Callable[[Client], Awaitable[T]]) -> T:
        async with self._turn:
            if self._behind:
                await self._catch_up(await self._client())
            return await super().read(work)

    async def fork(self, link: Link) -> Instance:
        async with self._turn:
            if self._in_doubt:
                raise CannotFork(f"A call to {self.name} was stopped midway, so its state cannot be rebuilt.")
            copy = ReplayedInstance(self.name, link, exact=self._exact)
            copy.keeps_files = self.keeps_files
            # On a copy of its files, a repeated call would have its effect twice.
            if not self.keeps_files:
                copy._writes, copy._behind = list(self._writes), bool(self._writes)
            return copy

    async def _catch_up(self, client: Client) -> None:
        try:
            for write in self._writes:
                with OnBehalfOf(NOBODY):
                    result = await self._send(client, write.tool, write.arguments, None)
                if self._exact and digest(result.text) != write.outcome:
                    raise self._state_lost(
                        f"The server {self.name} could not be replayed",
                        f'{write.tool.name} gave another result than before. Its entry should not say "replayed".',
                    )
        except BaseException as error:
            # A process that holds part of the state is of no use.
            self._written = None
            await self.link.stop()
            if isinstance(error, NotServed):
                raise ServerError(f"The server {self.name} did not take a replayed call: {error}") from None
            raise
        self._behind = False

    def _state_lost(self, event: str, reason: str) -> ServerError:
        self._writes, self._behind, self._in_doubt = [], False, False
        return super()._state_lost(event, reason)
