"""Trained PRMs in this process. The heads are rebuilt here, so the models' own code is never run."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM, Qwen2Model, Qwen2PreTrainedModel

from prism_tui_engine.backends.local.loading import choose_device, context_length, load_weights
from prism_tui_engine.backends.prm.families import Encoded, encode, reply_of
from prism_tui_engine.core.calls import OVERFLOW, BackendError, Reply, Request
from prism_tui_engine.settings import Settings


class QwenPrm(Qwen2PreTrainedModel):  # type: ignore[misc]
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.model = Qwen2Model(config)
        self.score = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
        self.post_init()


class SkyworkPrm(Qwen2PreTrainedModel):  # type: ignore[misc]
    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.model = Qwen2Model(config)
        self.v_head = nn.ModuleDict({"summary": nn.Linear(config.hidden_size, 1)})
        self.post_init()


_OWN_HEAD = {"qwen": QwenPrm, "skywork": SkyworkPrm}


class InProcessPrm:
    """One trace at a time: a whole trace in one pass already keeps a device busy."""

    free = False

    def __init__(self, settings: Settings, tokenizer: Any, thread: Executor) -> None:
        self._family, self._tokenizer, self._thread = settings.family_of_prm(), tokenizer, thread
        kind = _OWN_HEAD.get(self._family, AutoModelForCausalLM)
        self._model = load_weights(kind, settings.model_for("prm"), choose_device(settings.device))
        self._context = context_length(self._model, tokenizer)

    async def complete(self, request: Request) -> Reply:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._score, request)

    async def gauges(self) -> Mapping[str, float]:
        return {}

    def _score(self, request: Request) -> Reply:
        encoded = encode(self._family, self._tokenizer, request)
        if len(encoded.tokens) > self._context:
            return Reply("", finish_reason=OVERFLOW, prompt_tokens=len(encoded.tokens))
        try:
            return reply_of(self._logits(encoded).float().tolist(), encoded)
        except torch.OutOfMemoryError:
            raise BackendError(
                f"the PRM ran out of memory on {len(encoded.tokens):,} tokens", retry=False
            ) from None

    @torch.inference_mode()
    def _logits(self, encoded: Encoded) -> Any:
        tokens = torch.tensor([encoded.tokens], device=self._model.device)
        hidden = self._model.base_model(tokens, use_cache=False).last_hidden_state[0, encoded.positions]
        if self._family in _OWN_HEAD:
            return (self._model.score if self._family == "qwen" else self._model.v_head.summary)(hidden)
        signs = [self._tokenizer.encode(sign)[-1] for sign in "-+"]
        return self._model.get_output_embeddings()(hidden)[:, signs]
