"""Starting vLLM for each model that is needed."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from prism_tui_engine.backends.http.client import open_session
from prism_tui_engine.backends.vllm.launch import Launch, plan
from prism_tui_engine.backends.vllm.managed import Managed
from prism_tui_engine.core.calls import Backend, Notify, RoleSpec


@asynccontextmanager
async def connect(specs: Sequence[RoleSpec], notify: Notify) -> AsyncIterator[Mapping[RoleSpec, Backend]]:
    launches = await asyncio.to_thread(plan, specs)
    timeout = max(spec.settings.timeout for spec in specs)
    servers: dict[Launch, Managed] = {}
    async with open_session() as session, AsyncExitStack() as stack:
        for launch in dict.fromkeys(launches.values()):
            for earlier, server in servers.items():
                if set(earlier.gpus) & set(launch.gpus) or not launch.gpus:
                    await server.started()  # vLLM measures free memory, which a loading neighbour would upset
            servers[launch] = Managed(launch, session, timeout, notify)
            await stack.enter_async_context(servers[launch].running())
        await asyncio.gather(*(server.started() for server in servers.values()))
        yield {spec: servers[launch] for spec, launch in launches.items()}
