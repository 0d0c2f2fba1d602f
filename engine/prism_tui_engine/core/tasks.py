"""Work that several callers wait for, any of which may be cancelled."""

import asyncio
from collections.abc import Awaitable, Collection, Iterable
from typing import Any, TypeVar, cast

T = TypeVar("T")


def shared(work: Awaitable[T]) -> asyncio.Task[T]:
    """Start a task. Its error is raised in those who await it, and is not logged if none does."""
    task = cast(asyncio.Task[T], asyncio.ensure_future(work))
    task.add_done_callback(lambda task: task.cancelled() or task.exception())
    return task


async def joined(task: asyncio.Future[T]) -> T:
    """Await a task, which goes on if the caller is cancelled. Unlike `asyncio.shield`, it never logs."""
    if not task.done():
        await asyncio.wait([task])
    return task.result()


async def cancel_all(tasks: Collection[asyncio.Future[Any]]) -> None:
    """Cancel the tasks and wait for them. Errors that they raise meanwhile are dropped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def all_of(work: Iterable[Awaitable[T]]) -> list[T]:
    """Run side by side. A failure is raised only once all have ended."""
    gathered = asyncio.gather(*work, return_exceptions=True)
    try:
        results = await joined(gathered)  # so that none is cancelled before it has begun
    except asyncio.CancelledError:
        await cancel_all([gathered])
        raise
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return [result for result in results if not isinstance(result, BaseException)]
