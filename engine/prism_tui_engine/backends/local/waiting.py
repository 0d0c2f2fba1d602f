"""Waiting for a model to download and load, which can take minutes and cannot be interrupted."""

import asyncio
import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from prism_tui_engine.core.calls import Notify

T = TypeVar("T")
_REMINDER_SECONDS = 20


async def loaded(name: str, load: Callable[[], T], notify: Notify) -> T:
    """The thread is a daemon, so that Ctrl-C need not wait for a download to end."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(load())
        except BaseException as error:
            outcome.set_exception(error)

    notify(f"Loading {name}")
    threading.Thread(target=work, daemon=True).start()
    done = asyncio.wrap_future(outcome)
    seconds = itertools.count(_REMINDER_SECONDS, _REMINDER_SECONDS)
    while not (await asyncio.wait([done], timeout=_REMINDER_SECONDS))[0]:
        notify(f"Still loading {name} after {next(seconds)} s; the first time includes its download")
    return done.result()
