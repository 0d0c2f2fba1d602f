"""Opening the servers that the settings name."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial

from prism_tui_engine.backends.http.client import Client, HttpError, open_session
from prism_tui_engine.backends.http.pool import ServerPool
from prism_tui_engine.backends.http.server import Server
from prism_tui_engine.backends.keys import key_for
from prism_tui_engine.core.calls import Backend, BackendError, Notify, Request, RoleSpec, Sampling
from prism_tui_engine.core.logprobs import ONE_TOKEN
from prism_tui_engine.settings.serving import check_url
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message

_LOADING_SECONDS = 600.0
_TRIES = 4


@asynccontextmanager
async def connect(specs: Sequence[RoleSpec], notify: Notify) -> AsyncIterator[Mapping[RoleSpec, Backend]]:
    """Roles that have the same model at the same addresses share a back end."""
    async with open_session() as session:
        opened: dict[object, Backend] = {}
        client_for = cache(partial(Client, session))  # models on one server share what is heard from it
        backends, probed = {}, set()
        for spec in specs:
            role, settings = spec
            model, urls = settings.model_for(role), settings.base_url_for(role)
            for url in urls:
                check_url(url)
            keys = {url: key_for(url, role, settings.named_urls) for url in urls}
            place = (model, *keys.items(), settings.timeout)
            if place not in opened:
                clients = [client_for(url, key, settings.timeout) for url, key in keys.items()]
                opened[place] = await _open([Server(client, model, notify) for client in clients], notify)
            backends[spec] = opened[place]
            if settings.needs_logprobs(role) and place not in probed:
                probed.add(place)
                await _require_logprobs(opened[place], spec)
        yield backends


async def _open(servers: Sequence[Server], notify: Notify) -> Backend:
    """A replica that is down may join later. One that is wrong is a mistake, and so is all being down."""
    outcomes = await asyncio.gather(*(_greet(server, notify) for server in servers), return_exceptions=True)
    errors = [outcome for outcome in outcomes if outcome is not None]
    for error in errors:
        if not isinstance(error, BackendError):
            raise error
        if not error.retry or len(errors) == len(servers):
            raise BadInput(str(error))
    for error in errors:
        notify(f"{error}; the other servers take its share until it answers")
    return ServerPool(servers) if len(servers) > 1 else servers[0]


async def _require_logprobs(backend: Backend, spec: RoleSpec) -> None:
    """No server says whether it gives them, so it is asked for one token. Passing trouble is let pass."""
    role, settings = spec
    sampling = Sampling(**settings.sampling_options(role) | ONE_TOKEN)
    try:
        if (await backend.complete(Request(role, (Message("user", ("Say OK.",)),), sampling))).logprobs:
            return
        cause = "it sent none"
    except BackendError as error:
        if error.retry:
            return
        cause = str(error)
    option, url = settings.needs_logprobs(role), settings.base_url_for(role)[0]
    raise BadInput(
        f"{option} needs log-probabilities, and {url} gives none for {sampling.model} ({cause}); "
        "use vLLM, SGLang or llama.cpp, or run the model in process"
    )


async def _greet(server: Server, notify: Notify) -> None:
    began, tries = time.monotonic(), 0
    while server.served is None:
        tries += 1
        try:
            await server.discover()
        except HttpError as error:
            loading = error.status == 503 and "loading" in str(error).lower()
            if loading and time.monotonic() < began + _LOADING_SECONDS:
                if tries == 1:
                    notify(f"waiting for {server.client.url} to load its model")
            elif not error.retry or tries >= _TRIES:
                raise
            await asyncio.sleep(0.5)
