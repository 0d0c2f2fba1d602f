"""One problem's calls. A reply is saved before it is used, and no request is sent twice."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from prism_tui_engine.core.calls import Backend, BackendError, Call, Offline, Reply, Request
from prism_tui_engine.core.tasks import cancel_all, joined, shared
from prism_tui_engine.scheduling.dispatcher import Attempt, Dispatcher, Flight
from prism_tui_storage.records import CallRow
from prism_tui_storage.texts import Sink, Texts


class Route(NamedTuple):
    dispatcher: Dispatcher
    backend: Backend
    cut_loops: bool = True


def key_of(request: Request, position: int) -> bytes:
    """`position` is the attempt's number at temperature 0, and otherwise also says where it was drawn."""
    messages = [(message.role, message.text) for message in request.messages]
    parts = (request.role, messages, request.sampling, str(position))
    encoded = msgspec.json.encode(
        (*parts, request.deployment) if request.deployment else parts, order="sorted"
    )
    return hashlib.blake2b(encoded, digest_size=16).digest()


def _remembered(reply: Reply) -> Reply:
    """Nothing reads reasoning, which is most of a reply, so only a sign of it stays in memory."""
    return replace(reply, reasoning=reply.reasoning.strip()[-80:])


class Journal:
    def __init__(self, problem: int, writer: Sink, texts: Texts, on_miss: Callable[[], None]) -> None:
        self._problem, self._writer, self._texts, self._on_miss = problem, writer, texts, on_miss
        self._flights: dict[bytes, tuple[Flight, asyncio.Task[Call]]] = {}
        self._waiters: Counter[bytes] = Counter()
        rows = writer.rows(CallRow, problem=problem, error=None)
        self.known = {row.key: self._stored(row) for row in rows}
        texts.forget({row.reasoning for row in rows if row.reasoning} - {row.reply for row in rows})
        self.tokens = 0  # written for it in this sitting
        self.missed = self.failed = self._abandoned = False
        self.wanted: set[bytes] = set()  # what an offline run waits for

    def _stored(self, row: CallRow) -> Call:
        content, reasoning = (self._texts.stored[id] if id else "" for id in (row.reply, row.reasoning))
        counts = (row.prompt_tokens, row.completion_tokens, row.passes)
        details = (row.stop_text, row.estimated, row.logprobs)
        reply = Reply(content, reasoning, row.finish_reason or "", *counts, None, *details)
        return Call(row.id, row.role, "", _remembered(replace(reply, cached_tokens=row.cached_tokens)))

    async def call(self, route: Route | None, request: Request, position: int) -> Call:
        key = key_of(request, position)
        if known := self.known.get(key):
            return replace(known, model=request.sampling.model)
        if route is None:
            self.wanted.add(key)
            raise Offline
        flight, task = self._flights.get(key) or self._start(route, request, key)
        if task.done() or task.cancelling():
            flight, task = self._start(route, request, key)
        flight.places[request.run, *request.at[:2]] = None
        flight.needed |= not request.guess
        self._waiters[key] += 1
        try:
            return await joined(task)
        except asyncio.CancelledError:
            if self._abandoned and not cast(asyncio.Task[Any], asyncio.current_task()).cancelling():
                raise Offline from None
            raise
        except BackendError:
            self.failed |= not request.guess
            raise
        finally:
            self._waiters[key] -= 1
            # One at temperature 0 is left to finish: another slot may yet want the same verification.
            if not self._waiters[key] and request.seed is not None:
                task.cancel()

    def _start(self, route: Route, request: Request, key: bytes) -> tuple[Flight, asyncio.Task[Call]]:
        request = replace(request, problem=self._problem)
        flight = Flight(route.backend, request, route.cut_loops, partial(self._row, request, key))
        self._flights[key] = flight, shared(self._send(route.dispatcher, flight, key))
        self.missed = True
        self._on_miss()
        return self._flights[key]

    def abandon(self) -> None:
        """Hang up on every call. Those who wait for one find themselves offline."""
        self.failed = self._abandoned = True
        for _, task in self._flights.values():
            task.cancel()

    def in_flight(self) -> list[tuple[bytes, Flight]]:
        return [(key, flight) for key, (flight, _) in self._flights.items()]

    async def close(self) -> None:
        """Call off whatever nobody waits for any more."""
        await cancel_all([task for _, task in self._flights.values()])

    async def _send(self, dispatcher: Dispatcher, flight: Flight, key: bytes) -> Call:
        id, reply = await dispatcher.send(flight)
        self.known[key] = Call(id, flight.request.role, flight.request.sampling.model, _remembered(reply))
        self._flights.pop(key, None)
        self.tokens += reply.completion_tokens or 0
        return self.known[key]

    def _row(self, request: Request, key: bytes, attempt: Attempt) -> CallRow:
        reply = attempt.reply
        row = CallRow(
            id=attempt.id,
            problem=self._problem,
            key=key,
            role=request.role,
            prompt=self._texts.prompt(request.messages),
            sampling=self._writer.shared_text(msgspec.json.encode(request.sampling).decode()),
            seed=attempt.seed,
            guess=request.guess,
            started=attempt.started,
            seconds=attempt.seconds if reply.seconds is None else reply.seconds,
            error=attempt.error,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
            cached_tokens=reply.cached_tokens,
            estimated=reply.estimated,
            deployment=request.deployment,
        )
        if attempt.error is not None:
            return row
        return replace(
            row,
            reply=self._texts.id(reply.content),
            reasoning=self._texts.unkept(reply.reasoning) if reply.reasoning else None,
            finish_reason=reply.finish_reason,
            passes=reply.passes,
            stop_text=reply.stop_text,
            logprobs=reply.logprobs,
        )
