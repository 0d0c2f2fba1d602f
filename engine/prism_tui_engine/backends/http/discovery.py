"""Finding out, without spending model time, what kind of server an address is and whether it has a model."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from prism_tui_engine.backends.http.client import Client, HttpError
from prism_tui_engine.backends.http.dialects import BY_OWNER, GENERIC, LLAMA_CPP, OLLAMA, VLLM, Dialect
from prism_tui_engine.backends.http.ollama import as_native
from prism_tui_engine.core.calls import BackendError, Notify
from prism_tui_storage.errors import unknown
from prism_tui_storage.records import Description

T = TypeVar("T")

_SECONDS = 15.0
_NO_ROUTE = (404, 405)


class Served(NamedTuple):
    dialect: Dialect
    context: int | None = None
    slots: int | None = None
    description: Description = Description()


class _Model(Struct):
    id: str
    owned_by: str | None = None
    max_model_len: int | None = None
    aliases: list[str] | None = None
    root: Any = None  # the weights, on vLLM
    meta: Any = None  # llama.cpp's

    @property
    def names(self) -> Sequence[str]:
        """Ollama lists `name:latest` and Gemini `models/name`; both take the bare name too."""
        return (self.id, self.id.removesuffix(":latest").removeprefix("models/"), *(self.aliases or ()))


class _Listing(Struct):
    data: list[_Model]


class _Generation(Struct):
    n_ctx: int | None = None


class _Properties(Struct):
    model_path: str | None = None
    build_info: str | None = None
    total_slots: int | None = None
    default_generation_settings: _Generation = msgspec.field(default_factory=_Generation)


class _Tag(Struct):
    name: str
    digest: str
    context_length: int | None = None  # of one that is loaded


class _Tags(Struct):
    models: list[_Tag]


class _Facts(Struct):
    version: str = ""
    model_path: str = ""


async def discover(client: Client, model: str, notify: Notify, context: int | None = None) -> Served:
    """Raises BadInput if the server lacks the model, and BackendError if it does not say.

    Only Ollama can be asked for a `context`.
    """
    models = await list_models(client)
    served = await _served(client, _listed(client, model, models, notify), model, context) if models else None
    served = served or Served(GENERIC)
    said = served.description
    identity = {name: client.quote(str(value)) for name, value in said.identity.items() if value}
    software = said.software and client.quote(said.software)
    context = served.context if served.context and 0 < served.context < 2**40 else None
    return served._replace(description=Description(client.url, software, identity, context))


def _listed(client: Client, model: str, models: Sequence[_Model], notify: Notify) -> _Model:
    if found := next((each for each in models if model in each.names), None):
        return found
    if len(models) == 1 and models[0].owned_by == "llamacpp":  # it answers to any name
        notify(f"{client.url} serves {models[0].id!r}, which this experiment will record as {model!r}")
        return models[0]
    # Routers take a way of routing after the id, such as OpenRouter's `:nitro`, and list none of those.
    bases = [model.rsplit(":", k)[0] for k in (1, 2)]
    if found := next((m for m in models if m.id in bases and m.owned_by not in BY_OWNER), None):
        return found
    error = unknown("model", model, [each.id for each in models if each.id.isprintable()])
    error.args = (f"{client.url}: {error}",)
    raise error


async def _served(client: Client, found: _Model, model: str, context: int | None) -> Served:
    dialect, owner = BY_OWNER.get(found.owned_by or "", GENERIC), found.owned_by or ""
    if dialect is LLAMA_CPP:
        return await _llama_cpp(client, found)
    tagged = dialect is GENERIC and owner and ":" in found.id  # as all of Ollama's ids are
    if tagged and (served := await _ollama(client, found.id, context)):
        return served
    facts = _Facts()
    if page := {"vllm": "/version", "sglang": "/get_model_info"}.get(owner):
        facts = await _page(client, page, _Facts) or facts
    weights = facts.model_path or (found.root if dialect is VLLM and isinstance(found.root, str) else "")
    description = Description("", f"{owner} {facts.version}".strip(), {"weights": _weights(weights, model)})
    return Served(dialect, found.max_model_len, description=description)


def _weights(path: str, model: str) -> str:
    """A model lies in other folders on other machines, so one that is named after it is taken for it."""
    cached = re.search(r"models--([^/]+?)--([^/]+)/snapshots/", path)
    path = f"{cached[1]}/{cached[2]}" if cached else path.rstrip("/")
    return model if PurePosixPath(path).name.lower() == PurePosixPath(model).name.lower() else path


async def _page(client: Client, path: str, kind: type[T]) -> T | None:
    """None if the server has no such page."""
    try:
        return msgspec.convert(await client.get(path, _SECONDS), kind)
    except (BackendError, msgspec.ValidationError):
        return None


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


async def _llama_cpp(client: Client, found: _Model) -> Served:
    properties = await _page(client, "/props", _Properties) or _Properties()
    identity = {
        "weights": PureWindowsPath(properties.model_path or "").name,  # which takes either slash
        "size in bytes": found.meta.get("size", "") if isinstance(found.meta, dict) else "",
    }
    description = Description("", f"llama.cpp {properties.build_info or ''}".strip(), identity)
    return Served(
        LLAMA_CPP, properties.default_generation_settings.n_ctx, properties.total_slots, description
    )


async def _ollama(client: Client, name: str, context: int | None) -> Served | None:
    """It tells a model's context only once that is loaded, which a call with no message does."""
    tags = await _page(client, "/api/tags", _Tags) or _Tags([])
    if not (tag := next((each for each in tags.models if each.name == name), None)):
        return None
    await client.post(*as_native({"model": name, "messages": [], "stream": False}, context))
    loaded = await _page(client, "/api/ps", _Tags) or _Tags([])
    facts = await _page(client, "/api/version", _Facts) or _Facts()
    return Served(
        OLLAMA,
        next((each.context_length for each in loaded.models if each.digest == tag.digest), None),
        description=Description("", f"ollama {facts.version}".strip(), {"weights": tag.digest[:12]}),
    )
