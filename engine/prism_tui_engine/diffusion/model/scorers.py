"""A scorer: LoRA adapters on the denoiser's own frozen weights, pooling, and a head."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from prism_tui_engine.diffusion.model.architectures import llama_name
from prism_tui_engine.diffusion.model.backbone import Backbone, Canvas
from prism_tui_engine.diffusion.scorer_metadata import WEIGHTS, ScorerMetadata, read_card, scorer_folder
from prism_tui_storage.errors import BadInput

_numbers = count()


class Scorer(nn.Module):
    """Call it inside `active()`. Outside, the backbone is the plain denoiser again."""

    def __init__(self, backbone: Backbone, card: ScorerMetadata, *, linear_head: bool) -> None:
        super().__init__()
        self.backbone, self.card = backbone, card
        self._adapter = f"scorer{next(_numbers)}"
        body, lora = backbone.model.base_model, card.lora
        targets = list(lora.target_modules)
        config = LoraConfig(
            r=lora.r, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules=targets
        )
        vars(body).pop("peft_config", None)  # or peft warns of a second adapter, which is meant
        inject_adapter_in_model(config, body, self._adapter)
        self._layers = [module for module in body.modules() if isinstance(module, LoraLayer)]
        width = backbone.model.config.hidden_size
        if not card.no_step_embed:
            self.step_proj = nn.Sequential(nn.Linear(card.step_embed_dim, card.step_embed_dim), nn.GELU())
            width += card.step_embed_dim
        self.reward_head: nn.Module = nn.Linear(width, 1 if linear_head else card.reward_hidden)
        if not linear_head:
            self.reward_head = nn.Sequential(self.reward_head, nn.GELU(), nn.Linear(card.reward_hidden, 1))
        self.to(backbone.device)
        for weights in self.weights().values():
            weights.data = weights.data.float()
        self._switch(on=False)

    def weights(self) -> dict[str, nn.Parameter]:
        """All that is trained, under the released adapters' names."""
        mark = f".{self._adapter}."
        adapters = {
            "backbone.base_model.model." + name.replace(mark, ".default."): weights
            for name, weights in self.backbone.model.named_parameters()
            if mark in name
        }
        return adapters | dict(self.named_parameters())

    @contextmanager
    def active(self, *, training: bool = False) -> Iterator[None]:
        self._switch(on=True, training=training)
        try:
            yield
        finally:
            self._switch(on=False)

    def forward(self, canvas: Canvas) -> Tensor:
        """The logit that each row ends right."""
        hidden = self.backbone.hidden(canvas, causal=self.card.causal)
        masked = canvas.tokens == self.backbone.mask
        pooled = torch.ones_like(masked) if self.card.no_mask_aware else ~masked
        if self.backbone.end is not None:
            pooled &= (canvas.tokens == self.backbone.end).cumsum(1) == 0
        rows = torch.arange(len(hidden), device=hidden.device)
        if self.card.pool_strategy == "last_token":
            features = hidden[rows, (canvas.solution * pooled).amax(1)].float()
        else:
            shares = pooled / pooled.sum(1, keepdim=True).clamp(min=1)
            features = (hidden[rows[:, None], canvas.solution] * shares[..., None]).sum(1)
        if not self.card.no_step_embed:
            ratio = _sinusoids(masked.float().mean(1), self.card.step_embed_dim)
            features = torch.cat([features, self.step_proj(ratio)], -1)
        logits: Tensor = self.reward_head(features)
        return logits[:, 0]

    def _switch(self, *, on: bool, training: bool = False) -> None:
        for layer in self._layers:
            layer.set_adapter(self._adapter)
            layer.enable_adapters(on)
            layer.lora_dropout.train(training)


def load_scorer(name: str, backbone: Backbone) -> Scorer:
    folder = scorer_folder(name)
    card = read_card(folder)
    _check_backbone(name, card, backbone)
    try:
        saved = {llama_name(key): value for key, value in load_file(folder / WEIGHTS).items()}
        scorer = Scorer(backbone, card, linear_head="reward_head.weight" in saved)
    except (SafetensorError, ValueError) as error:
        raise BadInput(f"cannot load the scorer {name} onto {backbone.name}: {error}") from error
    own = scorer.weights()
    shapes = [{(key, value.shape) for key, value in weights.items()} for weights in (own, saved)]
    if unlike := shapes[0] ^ shapes[1]:
        raise BadInput(f"the scorer {name} does not fit {backbone.name}: they differ at {min(unlike)[0]}")
    for key, weights in own.items():
        weights.data.copy_(saved[key])
    return scorer


def _check_backbone(name: str, card: ScorerMetadata, backbone: Backbone) -> None:
    if card.fingerprint:
        same = card.fingerprint == backbone.fingerprint
    else:
        same = Path(card.base_model).name.casefold() in backbone.name.casefold()
    if not same:
        raise BadInput(
            f"the scorer {name} is from another backbone: it was trained on the weights of "
            f"{card.base_model}, and {backbone.name} has others; train one with prism-tui train-scorer"
        )


def _sinusoids(ratio: Tensor, width: int) -> Tensor:
    """The paper's embedding of the mask ratio, which it scales by 128."""
    rates = torch.linspace(0, -math.log(10_000), width // 2, device=ratio.device).exp()
    angles = 128 * ratio[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], -1)
