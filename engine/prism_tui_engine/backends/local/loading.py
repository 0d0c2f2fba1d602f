"""Choosing a device and loading a model onto it, with plain messages when that fails."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers
from safetensors import SafetensorError

from prism_tui_engine.backends.local.packing import fast_in_bfloat16
from prism_tui_storage.errors import BadInput

# Parameters. A smaller model fits in float32, where its text hardly depends on the processor or the batch.
_LARGE = 10**9


def choose_device(name: str) -> torch.device:
    kinds = [kind for kind in ("cuda", "mps") if getattr(torch, kind).is_available()]
    present = [*kinds, "cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in ("auto", *present):
        raise BadInput(f"torch sees no device {name!r} here, only {', '.join(present)}")
    return torch.device(present[0] if name == "auto" else name)


def free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn the ways in which a download or a load fails into BadInput."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise BadInput(f"{name} does not fit in the GPU's memory; choose a smaller model") from error
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error, OSError) and not Path(name).is_dir():
            cause = (
                f"there is no such folder, and it could not be had from Hugging Face ({cause.rstrip('.')})"
            )
        raise BadInput(f"cannot load the model {name!r}: {cause}") from error


def decoding_precision(name: str, device: torch.device) -> torch.dtype | None:
    """bfloat16 for a large model that was saved so, on a CPU that is fast in it; otherwise no preference."""
    if device.type != "cpu" or not fast_in_bfloat16():
        return None
    with loading(name), torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        saved = config.dtype
        size = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False).num_parameters()
    return torch.bfloat16 if saved == torch.bfloat16 and size >= _LARGE else None


def load_weights(
    kind: Any, name: str, device: torch.device, dtype: torch.dtype | None = None, **options: Any
) -> Any:
    """Load with a transformers class. Code that comes with a model is never run."""
    with loading(name):
        model, report = kind.from_pretrained(
            name,
            dtype=dtype or (torch.float32 if device.type == "cpu" else "auto"),
            device_map=device,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    if missing := sorted(report["missing_keys"]):
        raise BadInput(f"{name} is not the kind of model needed here: it has no weights for {missing[0]}")
    return model.eval()


def load_tokenizer(name: str, kind: Any = transformers.AutoTokenizer) -> Any:
    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    with loading(name):
        return kind.from_pretrained(name, trust_remote_code=False)


def context_length(model: Any, tokenizer: Any) -> int:
    stated = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    return int(stated or tokenizer.model_max_length)
