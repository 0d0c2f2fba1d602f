"""Finding out, without spending model time, what kind of server an address is and whether it has a model."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from prism_tui_engine.backends.http.client import Client, HttpError
from prism_tui_engine.backends.http.dialects import BY_OWNER, GENERIC, LLAMA_CPP, Dialect
from prism_tui_engine.core.calls import BackendError, Notify
from prism_tui_storage.errors import unknown

_SECONDS = 15.0
_NO_ROUTE = (404, 405)


class Served(NamedTuple):
    dialect: Dialect
    context: int | None = None
    slots: int | None = None


class _Model(Struct):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None
    aliases: list[str] | None = None

    @property
    def names(self) -> Sequence[str]:
        """Ollama lists `name:latest` and Gemini `models/name`; both take the bare name too."""
        return (self.id, self.id.removesuffix(":latest").removeprefix("models/"), *(self.aliases or ()))


class _Listing(Struct):
    data: list[_Model]


class _Generation(Struct):
    n_ctx: int | None = None


class _Properties(Struct):
    total_slots: int | None = None
    default_generation_settings: _Generation = msgspec.field(default_factory=_Generation)


async def discover(client: Client, model: str, notify: Notify) -> Served:
    """Raises BadInput if the server lacks the model, and BackendError if it does not say."""
    models = await list_models(client)
    if not models:
        return Served(GENERIC)
    found = next((each for each in models if model in each.names), None)
    if found is None and len(models) == 1 and models[0].owned_by == "llamacpp":
        found = models[0]  # it answers to any name, and its own is only that of a file
        notify(f"{client.url} serves {found.id!r}, which this experiment will record as {model!r}")
    if found is None:
        names = [each.id for each in models if each.id.isprintable()]
        error = unknown("model", model, names)
        error.args = (f"{client.url}: {error}",)
        raise error
    dialect = BY_OWNER.get(found.owned_by or "", GENERIC)
    return await _llama_cpp(client) if dialect is LLAMA_CPP else Served(dialect, found.max_model_len)


async def list_models(client: Client) -> list[_Model]:
    """The list is empty for a server that keeps none. An address without its /v1 gains it here."""
    given = client.url
    candidates = [given] if given.endswith("/v1") else [f"{given}/v1", given]
    for client.url in candidates:
        try:
            listing = await client.get("models", _SECONDS)
            return msgspec.convert(listing if isinstance(listing, dict) else {"data": listing}, _Listing).data
        except msgspec.ValidationError:
            continue
        except HttpError as error:
            if error.status not in _NO_ROUTE:
                raise
    for client.url in candidates:
        if await _has_chat_route(client):
            return []
    client.url = given
    raise BackendError(
        f"{given} is not an OpenAI-compatible server: it has neither /models nor /chat/completions",
        retry=False,
    )


async def _has_chat_route(client: Client) -> bool:
    try:
        await client.post("chat/completions", {"messages": []}, _SECONDS)  # no model can answer this
    except HttpError as error:
        if error.status in (401, 403):
            raise
        return error.status not in (*_NO_ROUTE, 501)
    return True


async def _llama_cpp(client: Client) -> Served:
    try:
        properties = msgspec.convert(await client.get("/props", _SECONDS), _Properties)
    except (BackendError, msgspec.ValidationError):
        return Served(LLAMA_CPP)
    return Served(LLAMA_CPP, properties.default_generation_settings.n_ctx, properties.total_slots)
