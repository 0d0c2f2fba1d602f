"""Getting a request answered: a place under the limit, attempts, back-off, and a saved reply."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from prism_tui_engine.core.calls import GIVEN_UP, OVERFLOW, REFUSED, Backend, BackendError, Reply, Request
from prism_tui_engine.core.drafts import Draft
from prism_tui_engine.core.tasks import joined, shared
from prism_tui_engine.scheduling.limiter import CallLimiter
from prism_tui_engine.scheduling.retries import Health, PromptRefused, Retries, reseeded
from prism_tui_engine.scheduling.thinking import ThinkingWatch
from prism_tui_engine.scheduling.usage import Meter
from prism_tui_engine.settings import Settings
from prism_tui_storage.pieces import storable
from prism_tui_storage.records import CANCELLED, NO_PROBLEM, CallRow
from prism_tui_storage.writer import Writer

RETRIED = "retried"
QUIET = 10.0  # seconds that a call may lag behind the server's latest token, before it counts as waiting
_RECORDED = 9  # of one call's failed attempts that cost nothing; an outage would add thousands
_PIECE = 32  # characters; a first piece that is longer was held back


class Attempt(NamedTuple):
    id: int
    seed: int | None
    started: float
    seconds: float
    reply: Reply  # only its cost, after an error
    error: str | None = None


@dataclass(eq=False)
class Flight:
    """One request, from when it is wanted until it is answered."""

    backend: Backend
    request: Request
    cut_loops: bool
    describe: Callable[[Attempt], CallRow]
    places: dict[tuple[int, int, int], None] = field(default_factory=dict)  # (run, iteration, slot), in order
    needed: bool = False  # by more than a guess
    id: int = 0  # of its latest attempt
    earlier: list[int] = field(default_factory=list)  # the ids of its attempts that are stored
    draft: Draft | None = None  # while an attempt is open
    error: str = ""
    order: str = ""  # a person's: RETRIED or GIVEN_UP
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    def steer(self, order: str) -> None:
        self.order = order
        self.woken.set()
        if self.draft:
            self.draft.end(order)


class Dispatcher:
    def __init__(self, limiter: CallLimiter, writer: Writer, settings: Settings) -> None:
        self.limiter, self._writer, self._settings = limiter, writer, settings
        self.flights: set[Flight] = set()  # open, waiting for a place or backing off
        self.health: dict[Backend, Health] = defaultdict(Health)
        self.meter = Meter(writer)
        self.replies = 0
        self._thinking = ThinkingWatch()
        self._clock = asyncio.get_running_loop().time
        self._saving: asyncio.Future[None] | None = None
        self._ended: deque[float] = deque()  # when, of the last few replies
        self._last_reading = (self._clock(), dict[Draft, int]())
        self._unheard_since: float | None = self._clock()

    @property
    def demand(self) -> int:
        return len(self.flights)

    @property
    def outage(self) -> Health | None:
        """That of a back end which has failed, and has written nothing since."""
        return next((health for health in self.health.values() if health.down), None)

    async def send(self, flight: Flight) -> tuple[int, Reply]:
        retries = Retries(flight.backend, self.health[flight.backend], self._settings)
        self.flights.add(flight)
        try:
            while True:
                async with self.limiter.place(flight.request.problem) as load:
                    outcome = await self._attempt(flight, retries, load)
                    if isinstance(outcome, Reply):
                        # With the place still held, so that a kill loses no more than the open calls.
                        await self._saved()
                        return flight.id, outcome
                with suppress(TimeoutError):
                    await asyncio.wait_for(flight.woken.wait(), outcome)
                flight.woken.clear()
                if flight.order == GIVEN_UP:
                    return await self._closed(flight, GIVEN_UP)
                flight.order = ""
        except PromptRefused as refusal:
            return await self._closed(flight, REFUSED, storable(str(refusal)))
        finally:
            self.flights.remove(flight)
            self.limiter.review()

    async def _attempt(self, flight: Flight, retries: Retries, load: int) -> Reply | float:
        """The reply, or the seconds to wait before the next attempt."""
        if flight.order == GIVEN_UP:
            return 0
        request, started = flight.request, time.time()
        if not flight.id or flight.id in flight.earlier:
            flight.id = self._writer.new_call_id()
        flight.draft = draft = Draft(request, cut_loops=flight.cut_loops)

        def note(reply: Reply, error: str | None = None) -> None:
            flight.draft = None
            self._record(
                flight, Attempt(flight.id, request.seed, started, self._clock() - draft.sent, reply, error)
            )

        try:
            reply = await draft.answer(flight.backend)
        except asyncio.CancelledError:
            note(draft.cost(), CANCELLED)
            raise
        except BackendError as error:
            preempted = bool(draft.pieces) and not self.is_writing(flight)
            flight.draft, flight.error = None, storable(str(error))
            if draft.pieces or retries.failures < _RECORDED:
                note(draft.cost(), flight.error)
            if error.wait is not None:
                self.limiter.capacity.refused(load)
            if preempted:
                self.limiter.capacity.dropped()
            self._heard(flight, draft)
            flight.request, wait = await retries.after(request, error, draft, preempted=preempted)
            return wait
        if reply.finish_reason == RETRIED:
            note(draft.cost(), CANCELLED)
            self._writer.add_event(request.problem, "retried", flight.id)
            flight.request = reseeded(request)
            return 0
        if reply.finish_reason == OVERFLOW and not reply.completion_tokens:  # a refused prompt is not read
            reply = replace(reply, prompt_tokens=0, completion_tokens=0, estimated=False)
        elif reply.finish_reason == GIVEN_UP:
            self._writer.add_event(request.problem, "given-up", flight.id)
        note(reply)
        if warning := self._thinking.warning(request, reply):
            self._writer.warn(warning)
        self._learn(flight, draft, reply, load)
        return reply

    def _record(self, flight: Flight, attempt: Attempt) -> None:
        flight.earlier.append(attempt.id)
        self._writer.put(flight.describe(attempt))
        typical = flight.request.problem != NO_PROBLEM  # the reference solutions are short and easy
        self.meter.add(flight.request, attempt.reply, whole=attempt.error is None and typical)

    async def _closed(self, flight: Flight, finish_reason: str, note: str = "") -> tuple[int, Reply]:
        """Journal an empty reply for a call that will never have another."""
        id, reply = self._writer.new_call_id(), Reply("", "", finish_reason, 0, 0)
        self._record(flight, Attempt(id, flight.request.seed, time.time(), 0.0, reply))
        self._writer.add_event(
            flight.request.problem, "refused" if finish_reason == REFUSED else "given-up", id, note
        )
        await self._saved()
        return id, reply

    def _learn(self, flight: Flight, draft: Draft, reply: Reply, load: int) -> None:
        capacity, tokens, now = self.limiter.capacity, reply.completion_tokens, self._clock()
        self.replies, self.health[flight.backend].heard, self._unheard_since = self.replies + 1, now, None
        self._ended.append(now)
        if tokens is None or tokens > _PIECE or not draft.pieces:
            capacity.shown(draft.pieces > 2 and 2 * draft.tokens > (tokens or 0))
        if capacity.blind or not self.meter.pace:
            self.meter.timed(now - draft.sent, tokens or 0)
        capacity.answered(load, now - draft.sent, tokens)

    def _heard(self, flight: Flight, draft: Draft) -> None:
        if draft.pieces:
            health = self.health[flight.backend]
            health.heard = max(health.heard, draft.heard)

    def is_writing(self, flight: Flight) -> bool:
        draft = flight.draft
        return bool(draft and draft.pieces and draft.heard + QUIET >= self.health[flight.backend].heard)

    def review(self) -> None:
        """Tell the limit what the server is holding, and at what pace."""
        capacity, now = self.limiter.capacity, self._clock()
        opened = [(flight, flight.draft) for flight in self.flights if flight.draft]
        for flight, draft in opened:
            self._heard(flight, draft)
        if self._unheard_since is not None:
            if first := next((draft for _, draft in opened if draft.pieces), None):
                self._unheard_since = None
                capacity.shown(first.counted or first.characters <= _PIECE * first.pieces)
            elif now - self._unheard_since > 3 * QUIET:
                self._unheard_since = now
                capacity.unheard()
        while self._ended and self._ended[0] < now - QUIET:
            self._ended.popleft()
        writing = {draft: draft.tokens for flight, draft in opened if self.is_writing(flight)}
        waiting = sum(draft.heard + QUIET < self.health[flight.backend].heard for flight, draft in opened)
        capacity.holding(len(writing), waiting, len(self._ended))
        then, before = self._last_reading
        if now - then >= QUIET / 5:
            self._last_reading = now, writing
            if not capacity.blind and (both := writing.keys() & before.keys()):
                tokens = sum(writing[draft] - before[draft] for draft in both)
                capacity.streamed(len(writing), (now - then) * len(both), tokens)
                self.meter.timed((now - then) * len(both), tokens)
        capacity.review()
        self.limiter.review()

    async def _saved(self) -> None:
        """Wait until the journal is on disk. Replies that arrive together share one commit."""
        if self._saving is None:
            self._saving = shared(self._save())
        await joined(self._saving)

    async def _save(self) -> None:
        self._saving = None
        self._writer.commit_journal()
