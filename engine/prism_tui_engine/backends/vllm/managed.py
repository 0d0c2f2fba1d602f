"""A model under vLLM: a server for each copy of it, and the calls shared among those that are up."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from statistics import fmean

import aiohttp

from prism_tui_engine.backends.http.pool import ServerPool
from prism_tui_engine.backends.vllm.launch import Launch
from prism_tui_engine.backends.vllm.machine import visible_gpus
from prism_tui_engine.backends.vllm.replica import Replica
from prism_tui_engine.core.calls import BackendError, Notify, Reply, Request
from prism_tui_storage.errors import BadInput
from prism_tui_storage.records import Description

_SLACK = 2  # calls; an idle GPU costs more than a prompt that is read again


class Managed:
    free = True

    def __init__(
        self, launch: Launch, session: aiohttp.ClientSession, timeout: float, notify: Notify
    ) -> None:
        self._gpus, self._changed = launch.gpus, asyncio.Event()
        self._replicas = [
            Replica(launch, number, session, timeout, notify, self._changed)
            for number in range(len(launch.servers))
        ]
        self._pool = ServerPool(self._replicas, up=lambda replica: replica.up, slack=_SLACK)

    @property
    def descriptions(self) -> list[Description]:
        return self._pool.descriptions

    async def complete(self, request: Request) -> Reply:
        replicas = self._replicas
        await self._until(lambda: any(each.up for each in replicas) or all(each.failure for each in replicas))
        if all(each.failure for each in replicas):
            raise BackendError(replicas[0].failure, retry=False)
        return await self._pool.complete(request)

    async def gauges(self) -> Mapping[str, float]:
        served, gpus = await asyncio.gather(self._pool.gauges(), asyncio.to_thread(visible_gpus))
        loads = [gpu.load for gpu in gpus if gpu.id in self._gpus and gpu.load is not None]
        return {**served} | ({"gpu": fmean(loads)} if loads else {})

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Starts the servers in the background, and on the way out ends them, all at once."""
        supervisors = [asyncio.create_task(replica.supervise()) for replica in self._replicas]
        try:
            yield
        finally:
            for supervisor in supervisors:
                supervisor.cancel()
            await asyncio.wait(supervisors)
            for supervisor in supervisors:
                if not supervisor.cancelled():
                    supervisor.result()

    async def started(self) -> None:
        """A copy that cannot start is an error, and not a GPU that is silently left idle."""
        replicas = self._replicas
        await self._until(lambda: all(each.up for each in replicas) or any(each.failure for each in replicas))
        for replica in replicas:
            if replica.failure:
                raise BadInput(replica.failure)

    async def kill(self) -> None:
        """Kill the servers, to try the restart. This returns once their deaths have been noticed."""
        await asyncio.gather(*(replica.kill() for replica in self._replicas))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()
