"""Running things side by side, with failures that arrive as themselves."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import cache
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

A = TypeVar("A")
R = TypeVar("R")


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that raises its first failure bare, so that callers can catch it by name."""
    try:
        async with anyio.create_task_group() as group:
            yield group
    except BaseExceptionGroup as failures:
        first: BaseException = failures
        while isinstance(first, BaseExceptionGroup):
            first = first.exceptions[0]
        raise first from first.__cause__


async def gather(work: Callable[[A], Awaitable[R]], items: Iterable[A], limit: int | None = None) -> list[R]:
    """Do `work` on every item, at most `limit` at once and starting in order. The results keep that order."""
    queue = list(enumerate(items))
    results: dict[int, R] = {}
    waiting = iter(queue)

    async def worker() -> None:
        for position, item in waiting:
            results[position] = await work(item)

    if (workers := min(len(queue), limit or len(queue))) == 1:
        await worker()
    else:
        async with task_group() as group:
            for _ in range(workers):
                group.start_soon(worker)
    return [results[position] for position, _ in queue]


def once(make: Callable[[], Awaitable[R]]) -> Callable[[], Awaitable[R]]:
    """A function that makes its value when it is first awaited, and gives the same one from then on."""
    made: list[R] = []
    lock = anyio.Lock()

    async def value() -> R:
        async with lock:
            if not made:
                made.append(await make())
        return made[0]

    return value


class Changes:
    """Lets tasks wait for a condition. Whoever may have made one true calls `notify`."""

    def __init__(self) -> None:
        self._event: anyio.Event | None = None

    async def until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            self._event = self._event or anyio.Event()
            await self._event.wait()

    def notify(self) -> None:
        if self._event:
            self._event.set()
            self._event = None


def cancel_scope() -> anyio.CancelScope:
    """`anyio.CancelScope()` for the call path, without finding out each time that the event loop is asyncio's."""
    return _scope_class()()


@cache
def _scope_class() -> type[anyio.CancelScope]:
    return type(anyio.CancelScope())
