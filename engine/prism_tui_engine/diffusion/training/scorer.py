"""Training a scorer on labelled snapshots, by binary cross-entropy."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from prism_tui_engine.diffusion.model.backbone import Backbone, Prompt
from prism_tui_engine.diffusion.model.scorers import Scorer
from prism_tui_engine.diffusion.samples import Rated
from prism_tui_engine.diffusion.scorer_metadata import (
    WEIGHTS,
    Lora,
    ScorerMetadata,
    question_digest,
    write_card,
)
from prism_tui_engine.diffusion.states import State
from prism_tui_engine.diffusion.training.loop import CHECKPOINT, Progress, train
from prism_tui_engine.diffusion.training.recipes import Recipe
from prism_tui_engine.diffusion.training.snapshots import Source, labels
from prism_tui_storage.errors import BadInput

TOKENS_AT_ONCE = 4096  # gradients are summed over parts of a batch, so that a 7B model fits on one GPU
HELD_OUT_SHARE, HELD_OUT_MOST = 0.1, 2000  # of the problems; of their snapshots
_QUERY_VALUE = (
    "q_proj", "v_proj", "query", "value", "q_lin", "v_lin", "query_proj", "value_proj", "in_proj", "Wqkv",
)  # fmt: skip


class Snapshot(NamedTuple):
    problem: int
    prompt: Prompt
    state: State
    step: int
    label: float
    correct: bool  # how its own trajectory ended


def train_scorer(
    backbone: Backbone, sources: Sequence[Source], recipe: Recipe, folder: Path, progress: Progress
) -> list[Rated]:
    """Save a scorer in `folder`, and try it on the problems that were held out."""
    draw = random.Random(recipe.schedule.seed)
    shuffled = draw.sample(sources, len(sources))
    cut = int(HELD_OUT_SHARE * len(shuffled))
    held_out, snapshots = (_snapshots(backbone, part, recipe) for part in (shuffled[:cut], shuffled[cut:]))
    _check(snapshots, recipe)
    torch.manual_seed(recipe.schedule.seed)
    scorer = Scorer(backbone, _card(backbone, recipe), linear_head=recipe.kind == "orm")
    longest = max(len(each.prompt.before) + len(each.state.tokens) for each in snapshots)
    rows = max(1, TOKENS_AT_ONCE // longest)

    def parts(whole: Sequence[Snapshot]) -> list[Sequence[Snapshot]]:
        return [whole[start : start + rows] for start in range(0, len(whole), rows)]

    def logits(part: Sequence[Snapshot]) -> Tensor:
        solutions = [each.state.tokens_at(each.step, backbone.mask) for each in part]
        return scorer.forward(backbone.canvas([each.prompt for each in part], solutions))

    def backward() -> Tensor:
        batch = [snapshots[k] for k in torch.randint(len(snapshots), (recipe.schedule.batch_size,)).tolist()]
        total = torch.zeros((), device=backbone.device)
        for part in parts(batch):
            targets = total.new_tensor([each.label for each in part])
            loss = binary_cross_entropy_with_logits(logits(part), targets, reduction="sum")
            (loss / len(batch)).backward()
            total += loss.detach() / len(batch)
        return total

    folder.mkdir(parents=True, exist_ok=True)
    data = question_digest(repr([(source.question, len(source.trajectories)) for source in sources]))
    backbone.model.requires_grad_(False)
    with scorer.active(training=True):
        train(scorer.weights(), backward, recipe.schedule, folder, f"{recipe} {scorer.card} {data}", progress)
    write_card(folder, scorer.card, (source.question for source in sources))
    draft = (folder / WEIGHTS).with_suffix(".part")
    save_file({name: weights.data for name, weights in scorer.weights().items()}, draft)
    draft.replace(folder / WEIGHTS)
    (folder / CHECKPOINT).unlink()
    tried = draw.sample(held_out, min(len(held_out), HELD_OUT_MOST))
    with scorer.active(), torch.no_grad():
        scored = [each for part in parts(tried) for each in zip(part, logits(part).tolist(), strict=True)]
    return [Rated(s.problem, s.state.mask_ratio_at(s.step), logit, s.correct) for s, logit in scored]


def _snapshots(backbone: Backbone, sources: Sequence[Source], recipe: Recipe) -> list[Snapshot]:
    every = recipe.snapshot_every if recipe.kind == "prm" else None
    snapshots = []
    for problem, source in enumerate(sources):
        prompt = backbone.prompt(source.messages, len(source.trajectories[0].state.tokens))
        for each in source.trajectories:
            labelled = labels(each, every, fresh=recipe.labels == "rollouts")
            snapshots += [
                Snapshot(problem, prompt, each.state, *pair, each.correct) for pair in labelled.items()
            ]
    return snapshots


def _check(snapshots: Sequence[Snapshot], recipe: Recipe) -> None:
    if len({each.correct for each in snapshots}) < 2:
        outcome = "right" if snapshots[0].correct else "wrong"
        raise BadInput(f"every training sample is {outcome}, so a scorer has nothing to tell apart")
    if len({len(each.state.tokens) for each in snapshots}) > 1:
        raise BadInput("the samples differ in length: collect them with one --max-tokens")
    if recipe.kind == "prm" and all(each.step == each.state.step for each in snapshots):
        mend = "collect them with --rollouts" if recipe.labels == "rollouts" else "lower --snapshot-every"
        raise BadInput(f"the samples give a PRM no masked snapshot to learn from: {mend}")


def _card(backbone: Backbone, recipe: Recipe) -> ScorerMetadata:
    modules = backbone.model.base_model.named_modules()
    linear = (name.removesuffix(".base_layer") for name, m in modules if isinstance(m, torch.nn.Linear))
    names = sorted({name.rpartition(".")[2] for name in linear if "lora_" not in name})
    if not (targets := [name for name in names if recipe.lora_layers == "all" or name in _QUERY_VALUE]):
        raise BadInput(f"{backbone.name} has no layers named as queries and values; use --lora-layers all")
    return ScorerMetadata(
        base_model=backbone.name,
        fingerprint=backbone.fingerprint,
        lora=Lora(dropout=recipe.lora_dropout, target_modules=tuple(targets)),
        causal=recipe.causal,
        pool_strategy="mean" if recipe.pooling == "mean" else "last_token",
        no_mask_aware=recipe.kind == "orm",
        no_step_embed=recipe.kind == "orm",
    )
