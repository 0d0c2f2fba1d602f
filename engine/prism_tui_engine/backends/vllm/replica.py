"""Keeping one vLLM server up for as long as the experiment runs."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

import aiohttp

from prism_tui_engine.backends.http.client import Client, HttpError
from prism_tui_engine.backends.http.server import Server
from prism_tui_engine.backends.vllm.advice import FETCHING, stage_of
from prism_tui_engine.backends.vllm.launch import Launch
from prism_tui_engine.backends.vllm.process import Process
from prism_tui_engine.core.calls import BackendError, Notify, Reply, Request
from prism_tui_storage.errors import BadInput
from prism_tui_storage.records import Description

_POLL = 0.25
_CHECK_EVERY = 5.0
_HEALTH_SECONDS = 20.0
_UNANSWERED_CHECKS = 6  # a busy server may miss a few
_REMIND_EVERY = 30.0
_LONGEST_SILENCE = 1800.0
_FRUITLESS_RESTARTS = 3


class Replica:
    """It is up, or on its way, or has a `failure` and is gone for good. It sets `changed` as it settles."""

    free = True

    def __init__(
        self,
        launch: Launch,
        number: int,
        session: aiohttp.ClientSession,
        timeout: float,
        notify: Notify,
        changed: asyncio.Event,
    ) -> None:
        self._launch, self._session, self._timeout, self._notify = launch, session, timeout, notify
        self._number, self._changed = number, changed
        gpus = launch.servers[number]
        self._name = launch.model + (f" on GPU {','.join(gpus)}" if gpus else "")
        self._process: Process | None = None
        self._server: Server | None = None
        self._suspect = asyncio.Event()
        self._restarts = 0  # since the last reply
        self.failure = ""

    @property
    def up(self) -> bool:
        return self._server is not None

    @property
    def descriptions(self) -> list[Description]:
        return self._server.descriptions if self._server else []

    async def complete(self, request: Request) -> Reply:
        if self._server is None:
            raise BackendError(f"vLLM is not running {self._name}")
        try:
            reply = await self._server.complete(request)
        except BackendError:
            self._suspect.set()
            raise
        self._restarts = 0
        return reply

    async def gauges(self) -> Mapping[str, float]:
        return {**await self._server.gauges(), "capacity": self._launch.capacity} if self._server else {}

    async def kill(self) -> None:
        """Kill the server, to try the restart. This returns once its death has been noticed."""
        if self._process and (server := self._server):
            self._process.kill()
            while self._server is server:
                self._suspect.set()
                await asyncio.sleep(_POLL)

    async def supervise(self) -> None:
        failure = "vLLM is not running"
        try:
            cause = await self._live()
            while self._restarts < _FRUITLESS_RESTARTS:
                self._restarts += 1
                self._notify(f"vLLM died, and is being restarted with {self._name}: {cause}")
                try:
                    cause = await self._live()
                except BadInput as error:  # the dead server's memory may not be free yet
                    cause = str(error)
            failure = f"vLLM keeps dying with {self._name}: {cause}"
            self._notify(failure)
        except (BadInput, OSError) as error:
            failure = str(error)
        finally:
            self._server, self.failure = None, failure
            self._changed.set()

    async def _live(self) -> str:
        """Run one server until it dies, and say why it did. Raises BadInput if it never comes up."""
        self._process = process = Process(self._launch, self._number)
        try:
            client = Client(self._session, process.url, process.key, self._timeout)
            self._server = await self._start(process, Server(client, self._launch.model, self._notify))
            self._changed.set()
            await self._watch(process, client)
            return process.diagnose()
        finally:
            self._server = None
            await process.stop()

    async def _start(self, process: Process, server: Server) -> Server:
        model, stage = self._name, "starting"
        self._notify(f"starting vLLM with {model} (log: {process.log})")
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
                raise BadInput(f"vLLM hung with {model} while {stage}: {process.diagnose()}")
            # Copies load side by side, so the first one's every step stands for all.
            if (stage != before and not self._number) or now > told + _REMIND_EVERY:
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
