"""The limit on open calls. Older problems go first, so that memory stays flat and results come early."""

import asyncio
import heapq
import itertools
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from prism_tui_engine.scheduling.capacity import Capacity


class CallLimiter:
    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self.open = 0
        self.paused = False
        self.affordable = math.inf  # open calls that a cap on spending leaves room for
        self.listeners: list[Callable[[], None]] = []  # told when a place may have come free
        self._waiting: list[tuple[int, int, asyncio.Future[int]]] = []
        self._arrivals = itertools.count()

    @property
    def limit(self) -> int:
        return int(min(self.capacity.limit, self.affordable))

    @asynccontextmanager
    async def place(self, problem: int) -> AsyncIterator[int]:
        """Yields how many calls were open when this one was let in, itself included."""
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (problem, next(self._arrivals), turn))
        self._let_in()
        try:
            yield await turn
        finally:
            if not turn.cancelled():
                self.open -= 1
                self.review()

    def review(self) -> None:
        self._let_in()
        for listener in self.listeners:
            listener()

    def _let_in(self) -> None:
        while self._waiting and self.open < self.limit and not self.paused:
            *_, turn = heapq.heappop(self._waiting)
            if not turn.cancelled():
                self.open += 1
                turn.set_result(self.open)
