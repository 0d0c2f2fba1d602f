"""The back end of the roles `denoiser` and `scorer`. Importing it does not load torch.

It gathers concurrent calls, of any problems and runs, into batches that run one at a time on a thread.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from prism_tui_engine.backends.local import loaded
from prism_tui_engine.core.calls import Backend, BackendError, Notify, Reply, Request, RoleSpec
from prism_tui_engine.core.tasks import cancel_all
from prism_tui_engine.diffusion import require_libraries
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput

if TYPE_CHECKING:
    from prism_tui_engine.diffusion.model.models import Job

GATHERING = 0.005  # seconds without a new call, before a batch that is not full starts


@asynccontextmanager
async def connect(specs: Sequence[RoleSpec], notify: Notify) -> AsyncIterator[Mapping[RoleSpec, Backend]]:
    """Load each backbone once. Its scorers are adapters on the same weights."""
    require_libraries()
    async with AsyncExitStack() as stack:
        places, batchers = {spec: (spec.settings.model, spec.settings.device) for spec in specs}, {}
        for place in dict.fromkeys(places.values()):
            runs = [spec.settings for spec in specs if places[spec] == place]
            batchers[place] = await loaded(place[0], partial(Batcher, runs), notify)
            stack.push_async_callback(cancel_all, [asyncio.create_task(batchers[place].serve())])
        yield {spec: batchers[places[spec]] for spec in specs}


class _Call(NamedTuple):
    job: "Job"
    future: asyncio.Future[Reply]


class _Abandoned(Exception):
    """Nobody waits for this batch any more."""


class Batcher:
    free = False

    def __init__(self, runs: Sequence[Settings]) -> None:
        from prism_tui_engine.diffusion.model.models import Models

        self._models = Models(runs)
        self._waiting: dict[Hashable, list[_Call]] = {}  # by kind, the longest waiting first
        self._running: list[_Call] = []
        self._arrival = asyncio.Event()
        self._most = sys.maxsize  # rows, after the device ran out of memory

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

    async def serve(self) -> None:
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
            if isinstance(error, self._models.OutOfMemory) and len(calls) > 1:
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
