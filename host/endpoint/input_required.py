"""Requests of stateless clients, which cannot be asked anything: they get a demand for input, and come back.

A stateless server's demand is handed over as it is. An older server asks in mid-call, so that call is kept
waiting here until the client returns with the answer.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Self

import anyio
from mcp_types import LOG_LEVEL_META_KEY, MISSING_REQUIRED_CLIENT_CAPABILITY

from toolhall.host.endpoint.callers import Connected, Request, askable
from toolhall.host.episode import Episode
from toolhall.host.pool.caller import INVALID_PARAMS, Refused
from toolhall.host.pool.cap import wire_bytes
from toolhall.host.pool.upstream.connection import Unreadable
from toolhall.host.records.base import JsonObject
from toolhall.host.records.world import State, World

MOST_WAITING = 256
KEPT_SECONDS = 60
"""How long the result of a call that ended without its client is kept for that client's return."""
_OURS = "toolhall-waiting-"
_RESUMING = ("inputResponses", "requestState")


class PendingInputs(State):
    """An episode's calls that wait for their clients."""

    def __init__(self) -> None:
        self.strangers = False
        """Whether clients that cannot be told apart share the episode."""
        self.identity = object()
        self.waiting: dict[str, _Asked] = {}

    async def fork(self, world: World) -> Self:
        return type(self)()

    async def close(self) -> None:
        for caller in list(self.waiting.values()):
            await caller.stop()


async def serve_round(
    episode: Episode, request: Request, work: Callable[[Connected], Awaitable[JsonObject]], *, direct: bool
) -> JsonObject:
    """Start or resume the work. `direct` says that it is one request to one server, and so can be made again."""
    rounds, params = episode.state(PendingInputs), request.params or {}
    if not (ticket := params.get("requestState") or "").startswith(_OURS):
        if askable(request.session.client_capabilities):
            return await _Asked(request, rounds, direct).start(work)
        return await _Returning(request, rounds, direct).finish(work)
    if ticket not in rounds.waiting or rounds.waiting[ticket].subject != _subject(request):
        raise Refused("No call waits under this requestState. Make the call anew.", INVALID_PARAMS)
    return await rounds.waiting.pop(ticket).resume(request, params.get("inputResponses") or {})


def _subject(request: Request) -> tuple[object, ...]:
    params = request.params or {}
    return request.method, params.get("name"), params.get("uri")


class _Returning(Connected):
    """A client that comes back by itself for a stateless server's demand."""

    def __init__(self, request: Request, rounds: PendingInputs, direct: bool) -> None:
        params = request.params or {}
        # On stdio there is one client, whoever else its episode could serve.
        identity = object() if rounds.strangers and request.request is not None else rounds.identity
        super().__init__(request, identity, params.get("_meta", {}).get(LOG_LEVEL_META_KEY))
        if direct:
            self.resumption = {key: params[key] for key in _RESUMING if params.get(key) is not None}
        self._rounds, self._direct = rounds, direct
        self._handed: JsonObject | Refused | None = None

    def hand_over(self, reply: JsonObject | Refused) -> bool:
        if not isinstance(reply, Refused):
            if wire_bytes(reply) > self.room():
                raise Unreadable(f"its demand for input is over the client's limit of {self.room():,} bytes")
            reply = {key: reply[key] for key in ("resultType", "inputRequests", "requestState") if key in reply}
        elif not self.resumption and reply.code != MISSING_REQUIRED_CLIENT_CAPABILITY:
            return False
        if self._direct:
            self._handed = reply
        return self._direct

    async def finish(self, work: Callable[[Connected], Awaitable[JsonObject]]) -> JsonObject:
        try:
            reply = await work(self)
        except Refused:
            if not isinstance(self._handed, dict):
                raise
            return self._handed
        if isinstance(self._handed, Refused):
            raise self._handed
        return self._handed or reply


class _Asked(_Returning):
    """One that can be asked, so that its call may outlast its request."""

    def __init__(self, request: Request, rounds: PendingInputs, direct: bool) -> None:
        super().__init__(request, rounds, direct)
        self.subject = _subject(request)
        self._questions: dict[str, tuple[JsonObject, asyncio.Future[JsonObject]]] = {}
        self._numbers = count(1)
        self._changed = asyncio.Event()
        self._ticket = ""

    async def ask(self, method: str, params: JsonObject) -> JsonObject:
        question = {"method": method, "params": self.checked(method, params)}
        if len(self._rounds.waiting) >= MOST_WAITING:
            raise Refused("Too many calls are waiting for their clients.")
        key, answer = f"q{next(self._numbers)}", asyncio.get_running_loop().create_future()
        self._questions[key] = (question, answer)
        self._changed.set()
        try:
            reply: JsonObject = await answer
            return reply
        finally:
            self._questions.pop(key, None)

    async def start(self, work: Callable[[Connected], Awaitable[JsonObject]]) -> JsonObject:
        self._task = asyncio.create_task(self.finish(work))
        self._task.add_done_callback(self._ended)
        return await self._next()

    async def resume(self, request: Request, responses: JsonObject) -> JsonObject:
        self.attach(request)
        for key in responses.keys() & self._questions.keys():
            if not (answer := self._questions.pop(key)[1]).done():
                answer.set_result(responses[key])
        return await self._next()

    async def stop(self) -> None:
        self._task.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self._task])

    async def _next(self) -> JsonObject:
        try:
            while not self._task.done() and not self._questions:
                self._changed.clear()
                await self._changed.wait()
        except anyio.get_cancelled_exc_class():
            await self.stop()
            raise
        if self._task.done():
            return self._task.result()
        self._ticket = _OURS + secrets.token_urlsafe()
        self._rounds.waiting[self._ticket] = self
        questions = {key: question for key, (question, _) in self._questions.items()}
        return {"resultType": "input_required", "inputRequests": questions, "requestState": self._ticket}

    def _ended(self, task: asyncio.Task[JsonObject]) -> None:
        self._changed.set()
        if self._ticket in self._rounds.waiting and not task.cancelled():
            # Its client may never come for the failure, and asyncio complains of one that nobody has looked at.
            task.exception()
            task.get_loop().call_later(KEPT_SECONDS, self._rounds.waiting.pop, self._ticket, None)
