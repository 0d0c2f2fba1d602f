"""The back end of the roles `denoiser` and `scorer`. Importing it does not load torch."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from prism_tui_engine.backends.local.waiting import loaded
from prism_tui_engine.core.calls import Backend, Notify, RoleSpec
from prism_tui_engine.diffusion import require_libraries
from prism_tui_engine.settings import Settings

if TYPE_CHECKING:
    from prism_tui_engine.diffusion.model.batching import Batcher


@asynccontextmanager
async def connect(specs: Sequence[RoleSpec], notify: Notify) -> AsyncIterator[Mapping[RoleSpec, Backend]]:
    """Load each backbone once. Its scorers are adapters on the same weights."""
    require_libraries()
    async with AsyncExitStack() as stack:
        places, batchers = {spec: (spec.settings.model, spec.settings.device) for spec in specs}, {}
        for place in dict.fromkeys(places.values()):
            load = partial(_load, [spec.settings for spec in specs if places[spec] == place])
            batchers[place] = await stack.enter_async_context(await loaded(place[0], load, notify))
        yield {spec: batchers[places[spec]] for spec in specs}


def _load(runs: Sequence[Settings]) -> "Batcher":
    from prism_tui_engine.diffusion.model.batching import Batcher
    from prism_tui_engine.diffusion.model.models import Models

    return Batcher(Models(runs))
