"""Work that several callers wait for, any of which may be cancelled."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable
from typing import Any, TypeVar, cast

T = TypeVar("T")


def shared(work: Awaitable[T]) -> asyncio.Task[T]:
    """Start it. Its error is for those who join it: if they have all left, nobody is told."""
    task = cast(asyncio.Task[T], asyncio.ensure_future(work))
    task.add_done_callback(lambda task: task.cancelled() or task.exception())
    return task


async def joined(task: asyncio.Future[T]) -> T:
    """Its result. Cancelling the caller leaves it running, and unlike `asyncio.shield` logs nothing."""
    if not task.done():
        await asyncio.wait([task])
    return task.result()


async def cancel_all(tasks: Collection[asyncio.Future[Any]]) -> None:
    """Cancel them and wait."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def all_of(work: Iterable[Awaitable[T]]) -> list[T]:
    """Run side by side. A failure is raised only once all have ended."""
    results = await asyncio.gather(*work, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return [result for result in results if not isinstance(result, BaseException)]
