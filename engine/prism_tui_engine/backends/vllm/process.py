"""One life of a vllm serve process."""

import asyncio
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from prism_tui_engine.backends.keys import Key
from prism_tui_engine.backends.vllm.advice import advise
from prism_tui_engine.backends.vllm.launch import Launch

_GUARD = Path(__file__).with_name("guard.py")
_STOP_SECONDS = 20.0
_LOG_TAIL = 2**18
_promised: set[int] = set()  # a server binds its port only some seconds after its start


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = int(probe.getsockname()[1])
        if port in _promised:
            return free_port()
    _promised.add(port)
    return port


class Process:
    def __init__(self, launch: Launch, server: int) -> None:
        port, secret = free_port(), secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{port}/v1"
        self.key = Key(secret, "another server has taken the port of the one that the engine started")
        self._model = launch.model
        with tempfile.NamedTemporaryFile(prefix="prism-vllm-", suffix=".log", delete=False) as output:
            self.log = Path(output.name)
            self._guard = subprocess.Popen(
                [sys.executable, "-P", _GUARD, str(os.getpid()), *launch.command(port)],
                env=launch.environment(server, secret),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is the engine's to handle
            )
        self._reader = self.log.open("rb")
        self._worth_keeping = False
        self._marks = (0, 0)

    @property
    def alive(self) -> bool:
        return self._guard.poll() is None

    def new_output(self) -> str:
        return self._reader.read().decode(errors="replace")

    def seen_healthy(self) -> None:
        """What it wrote before the check preceding this one is not why it will die."""
        self._marks = (self._marks[1], self._written())

    def _written(self) -> int:
        return os.fstat(self._reader.fileno()).st_size

    def diagnose(self) -> str:
        """Why it failed, and what to do. From now on the log outlives the process."""
        self._worth_keeping = True
        self._reader.seek(max(self._marks[0], self._written() - _LOG_TAIL))
        return f"{advise(self.new_output(), self._model)} (log: {self.log})"

    def kill(self) -> None:
        """As the kernel would when memory runs out: the server alone, and not its workers."""
        for server in psutil.Process(self._guard.pid).children():
            server.kill()

    async def stop(self) -> None:
        self._guard.terminate()
        try:
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self._guard.wait, _STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)  # in case the guard itself was killed
            self._reader.close()
            if not self._worth_keeping:
                self.log.unlink(missing_ok=True)
