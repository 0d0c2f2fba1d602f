"""Opening the servers that the settings name."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import cache, partial

from prism_tui_engine.backends.http.client import Client, HttpError, open_session
from prism_tui_engine.backends.http.pool import ServerPool
from prism_tui_engine.backends.http.server import Server
from prism_tui_engine.backends.keys import Key, is_named, key_for
from prism_tui_engine.core.calls import Backend, BackendError, Notify, Request, RoleSpec, Sampling
from prism_tui_engine.core.descriptions import SAME_MODEL, merged, other_weights
from prism_tui_engine.core.logprobs import ONE_TOKEN
from prism_tui_engine.settings import Settings
from prism_tui_engine.settings.secrets import HIDDEN, lacks_secrets, secrets_in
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
            keys = {url: _key(url, spec) for url in urls}
            place = (model, *keys.items(), settings.timeout, settings.context_length)
            if place not in opened:
                clients = [client_for(url, key, settings.timeout) for url, key in keys.items()]
                servers = [Server(client, model, notify, settings.context_length) for client in clients]
                opened[place] = await _open(servers, notify)
                _compare(servers, settings, notify)
            backends[spec] = opened[place]
            if settings.needs_logprobs(role) and place not in probed:
                probed.add(place)
                await _require_logprobs(opened[place], spec)
        yield backends


def _key(url: str, spec: RoleSpec) -> Key:
    """The secrets in --extra-body go, as the API key does, only to an address that the user named."""
    role, settings = spec
    if lacks_secrets(settings.extra_body):
        raise BadInput(
            f"--extra-body held a key, which is never stored. Give it again, as {settings.extra_body} "
            f"with the key in place of {HIDDEN}"
        )
    others = tuple(secrets_in(settings.extra_body))
    if others and settings.extra_body not in settings.exposed and not is_named(url, settings.named_urls):
        raise BadInput(
            f"--extra-body holds a key, and {url} came from the experiment file; "
            f"if you trust it, name it with --base-url {url}"
        )
    return key_for(url, role, settings.named_urls)._replace(others=others)


def _compare(servers: Sequence[Server], settings: Settings, notify: Notify) -> None:
    """Replicas must be one model, now and whenever one of them comes back."""
    said = [each for server in servers for each in server.descriptions]
    whole = merged(said)
    for each in said:
        if (how := other_weights(said[0], each)) and not settings.same_model:
            raise BadInput(
                f"{each.address} serves another model than {said[0].address} ({how}); {SAME_MODEL}"
            )
        if each.context and each.context != whole.context:
            notify(
                f"{each.address} has a context of {each.context:,} tokens, and a replica {whole.context:,}"
            )
        if settings.context_length not in (None, each.context):
            own = f"its own, of {each.context:,} tokens" if each.context else "its own"
            notify(f"--context-length does not reach {each.address}: the context is {own}")
    for server in servers:
        server.expected = whole if (whole.identity or whole.context) and not settings.same_model else None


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
    options, unhidden = settings.request_options(role)
    sampling = Sampling(**options | ONE_TOKEN)
    request = Request(role, (Message("user", ("Say OK.",)),), sampling, unhidden=unhidden)
    try:
        if (await backend.complete(request)).logprobs:
            return
        cause = "its reply had no such field"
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
