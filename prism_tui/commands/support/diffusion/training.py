"""Training a scorer from an experiment's samples, with progress and a verdict at the end."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from prism_tui.analysis.diffusion.signal import auc_by_mask_ratio
from prism_tui.console import LINE_EVERY, draw, say
from prism_tui_engine.diffusion import require_libraries, scorer_metadata
from prism_tui_engine.diffusion.training.recipes import Recipe
from prism_tui_engine.diffusion.training.snapshots import Corpus
from prism_tui_storage.errors import BadInput, Unfinished

if TYPE_CHECKING:
    from prism_tui_engine.diffusion.training.loop import Progress


@contextmanager
def training(folder: Path) -> Iterator["Progress"]:
    """Shows the steps, the loss and the time left, and says how to go on after an interruption."""
    first: tuple[int, float] | None = None
    shown = time.monotonic()

    def show(done: int, steps: int, loss: float) -> None:
        nonlocal first, shown
        now, terminal = time.monotonic(), sys.stderr.isatty()
        first = first or (done, now)
        if done > first[0] and now - shown >= (0.2 if terminal else LINE_EVERY):
            shown, left = now, (steps - done) * (now - first[1]) / (done - first[0])
            line = f"step {done:,} of {steps:,} · loss {loss:.3f} · {timedelta(seconds=round(left))} left"
            (draw if terminal else say)(line)

    try:
        yield show
    except KeyboardInterrupt:
        raise Unfinished(
            f"training of {folder} stopped; the same command goes on from its checkpoint"
        ) from None
    except OSError as error:
        raise BadInput(f"cannot write {folder}: {error.strerror}") from error
    finally:
        draw("")


def check_unfinished(folder: Path) -> None:
    if (folder / scorer_metadata.WEIGHTS).exists():
        raise BadInput(f"{folder} holds a finished scorer, which is never overwritten; choose another --out")
    if (folder / scorer_metadata.CARD).exists() and not (folder / scorer_metadata.TRAINED_ON).exists():
        raise BadInput(f"{folder} holds another model's {scorer_metadata.CARD}; choose another --out")


def train_on(corpus: Corpus, recipe: Recipe, folder: Path, device: str) -> None:
    require_libraries()
    samples = [trajectory.correct for source in corpus.sources for trajectory in source.trajectories]
    say(
        f"Training {folder} on {len(samples):,} samples of {len(corpus.sources):,} problems, "
        f"{sum(samples) / len(samples):.0%} of them right"
    )
    from prism_tui_engine.backends.local.loading import choose_device
    from prism_tui_engine.diffusion.model.backbone import load_backbone
    from prism_tui_engine.diffusion.training.scorer import train_scorer

    backbone = load_backbone(corpus.model, choose_device(device))
    with training(folder) as progress:
        held_out = train_scorer(backbone, corpus.sources, recipe, folder, progress)
    bands = [f"{b.auc:.2f} at {b.mask_ratio:.0%}" for b in auc_by_mask_ratio(held_out) if b.auc is not None]
    quality = f" ROC-AUC on held-out problems: {', '.join(bands)} masked." if bands else ""
    print(f"Saved {folder}.{quality}")
