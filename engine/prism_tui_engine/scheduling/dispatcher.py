"""Getting a request answered: a place under the limit, attempts, back-off, and a saved reply."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable

from prism_tui_engine.core.calls import Backend, BackendError, Reply, Request
from prism_tui_engine.core.tasks import joined, shared
from prism_tui_engine.scheduling.limiter import CallLimiter
from prism_tui_storage.pieces import storable
from prism_tui_storage.records import CANCELLED, CallRow
from prism_tui_storage.writer import Writer

FIRST_WAIT, LONGEST_WAIT = 0.25, 60.0  # seconds
_RATE_WINDOW = 60  # readings

Describe = Callable[[int, float, float, Reply | str], CallRow]
"""An attempt's row, given its id, its start, its seconds and its reply or error."""


class Dispatcher:
    def __init__(self, limiter: CallLimiter, writer: Writer, retries: int) -> None:
        self.limiter, self._writer, self._retries = limiter, writer, retries
        self.demand = 0  # calls that are open, waiting for a place or backing off
        self.replies = 0
        self._saving: asyncio.Future[None] | None = None
        self._recent: deque[tuple[float, int]] = deque()
        self._began, self._tokens = time.monotonic(), 0

    async def send(self, backend: Backend, request: Request, row: Describe) -> tuple[int, Reply]:
        self.demand += 1
        try:
            for attempt in range(self._retries):
                try:
                    return await self._attempt(backend, request, row)
                except BackendError as error:
                    if not error.retry:
                        raise
                    back_off = min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(attempt, 16))
                    await asyncio.sleep(max(error.wait or 0, back_off * random.uniform(0.5, 1)))
            return await self._attempt(backend, request, row)
        finally:
            self.demand -= 1
            self.limiter.review()

    async def _attempt(self, backend: Backend, request: Request, row: Describe) -> tuple[int, Reply]:
        async with self.limiter.place(request.problem) as load:
            clock = asyncio.get_running_loop().time
            started, began = time.time(), clock()

            def note(outcome: Reply | str) -> int:
                id = self._writer.new_call_id()
                self._writer.put(row(id, started, clock() - began, outcome))
                return id

            try:
                reply = await backend.complete(request)
            except BackendError as error:
                note(storable(str(error)))
                if error.wait is not None:
                    self.limiter.capacity.refused(load)
                raise
            except asyncio.CancelledError:
                note(CANCELLED)
                raise
            id = note(reply)
            self.limiter.capacity.observe(load, clock() - began, reply.completion_tokens)
            await self._saved()  # with the place still held, so that a kill loses no more than the open calls
        self.replies += 1
        self._tokens += reply.completion_tokens or 0
        return id, reply

    async def _saved(self) -> None:
        """Wait until the journal is on disk. Replies that arrive together share one commit."""
        if self._saving is None:
            self._saving = shared(self._save())
        await joined(self._saving)

    async def _save(self) -> None:
        self._saving = None
        self._writer.commit_journal()

    def tokens_per_second(self) -> float | None:
        """Over about the last minute. It is meant to be asked once a second."""
        now = time.monotonic()
        self._recent.append((now, self._tokens))
        then, tokens = self._recent.popleft() if len(self._recent) > _RATE_WINDOW else (self._began, 0)
        return (self._tokens - tokens) / (now - then) if self._tokens else None
