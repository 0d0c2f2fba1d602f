"""Trained process reward models, as the back end of the role `prm`. Importing this loads no torch."""

from collections.abc import AsyncIterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from prism_tui_engine.backends.http.client import Client, open_session
from prism_tui_engine.backends.http.discovery import discover
from prism_tui_engine.backends.keys import key_for
from prism_tui_engine.backends.local import loaded, require_libraries
from prism_tui_engine.backends.prm.pooling import ServedPrm
from prism_tui_engine.core.calls import Backend, BackendError, Notify, Request, RoleSpec, Sampling
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message

ROLE = "prm"


@asynccontextmanager
async def connect(specs: Sequence[RoleSpec], notify: Notify) -> AsyncIterator[Mapping[RoleSpec, Backend]]:
    async with AsyncExitStack() as stack:
        opened: dict[object, Backend] = {}
        backends = {}
        for spec in specs:
            settings = spec.settings
            place = (settings.prm_model, settings.family_of_prm(), settings.prm_base_url, settings.device)
            if place not in opened:
                try:
                    opened[place] = await _open(settings, stack, notify)
                except BackendError as error:
                    raise BadInput(f"the PRM cannot be used: {error}") from None
            backends[spec] = opened[place]
        yield backends


async def _open(settings: Settings, stack: AsyncExitStack, notify: Notify) -> Backend:
    require_libraries("a trained PRM")
    name, family = settings.model_for(ROLE), settings.family_of_prm()
    if not settings.prm_base_url:
        thread = stack.enter_context(ThreadPoolExecutor(1, ROLE))
        return await loaded(name, lambda: _in_process(settings, thread), notify)
    tokenizer = await loaded(f"the tokenizer of {name}", lambda: _tokenizer(settings), notify)
    session = await stack.enter_async_context(open_session())
    clients = [
        Client(session, url, key_for(url, ROLE, settings.named_urls), settings.timeout)
        for url in settings.prm_base_url
    ]
    # One trial each, so that a server started the wrong way is found before any solution is paid for.
    trial = (Message("user", ("What is 1 + 2?",)), Message("assistant", ("1 + 2 = 3",)))
    said = []
    for client in clients:
        said.append((await discover(client, name, notify)).description)
        await ServedPrm([client], family, tokenizer).complete(Request(ROLE, trial, Sampling(name)))
    return ServedPrm(clients, family, tokenizer, said)


def _tokenizer(settings: Settings) -> Any:
    from prism_tui_engine.backends.local.loading import load_tokenizer

    name, family = settings.model_for(ROLE), settings.family_of_prm()
    tokenizer = load_tokenizer(name)
    if family in ("qwen", "rlhflow") and not tokenizer.chat_template:
        raise BadInput(f"{name} has no chat template, which a PRM of the {family} family needs")
    return tokenizer


def _in_process(settings: Settings, thread: ThreadPoolExecutor) -> Backend:
    from prism_tui_engine.backends.prm.heads import InProcessPrm

    return InProcessPrm(settings, _tokenizer(settings), thread)
