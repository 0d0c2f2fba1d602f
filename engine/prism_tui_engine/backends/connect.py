"""Choosing what serves each role, and opening it: a server, a managed vLLM or this process."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module

from prism_tui_engine.backends.vllm.machine import find_program, visible_gpus
from prism_tui_engine.core.calls import Backend, Connect, Notify, RoleSpec
from prism_tui_storage.errors import BadInput

# In the order of opening. Servers come first, so that a wrong address is refused before any model is
# loaded. vLLM takes whatever GPU memory is free, so the PRM and the scorers are loaded before it.
_FAMILIES = {
    "server": "backends.http.connect",
    "prm": "backends.prm",
    "diffusion": "diffusion.backend",
    "vllm": "backends.vllm.connect",
    "local": "backends.local",
}
_BY_ROLE = {"prm": "prm", "denoiser": "diffusion", "scorer": "diffusion"}


def family_of(spec: RoleSpec) -> str:
    role, settings = spec
    if role in _BY_ROLE:
        return _BY_ROLE[role]
    if not settings.model_for(role):
        raise BadInput(f"the {role} has no model; name one with --model")
    if settings.base_url_for(role):
        return "server"
    if settings.backend != "auto":
        return settings.backend
    if settings.vllm or (settings.device == "auto" and find_program(None) and visible_gpus()):
        return "vllm"
    return "local"


@asynccontextmanager
async def connect(specs: Sequence[RoleSpec], notify: Notify) -> AsyncIterator[Mapping[RoleSpec, Backend]]:
    """A family that no role needs is never imported."""
    by_family: dict[str, list[RoleSpec]] = {family: [] for family in _FAMILIES}
    for spec in specs:
        by_family[family_of(spec)].append(spec)
    unchosen = any(spec.settings.backend == spec.settings.device == "auto" for spec in by_family["local"])
    if unchosen and visible_gpus():
        notify("vLLM was not found, so the model runs in this process, which is slower (see --vllm)")
    backends: dict[RoleSpec, Backend] = {}
    async with AsyncExitStack() as stack:
        for family, own in by_family.items():
            if own:
                open_family: Connect = import_module(f"prism_tui_engine.{_FAMILIES[family]}").connect
                backends |= await stack.enter_async_context(open_family(own, notify))
        yield backends
