"""Gathering concurrent calls, of any problems and runs, into batches that run one at a time on a thread."""

import asyncio
import sys
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import NamedTuple, Self

import torch

from prism_tui_engine.core.calls import BackendError, Reply, Request
from prism_tui_engine.diffusion.model.models import Job, Models
from prism_tui_storage.errors import BadInput

GATHERING = 0.005  # seconds without a new call, before a batch that is not full starts


class _Call(NamedTuple):
    job: Job
    future: asyncio.Future[Reply]


class _Abandoned(Exception):
    """Nobody waits for this batch any more."""


class Batcher:
    free = False

    def __init__(self, models: Models) -> None:
        self._models = models
        self._waiting: dict[Hashable, list[_Call]] = {}  # by kind, the longest waiting first
        self._running: list[_Call] = []
        self._arrival = asyncio.Event()
        self._most = sys.maxsize  # rows, after the device ran out of memory

    async def __aenter__(self) -> Self:
        self._serving = asyncio.create_task(self._serve())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._serving.cancel()

    async def complete(self, request: Request) -> Reply:
        try:
            call = _Call(self._models.job(request), asyncio.get_running_loop().create_future())
        except BadInput as error:
            raise BackendError(str(error), retry=False) from None
        self._waiting.setdefault(call.job.kind, []).append(call)
        self._arrival.set()
        return await call.future

    async def gauges(self) -> Mapping[str, float]:
        return {"running": len(self._running), "waiting": sum(map(len, self._waiting.values()))}

    async def _serve(self) -> None:
        while True:
            if not self._waiting:
                await self._arrival.wait()
            while self._arrival.is_set():  # the limit on open calls ends this
                self._arrival.clear()
                await asyncio.sleep(GATHERING)
            self._running = self._take()
            with suppress(_Abandoned):
                await self._run(self._running)
            self._running = []

    def _take(self) -> list[_Call]:
        kind = next(iter(self._waiting))
        calls = [call for call in self._waiting.pop(kind) if not call.future.done()]
        width = min(self._most, self._models.width(max((call.job.size for call in calls), default=1)))
        if calls[width:]:
            self._waiting[kind] = calls[width:]
        return calls[:width]

    async def _run(self, calls: list[_Call]) -> None:
        def carry_on() -> None:
            if all(call.future.done() for call in calls):
                raise _Abandoned

        carry_on()
        try:
            replies = await asyncio.to_thread(self._models.answer, [call.job for call in calls], carry_on)
        except Exception as error:
            if isinstance(error, torch.OutOfMemoryError) and len(calls) > 1:
                self._most = len(calls) // 2
                self._waiting.setdefault(calls[0].job.kind, [])[:0] = calls
                return
            message = f"{self._models.backbone.name} could not answer: {str(error) or repr(error)}"
            for call in calls:
                if not call.future.done():
                    call.future.set_exception(BackendError(message, retry=False))
            return
        for call, reply in zip(calls, replies, strict=True):
            if not call.future.done():
                call.future.set_result(reply)
