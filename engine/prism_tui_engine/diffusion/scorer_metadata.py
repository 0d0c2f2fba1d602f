"""A scorer's folder: its card, the problems it was trained on, and its weights.

The card and the weights have the layout of the paper's released adapters, so those load as they are.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from prism_tui_storage.errors import BadInput

CARD, WEIGHTS, TRAINED_ON = "config.json", "adapter.safetensors", "trained_on.txt"


class Lora(Struct, frozen=True):
    r: int = 16
    alpha: int = 32
    dropout: float = 0.05
    target_modules: tuple[str, ...] = ("q_proj", "v_proj")


class ScorerMetadata(Struct, frozen=True):
    base_model: str
    fingerprint: str | None = None  # of the backbone's weights; the released adapters have none
    lora: Lora = Lora()
    causal: bool = False
    pool_strategy: Literal["mean", "last_token"] = "mean"
    no_mask_aware: bool = False  # masked positions are pooled too
    no_step_embed: bool = False
    step_embed_dim: int = 256
    reward_hidden: int = 1024


def scorer_folder(name: str) -> Path:
    """A folder, or an id on the Hugging Face hub. Only the files named above are fetched."""
    folder = Path(name).expanduser()
    if not folder.exists() and name.count("/") == 1 and not folder.parent.exists():
        from huggingface_hub import snapshot_download

        try:
            folder = Path(snapshot_download(name, allow_patterns=[CARD, WEIGHTS, TRAINED_ON]))
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise BadInput(f"the scorer {name!r} is no folder, and cannot be downloaded: {cause}") from error
    if missing := [file for file in (CARD, WEIGHTS) if not (folder / file).is_file()]:
        raise BadInput(f"{name} is not a finished scorer: it has no {missing[0]}; see prism-tui train-scorer")
    return folder


def read_card(folder: Path) -> ScorerMetadata:
    try:
        return msgspec.json.decode((folder / CARD).read_bytes(), type=ScorerMetadata)
    except msgspec.DecodeError as error:
        raise BadInput(f"{folder / CARD} does not describe a scorer: {error}") from error


def write_card(folder: Path, card: ScorerMetadata, questions: Iterable[str]) -> None:
    (folder / TRAINED_ON).write_text("\n".join(sorted(set(map(question_digest, questions)))))
    (folder / CARD).write_bytes(msgspec.json.format(msgspec.json.encode(card)))


def trained_on(folder: Path) -> set[str]:
    """The digests of its training problems. The released adapters do not list theirs."""
    return set((folder / TRAINED_ON).read_text().split()) if (folder / TRAINED_ON).exists() else set()


def question_digest(question: str) -> str:
    """The same whatever the problem's name, file, case and spacing."""
    return hashlib.sha256("".join(question.casefold().split()).encode(errors="replace")).hexdigest()[:16]


def refuse_seen(name: str, digests: set[str], questions: Iterable[str]) -> None:
    if digests and (seen := [question for question in questions if question_digest(question) in digests]):
        raise BadInput(
            f"the scorer {name} was trained on {len(seen):,} of these problems, such as {seen[0][:60]!r}, "
            "and its scores there would flatter it; use problems that it has not seen"
        )
