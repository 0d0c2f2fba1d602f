"""Background work that is asked for more often than it can be done."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from textual.widget import Widget

from prism_tui.app.widgets.base import reporting

T = TypeVar("T")
REST = 5  # a throttled job waits this many times as long as the last one took


class LatestOnlyWorker:
    """Runs one job at a time, in a thread. Of those that wait, only the newest is run."""

    def __init__(self, page: Widget) -> None:
        self._page = page
        self._next: tuple[Callable[[], Any], Callable[[Any], object]] | None = None
        self._busy = self._timed = self._throttled = False
        self._rested_at = 0.0

    def ask(self, work: Callable[[], T], then: Callable[[T], object], *, throttled: bool = False) -> None:
        self._throttled = throttled and (self._next is None or self._throttled)
        self._next = work, then
        self._start()

    def _start(self) -> None:
        if self._busy or self._next is None:
            return
        if not self._throttled or (wait := self._rested_at - time.monotonic()) <= 0:
            (work, then), self._next, self._busy = self._next, None, True
            self._page.run_worker(partial(self._do, work, then))  # type: ignore[arg-type]
        elif not self._timed:
            self._timed = True
            self._page.set_timer(wait, self._wake)

    def _wake(self) -> None:
        self._timed = False
        self._start()

    async def _do(self, work: Callable[[], T], then: Callable[[T], object]) -> None:
        began = time.monotonic()
        with reporting(self._page):
            result = await asyncio.to_thread(work)
            if self._page.is_attached:
                then(result)
        self._busy, self._rested_at = False, time.monotonic() + REST * (time.monotonic() - began)
        self._start()
