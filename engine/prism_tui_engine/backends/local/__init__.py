"""Language models that run in the engine's process. Importing this package does not load torch."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from prism_tui_engine.backends.local.waiting import loaded
from prism_tui_engine.core.calls import Backend, Notify, RoleSpec
from prism_tui_storage.errors import require

if TYPE_CHECKING:
    from prism_tui_engine.backends.local.worker import Worker

# torch reads this as it loads. Its threads otherwise spin while they wait for each other, and a pass
# takes ten times as long when other programs want the same cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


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
