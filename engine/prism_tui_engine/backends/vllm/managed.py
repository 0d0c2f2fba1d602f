"""Keeping a vLLM server up for as long as the experiment runs."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from statistics import fmean

import aiohttp

from prism_tui_engine.backends.http.client import Client, HttpError
from prism_tui_engine.backends.http.server import Server
from prism_tui_engine.backends.vllm.advice import FETCHING, stage_of
from prism_tui_engine.backends.vllm.launch import Launch
from prism_tui_engine.backends.vllm.machine import visible_gpus
from prism_tui_engine.backends.vllm.process import Process
from prism_tui_engine.core.calls import BackendError, Notify, Reply, Request
from prism_tui_storage.errors import BadInput

_POLL = 0.25
_CHECK_EVERY = 5.0
_HEALTH_SECONDS = 20.0
_UNANSWERED_CHECKS = 6  # a busy server may miss a few
_REMIND_EVERY = 30.0
_LONGEST_SILENCE = 1800.0
_FRUITLESS_RESTARTS = 3


class Managed:
    free = True

    def __init__(
        self, launch: Launch, session: aiohttp.ClientSession, timeout: float, notify: Notify
    ) -> None:
        self._launch, self._session, self._timeout, self._notify = launch, session, timeout, notify
        self._process: Process | None = None
        self._server: Server | None = None
        self._settled = asyncio.Event()  # clear while a server is on its way
        self._suspect = asyncio.Event()
        self._failure = "vLLM is not running"
        self._restarts = 0  # since the last reply

    async def complete(self, request: Request) -> Reply:
        while not self._settled.is_set():
            await self._settled.wait()
        if self._server is None:
            raise BackendError(self._failure, retry=False)
        try:
            reply = await self._server.complete(request)
        except BackendError:
            self._suspect.set()
            raise
        self._restarts = 0
        return reply

    async def gauges(self) -> Mapping[str, float]:
        if self._server is None:
            return {}
        served, gpus = await asyncio.gather(self._server.gauges(), asyncio.to_thread(visible_gpus))
        loads = [gpu.load for gpu in gpus if gpu.id in self._launch.gpus and gpu.load is not None]
        return {**served, "capacity": self._launch.capacity} | ({"gpu": fmean(loads)} if loads else {})

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Starts the server in the background, and on the way out ends it."""
        supervisor = asyncio.create_task(self._supervise())
        try:
            yield
        finally:
            supervisor.cancel()
            await asyncio.wait([supervisor])

    async def started(self) -> None:
        await self._settled.wait()
        if self._server is None:
            raise BadInput(self._failure)

    async def kill(self) -> None:
        """Kill the server, to try the restart. This returns once its death has been noticed."""
        if self._process and (server := self._server):
            self._process.kill()
            while self._server is server:
                self._suspect.set()
                await asyncio.sleep(_POLL)

    async def _supervise(self) -> None:
        try:
            cause = await self._live()
            while self._restarts < _FRUITLESS_RESTARTS:
                self._restarts += 1
                self._notify(f"vLLM died, and is being restarted: {cause}")
                try:
                    cause = await self._live()
                except BadInput as error:  # the dead server's memory may not be free yet
                    cause = str(error)
            self._failure = f"vLLM keeps dying: {cause}"
        except (BadInput, OSError) as error:
            self._failure = str(error)
        finally:
            self._server = None
            self._settled.set()

    async def _live(self) -> str:
        """Run one server until it dies, and say why it did. Raises BadInput if it never comes up."""
        self._process = process = Process(self._launch)
        try:
            client = Client(self._session, process.url, process.key, self._timeout)
            self._server = await self._start(process, Server(client, self._launch.model, self._notify))
            self._settled.set()
            await self._watch(process, client)
            self._server = None
            self._settled.clear()
            return process.diagnose()
        finally:
            await process.stop()

    async def _start(self, process: Process, server: Server) -> Server:
        model, stage = self._launch.model, "starting"
        where = f" on GPU {','.join(self._launch.gpus)}" if self._launch.gpus else ""
        self._notify(f"starting vLLM with {model}{where} (log: {process.log})")
        began = heard = told = time.monotonic()
        while process.alive:
            with suppress(BackendError):
                await server.client.get_text("/health", _POLL * 8)
                context, took = (await server.discover()).context, time.monotonic() - began
                self._notify(f"vLLM is ready after {took:.0f} s: {model}, with a context of {context} tokens")
                return server
            now, output, before = time.monotonic(), process.new_output(), stage
            stage = stage_of(output) or stage
            heard = now if output or stage == FETCHING else heard  # a download is silent
            if now > heard + _LONGEST_SILENCE:
                raise BadInput(f"vLLM hung while {stage}: {process.diagnose()}")
            if stage != before or now > told + _REMIND_EVERY:
                self._notify(f"vLLM, {model}: {stage} ({now - began:.0f} s)")
                told = now
            await asyncio.sleep(_POLL)
        raise BadInput(f"vLLM could not start {model}: {process.diagnose()}")

    async def _watch(self, process: Process, client: Client) -> None:
        unanswered = 0
        while process.alive and unanswered < _UNANSWERED_CHECKS:
            try:
                await client.get_text("/health", _HEALTH_SECONDS)
            except HttpError:  # the engine is dead, and only its front end lives
                return
            except BackendError:
                unanswered += 1
            else:
                unanswered = 0
                process.seen_healthy()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_CHECK_EVERY):  # wait_for can swallow a cancellation
                        await self._suspect.wait()
                self._suspect.clear()
            await asyncio.sleep(_POLL)
