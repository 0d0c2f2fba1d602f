"""Language models that run in the engine's process. Importing this package does not load torch."""

import asyncio
import itertools
import os
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from prism_tui_engine.core.calls import Backend, Notify, RoleSpec
from prism_tui_storage.errors import require

if TYPE_CHECKING:
    from prism_tui_engine.backends.local.worker import Worker

T = TypeVar("T")
_REMINDER_SECONDS = 20

# torch reads this as it loads. Its threads otherwise spin while they wait for each other, and a pass
# takes ten times as long when other programs want the same cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# A brief spin still spares waking them for each of a decoding step's many small operations.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def require_libraries(purpose: str) -> None:
    require("local", purpose, "torch", "transformers", "accelerate", "llguidance")


@asynccontextmanager
async def connect(specs: Sequence[RoleSpec], notify: Notify) -> AsyncIterator[Mapping[RoleSpec, Backend]]:
    """Load each model once, however many roles and runs need it."""
    require_libraries("a model with no server (--base-url)")
    async with AsyncExitStack() as stack:
        workers: dict[object, Worker] = {}
        backends = {}
        for spec in specs:
            name = spec.settings.model_for(spec.role)
            if (place := (name, spec.settings.context_length, spec.settings.device)) not in workers:
                workers[place] = await loaded(name, partial(_load, spec), notify)
                stack.push_async_callback(workers[place].close)
            backends[spec] = workers[place]
        # The cache takes a part of the memory that is left once all the weights are in.
        await asyncio.gather(*(worker.start(sharing=len(workers)) for worker in workers.values()))
        yield backends


def _load(spec: RoleSpec) -> "Worker":
    from prism_tui_engine.backends.local.worker import Worker

    return Worker(spec)


async def loaded(name: str, load: Callable[[], T], notify: Notify) -> T:
    """Load in a daemon thread, so that Ctrl-C need not wait for a download to end."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(load())
        except BaseException as error:
            outcome.set_exception(error)

    notify(f"Loading {name}")
    threading.Thread(target=work, daemon=True).start()
    done = asyncio.wrap_future(outcome)
    seconds = itertools.count(_REMINDER_SECONDS, _REMINDER_SECONDS)
    try:
        while not (await asyncio.wait([done], timeout=_REMINDER_SECONDS))[0]:
            notify(f"Still loading {name} after {next(seconds)} s; the first time includes its download")
        return done.result()
    finally:
        done.cancel()  # or a load that ends after Ctrl-C is logged as an error
