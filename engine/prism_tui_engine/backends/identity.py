"""Describing the model behind a role, whether a server has it or the engine loads it."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from prism_tui_engine.backends.connect import family_of
from prism_tui_engine.core.calls import RoleSpec
from prism_tui_engine.core.descriptions import described, merged
from prism_tui_engine.settings import vllm_args
from prism_tui_engine.settings.models import ROLES
from prism_tui_storage.records import Description

_WEIGHTS = (".safetensors", ".bin", ".gguf")
_SAMPLES, _SAMPLE_BYTES = 16, 4096


def describe(spec: RoleSpec, backend: object = None) -> Sequence[Description]:
    """With no `backend`, as much as is known before the model is started. That reads files."""
    role, settings = spec
    if settings.servers_for(role):
        return described(backend)
    own, software = configured(spec), family_of(spec)
    scorers = filter(None, (settings.prm, settings.final_scorer)) if role == "scorer" else ()
    models = {"files": settings.model_for(role)} | {f"scorer {name}": name for name in scorers}
    identity = own.identity | {what: files for what, name in models.items() if (files := fingerprint(name))}
    if software == "local" and role in ROLES:
        identity["flags"] = ""
    context = merged(described(backend)).context or own.context
    return [replace(own, software=software, identity=identity, context=context)]


def configured(spec: RoleSpec) -> Description:
    """What the settings alone say."""
    role, settings = spec
    if settings.servers_for(role):
        return Description()
    identity = {"weights": settings.model_for(role)}
    if role not in ROLES:
        return Description(identity=identity)
    flags = "" if settings.backend == "local" else settings.vllm_args
    return Description(
        identity=identity | {"flags": vllm_args.shaping(flags)},
        context=vllm_args.stated_context(flags) or settings.context_length,
    )


def fingerprint(model: str) -> str:
    """Of the weights in a folder or the hub's cache, from samples of each file. Blank if there are none."""
    digest, files = hashlib.blake2b(digest_size=8), []
    try:
        folder = _folder(model)
        files = sorted(file for file in folder.iterdir() if file.suffix in _WEIGHTS) if folder else []
        # A hub model's other formats are downloaded or not, as it happens.
        for file in [file for file in files if file.suffix == _WEIGHTS[0]] or files:
            with file.open("rb") as stream:
                digest.update(b"%d" % (size := stream.seek(0, os.SEEK_END)))
                for k in range(_SAMPLES):
                    stream.seek(size * k // _SAMPLES)
                    digest.update(stream.read(_SAMPLE_BYTES))
    except OSError:
        return ""
    return digest.hexdigest() if files else ""


def _folder(model: str) -> Path | None:
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    with suppress(ImportError, ValueError):
        from huggingface_hub import try_to_load_from_cache

        if isinstance(config := try_to_load_from_cache(model, "config.json"), str):
            return Path(config).parent
    return None
