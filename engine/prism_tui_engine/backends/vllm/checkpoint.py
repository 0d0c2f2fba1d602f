"""What must be known of a model before it is launched, read without fetching its weights."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
from huggingface_hub import errors

from prism_tui_engine.backends.vllm.advice import GATED
from prism_tui_engine.backends.vllm.reasoning import Chat, reasoning_parser
from prism_tui_storage.errors import BadInput


class Checkpoint(NamedTuple):
    name: str
    size: int  # bytes of weights on the GPU, or 0 if that is unknown
    heads: int
    context: int | None = None
    reasoning_parser: str | None = None


def inspect(name: str) -> Checkpoint:
    if name.startswith("-"):
        raise BadInput(f"{name!r} is not a model's name")  # vllm would take it for a flag
    try:
        if (text := _read(name, "config.json", needed=True)) is None:
            return Checkpoint(name, 0, 1)
        config = json.loads(text)
        architecture = next(iter(config.get("architectures") or ()), "")
        config |= config.get("text_config") or {}
        halved = "float32" in (config.get("dtype"), config.get("torch_dtype"))  # vLLM loads these in 16 bits
        return Checkpoint(
            name,
            _size(name) // (2 if halved else 1),
            int(config.get("num_attention_heads") or 1),
            config.get("max_position_embeddings"),
            reasoning_parser(_chat(name, architecture)),
        )
    except errors.GatedRepoError:
        raise BadInput(GATED.format(model=name)) from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise BadInput(
            f"there is no model {name!r}, as a folder or on Hugging Face; a private one needs HF_TOKEN"
        ) from None
    except errors.LocalEntryNotFoundError:
        raise BadInput(
            f"the model {name!r} is not in this machine's cache, and the Hugging Face hub does not give it; "
            f"check the name, or fetch it where there is a network with: hf download {name}"
        ) from None
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise BadInput(f"cannot read the model {name!r}: {error}") from None


def _read(name: str, file: str, *, needed: bool = False) -> str | None:
    """None if the model has no such file. Out of the hub's reach, only a `needed` file is missed."""
    path = Path(name, file)
    if not Path(name).exists():
        try:
            path = Path(huggingface_hub.hf_hub_download(name, file))
        except errors.EntryNotFoundError as error:
            if needed and isinstance(error, errors.LocalEntryNotFoundError):
                raise
            return None
    return path.read_text(encoding="utf-8") if path.is_file() else None


def _size(name: str) -> int:
    if index := _read(name, "model.safetensors.index.json"):
        return int(json.loads(index).get("metadata", {}).get("total_size", 0))
    cached = (
        None if Path(name).exists() else huggingface_hub.try_to_load_from_cache(name, "model.safetensors")
    )
    single = Path(cached) if isinstance(cached, str) else Path(name, "model.safetensors")
    return single.stat().st_size if single.is_file() else 0


def _chat(name: str, architecture: str) -> Chat:
    def has_token(token: str) -> bool:
        files = ("tokenizer_config.json", "tokenizer.json", "tekken.json")
        entry = re.compile(rf'"(content|token_str)":\s*"{re.escape(token)}"')
        return any(entry.search(_read(name, file) or "") for file in files)

    return Chat(Path(name).name, architecture, _template(name), has_token)


def _template(name: str) -> str:
    template: Any = _read(name, "chat_template.jinja")
    for file in ("tokenizer_config.json", "chat_template.json"):
        template = template or json.loads(_read(name, file) or "{}").get("chat_template")
    if isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), None)
    return str(template or "")
