"""Dream's and LLaDA's rules for what a step reveals. Every random choice comes from a given uniform draw."""

import torch
from torch import Tensor

from prism_tui_engine.diffusion.states import LLADA_RULES, Sampler

LAST_TIME = 1e-3  # Dream's eps


def candidates(masked: Tensor, step: int, sampler: Sampler) -> tuple[Tensor, Tensor]:
    """The positions that `step`, from 0, may reveal, and how many of them it does in each row."""
    if sampler.unmasking not in LLADA_RULES:
        return masked, (masked.sum(1) * _share(step, sampler.steps)).long()
    block = sampler.block or sampler.length
    steps = sampler.steps // (sampler.length // block)
    begun = torch.arange(sampler.length, device=masked.device) < (step // steps + 1) * block
    quota = block // steps + (step % steps < block % steps)
    return masked & begun, torch.full((len(masked),), quota, device=masked.device)


def worth_predicting(open_: Tensor, quota: Tensor, u: Tensor, step: int, sampler: Sampler) -> Tensor:
    """Rules that ignore confidence choose first, so only their choices need logits."""
    if sampler.unmasking == "origin":
        return open_ & (u <= _share(step, sampler.steps))
    return _highest(u, open_, quota) if sampler.unmasking == "random" else open_ & (quota > 0)[:, None]


def chosen(confidence: Tensor, predicted: Tensor, quota: Tensor, u: Tensor, sampler: Sampler) -> Tensor:
    if sampler.unmasking in ("origin", "random"):
        return predicted
    if sampler.order_temperature and sampler.unmasking not in LLADA_RULES:
        # The top of Gumbel-perturbed logits is a draw without replacement from their softmax.
        confidence = confidence / sampler.order_temperature - (-u.log()).log()
    return _highest(confidence, predicted, quota)


def predict(logits: Tensor, u: Tensor, sampler: Sampler) -> tuple[Tensor, Tensor]:
    """A token and the confidence in it, for each row of logits. `u` is in (0, 1]."""
    chances = (logits / (sampler.temperature or 1.0)).softmax(-1)
    if sampler.top_p < 1:
        ranked, order = chances.sort(descending=True)
        kept = ranked * (ranked.cumsum(-1) - ranked <= sampler.top_p)
        chances = chances.scatter(-1, order, kept / kept.sum(-1, keepdim=True))
    if sampler.temperature:
        cumulative = chances.cumsum(-1)
        tokens = torch.searchsorted(cumulative, u[:, None] * cumulative[:, -1:])
    else:
        tokens = chances.argmax(-1, keepdim=True)
    match sampler.unmasking:
        case "topk_margin":
            confidence = -chances.topk(2).values.diff()
        case "entropy":
            confidence = (chances * (chances + 1e-10).log()).sum(-1, keepdim=True)
        case "low_confidence":  # LLaDA judges by the untempered distribution
            confidence = logits.softmax(-1).gather(-1, tokens)
        case _:
            confidence = chances.gather(-1, tokens)
    return tokens[:, 0], confidence[:, 0]


def _share(step: int, steps: int) -> float:
    """Dream's 1 - s/t, in its single precision, since the quota is rounded down from it."""
    time = torch.linspace(1, LAST_TIME, steps + 1)
    return 1.0 if step == steps - 1 else float(1 - time[step + 1] / time[step])


def _highest(merit: Tensor, among: Tensor, quota: Tensor) -> Tensor:
    rank = merit.masked_fill(~among, -torch.inf).argsort(descending=True, stable=True).argsort()
    return among & (rank < quota[:, None])
