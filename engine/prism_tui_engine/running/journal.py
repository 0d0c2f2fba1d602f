"""One problem's calls. A reply is saved before it is used, and no request is sent twice."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from prism_tui_engine.core.calls import Backend, Call, Offline, Reply, Request
from prism_tui_engine.core.tasks import cancel_all, joined, shared
from prism_tui_engine.scheduling.dispatcher import Dispatcher
from prism_tui_storage.records import CallRow
from prism_tui_storage.texts import Sink, Texts


class Route(NamedTuple):
    dispatcher: Dispatcher
    backend: Backend


def key_of(request: Request, position: int) -> bytes:
    """`position` is the attempt's number at temperature 0, and otherwise also says where it was drawn."""
    messages = [(message.role, message.text) for message in request.messages]
    encoded = msgspec.json.encode((request.role, messages, request.sampling, str(position)), order="sorted")
    return hashlib.blake2b(encoded, digest_size=16).digest()


class Journal:
    def __init__(self, problem: int, writer: Sink, texts: Texts, on_miss: Callable[[], None]) -> None:
        self._problem, self._writer, self._texts, self._on_miss = problem, writer, texts, on_miss
        self._flights: dict[bytes, asyncio.Task[Call]] = {}
        self._waiters: Counter[bytes] = Counter()
        self._known = {r.key: self._stored(r) for r in writer.rows(CallRow, problem=problem, error=None)}
        self.missed = False
        self.wanted: set[bytes] = set()  # what an offline run waits for

    def _stored(self, row: CallRow) -> Call:
        content, reasoning = (self._texts.stored[id] if id else "" for id in (row.reply, row.reasoning))
        counts = (row.prompt_tokens, row.completion_tokens, row.passes)
        return Call(
            row.id,
            row.role,
            "",
            Reply(content, reasoning, row.finish_reason or "", *counts, stop_text=row.stop_text),
        )

    async def call(self, route: Route | None, request: Request, position: int) -> Call:
        key = key_of(request, position)
        if known := self._known.get(key):
            return replace(known, model=request.sampling.model)
        if route is None:
            self.wanted.add(key)
            raise Offline
        if (flight := self._flights.get(key)) is None or flight.done() or flight.cancelling():
            sending = self._send(route, replace(request, problem=self._problem), key)
            flight = self._flights[key] = shared(sending)
            self.missed = True
            self._on_miss()
        self._waiters[key] += 1
        try:
            return await joined(flight)
        finally:
            self._waiters[key] -= 1
            # One at temperature 0 is left to finish: another slot may yet want the same verification.
            if not self._waiters[key] and request.seed is not None:
                flight.cancel()

    async def close(self) -> None:
        """Call off whatever nobody waits for any more."""
        await cancel_all(self._flights.values())

    async def _send(self, route: Route, request: Request, key: bytes) -> Call:
        def row(id: int, started: float, seconds: float, outcome: Reply | str) -> CallRow:
            return self._row(id, request, key, started, seconds, outcome)

        id, reply = await route.dispatcher.send(route.backend, request, row)
        self._known[key] = Call(id, request.role, request.sampling.model, reply)
        return self._known[key]

    def _row(
        self, id: int, request: Request, key: bytes, started: float, seconds: float, outcome: Reply | str
    ) -> CallRow:
        row = CallRow(
            id=id,
            problem=self._problem,
            key=key,
            role=request.role,
            prompt=self._texts.prompt(request.messages),
            sampling=self._writer.shared_text(msgspec.json.encode(request.sampling).decode()),
            seed=request.seed,
            guess=request.guess,
            started=started,
            seconds=seconds,
        )
        if isinstance(outcome, str):
            return replace(row, error=outcome)
        return replace(
            row,
            reply=self._texts.id(outcome.content),
            reasoning=self._texts.id(outcome.reasoning) if outcome.reasoning else None,
            finish_reason=outcome.finish_reason,
            prompt_tokens=outcome.prompt_tokens,
            completion_tokens=outcome.completion_tokens,
            passes=outcome.passes,
            stop_text=outcome.stop_text,
            seconds=seconds if outcome.seconds is None else outcome.seconds,
        )
