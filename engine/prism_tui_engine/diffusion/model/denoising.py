"""Denoising a batch of states, of any problems, from one step to a later one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from prism_tui_engine.diffusion.model import architectures, unmasking
from prism_tui_engine.diffusion.model.backbone import Backbone, Canvas, Prompt
from prism_tui_engine.diffusion.states import Sampler, State

LOGITS_AT_ONCE = {"cpu": 2**23, "cuda": 2**27, "mps": 2**25}  # all of a 7B batch's would take tens of GB


class Start(NamedTuple):
    prompt: Prompt
    state: State | None  # None is fully masked
    seed: int


@torch.inference_mode()
def denoise(
    backbone: Backbone,
    starts: Sequence[Start],
    sampler: Sampler,
    until: int,
    passed: Callable[[], None] = lambda: None,
) -> list[State]:
    """Take states that are all at one step on to step `until`. `passed` runs after each forward pass.

    A row's draws depend only on its seed and the step, so neither its batch nor a pause changes them.
    """
    if sampler.unmasking == "auto":
        llada = backbone.family == architectures.LLADA or sampler.block
        sampler = replace(sampler, unmasking="low_confidence" if llada else "maskgit_plus")
    size = sampler.length
    states = [start.state or State(0, (0,) * size, (0,) * size, ("",) * size) for start in starts]
    first = states[0].step
    solutions = [state.tokens_at(first, backbone.mask) for state in states]
    canvas = backbone.canvas([start.prompt for start in starts], solutions)
    revealed = canvas.ids.new_tensor([state.revealed for state in states])
    draws = [np.random.default_rng(s.seed).random((until, 2, size), np.float32)[first:] for s in starts]
    uniforms = (1 - torch.from_numpy(np.stack(draws, 2))).to(backbone.device)
    for step, (token_u, order_u) in enumerate(uniforms, first):
        hidden = backbone.hidden(canvas)
        passed()
        open_, quota = unmasking.candidates(revealed == 0, step, sampler)
        wanted = unmasking.worth_predicting(open_, quota, order_u, step, sampler)
        if wanted.any():
            tokens, confidence = _predict(backbone, hidden, canvas, wanted, token_u, sampler)
            chosen = unmasking.chosen(confidence, wanted, quota, order_u, sampler)
            canvas.ids.scatter_(1, canvas.solution, tokens.where(chosen, canvas.tokens))
            revealed[chosen] = step + 1
    rows = zip(canvas.tokens.tolist(), revealed.tolist(), strict=True)
    return [State(until, tuple(row), tuple(when), backbone.pieces(row)).at(until) for row, when in rows]


def _predict(
    backbone: Backbone, hidden: Tensor, canvas: Canvas, wanted: Tensor, u: Tensor, sampler: Sampler
) -> tuple[Tensor, Tensor]:
    at_once = max(1, LOGITS_AT_ONCE[backbone.device.type] // backbone.model.config.vocab_size)
    predictors = backbone.predictors(hidden, canvas, wanted)
    parts = []
    for states, draws in zip(predictors.split(at_once), u[wanted].split(at_once), strict=True):
        logits = backbone.logits(states)
        logits[:, backbone.mask] = -torch.inf  # so that the last step leaves nothing masked
        parts.append(unmasking.predict(logits, draws, sampler))
    tokens, confidence = torch.zeros_like(canvas.solution), torch.zeros_like(u)
    tokens[wanted], confidence[wanted] = (torch.cat(part) for part in zip(*parts, strict=True))
    if not confidence.isfinite().all():
        raise FloatingPointError("its logits are not numbers")
    return tokens, confidence
