"""Several servers of one model, sharing its calls."""

import asyncio
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from prism_tui_engine.backends.http.gauges import combine
from prism_tui_engine.core.calls import Backend, BackendError, Reply, Request
from prism_tui_engine.core.descriptions import described
from prism_tui_storage.records import Description

_REMEMBERED = 16384  # problems; more than can be open at once
_PATIENCE = 3  # failures in a row, after which a replica rests
_REST = 10.0
_Server = TypeVar("_Server", bound=Backend)


@dataclass(eq=False)
class _Replica:
    backend: Backend
    up: Callable[[], bool]
    open: int = 0
    failures: int = 0
    failed_at: float = 0.0

    @property
    def resting(self) -> bool:
        """After its rest a failing replica takes one call at a time, until one succeeds."""
        return self.failures >= _PATIENCE and (self.open > 0 or time.monotonic() < self.failed_at + _REST)

    @property
    def ready(self) -> bool:
        return self.up() and not self.resting


class ServerPool:
    """A problem stays with one replica, which has its prefixes cached, until a call fails there.

    It also leaves one that is known not to be `up`, or has over `slack` more open calls than another.
    """

    def __init__(
        self,
        backends: Sequence[_Server],
        *,
        up: Callable[[_Server], bool] = lambda _: True,
        slack: float = math.inf,
    ) -> None:
        self._replicas = [_Replica(backend, partial(up, backend)) for backend in backends]
        self._slack = slack
        self._homes: OrderedDict[int, _Replica] = OrderedDict()

    @property
    def free(self) -> bool:
        return all(replica.backend.free for replica in self._replicas)

    async def complete(self, request: Request) -> Reply:
        replica = self._homes.get(request.problem)
        if replica is None or not replica.ready or self._crowded(replica):
            replica = self._settle(request.problem)
        replica.open += 1
        try:
            reply = await replica.backend.complete(request)
        except BackendError as error:
            if error.retry:
                replica.failures += 1
                replica.failed_at = time.monotonic()
                if self._homes.get(request.problem) is replica:
                    self._settle(request.problem, avoiding=replica)
            raise
        finally:
            replica.open -= 1
        replica.failures = 0
        return reply

    def _crowded(self, replica: _Replica) -> bool:
        return any(replica.open > other.open + self._slack and other.ready for other in self._replicas)

    def _settle(self, problem: int, avoiding: _Replica | None = None) -> _Replica:
        home = min(
            self._replicas, key=lambda each: (not each.up(), each.resting, each is avoiding, each.open)
        )
        self._homes[problem] = home
        if len(self._homes) > _REMEMBERED:
            self._homes.popitem(last=False)
        return home

    @property
    def descriptions(self) -> list[Description]:
        return [each for replica in self._replicas for each in described(replica.backend)]

    async def gauges(self) -> Mapping[str, float]:
        awake = [replica.backend for replica in self._replicas if not replica.resting]
        return combine(await asyncio.gather(*(backend.gauges() for backend in awake)))
