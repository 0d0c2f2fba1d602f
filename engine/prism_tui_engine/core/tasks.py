"""Work that several callers wait for, any of which may be cancelled."""

import asyncio
from collections.abc import Awaitable, Collection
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
