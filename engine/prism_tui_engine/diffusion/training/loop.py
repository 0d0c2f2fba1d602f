"""A training loop that resumes exactly where it was stopped."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from prism_tui_engine.diffusion.training.recipes import Schedule
from prism_tui_storage.errors import BadInput, Unfinished

CHECKPOINT = "checkpoint.pt"
SAVE_EVERY_SECONDS = 20

Progress = Callable[[int, int, float], None]
"""Called with the steps done, the steps in all and the recent loss."""


def train(
    weights: Mapping[str, nn.Parameter],
    backward: Callable[[], Tensor],
    schedule: Schedule,
    folder: Path,
    recipe: str,
    progress: Progress,
    enough: Callable[[int], bool] = lambda done: False,
) -> None:
    """`backward` draws a batch from torch's generator, adds its gradients and returns its loss.

    It ends early once `enough` says so of the steps done.
    A checkpoint in `folder` is continued if it has the same `recipe`. Remove it once the result is saved.
    """
    parameters = list(weights.values())
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), fused=parameters[0].device.type != "mps")
    path, recipe, done = folder / CHECKPOINT, f"{recipe} {schedule}", 0
    if path.exists():
        saved = torch.load(path, map_location="cpu", weights_only=True)
        if saved["recipe"] != recipe:
            raise BadInput(f"{folder} holds unfinished training with other data or options; use a new folder")
        for name, parameter in weights.items():
            parameter.data.copy_(saved["weights"][name])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["done"]
    recent, saved_at = None, time.monotonic()
    for step in range(done, schedule.steps):
        if enough(step):
            break
        torch.manual_seed((schedule.seed * 1_000_003 + step) % 2**63)
        optimizer.param_groups[0]["lr"] = schedule.learning_rate * _rate(step / schedule.steps)
        optimizer.zero_grad()
        loss = backward().item()
        if not math.isfinite(loss):
            raise Unfinished(f"the loss is not a number at step {step + 1}; lower the learning rate")
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        if time.monotonic() - saved_at >= SAVE_EVERY_SECONDS or step + 1 == schedule.steps:
            values = {name: parameter.data for name, parameter in weights.items()}
            state = {
                "recipe": recipe,
                "done": step + 1,
                "weights": values,
                "optimizer": optimizer.state_dict(),
            }
            torch.save(state, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            saved_at = time.monotonic()
        recent = loss if recent is None else 0.98 * recent + 0.02 * loss
        progress(step + 1, schedule.steps, recent)


def _rate(share: float) -> float:
    """Up over the first thirtieth of training, and down over the last half."""
    return min(30 * share + 0.01, 1.0, 2 * (1 - share))
