"""Spending a server's idle places on the calls that are most likely to be needed next."""

import asyncio
import heapq
from collections.abc import Callable

from prism_tui_engine.scheduling.dispatcher import Dispatcher
from prism_tui_engine.scheduling.prediction import CallPredictor

LEAST_CHANCE = 0.3
LEAST_REST = 0.002  # seconds: long enough for new guesses to count as demand


class LookAhead:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self.searches: dict[CallPredictor, Callable[[], bool]] = {}  # with whether it may guess now
        self.changed = asyncio.Event()

    async def run(self) -> None:
        """Start this once every problem is admitted: until then, idle places go to needed calls."""
        limiter, clock = self._dispatcher.limiter, asyncio.get_running_loop().time
        limiter.listeners.append(self.changed.set)
        while True:
            await self.changed.wait()
            self.changed.clear()
            began = clock()
            spare = min(limiter.capacity.room, limiter.limit) - self._dispatcher.demand
            if spare > 0 and not (limiter.paused or self._dispatcher.outage):
                self._guess(spare)
                await asyncio.sleep(max(LEAST_REST, 2 * (clock() - began)))  # a third of our time at most

    def _guess(self, spare: int) -> None:
        predictions = (
            (chance, predicted, predictor)
            for predictor, may_guess in self.searches.items()
            if may_guess()
            for chance, predicted in predictor.predictions()
            if chance >= LEAST_CHANCE
        )
        for _, predicted, predictor in heapq.nlargest(
            spare, predictions, key=lambda w: (w[0], -w[1].at.iteration)
        ):
            predictor.guess(predicted)
