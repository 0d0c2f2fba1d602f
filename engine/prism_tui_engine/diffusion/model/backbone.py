"""The model that a denoiser and its scorers share: tokens in, hidden states and logits out."""

import copy
import hashlib
from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
import transformers
from tokenizers.decoders import DecodeStream
from torch import Tensor
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from prism_tui_engine.backends.local.loading import context_length, load_tokenizer, load_weights, loading
from prism_tui_engine.diffusion.model import architectures
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message


class Prompt(NamedTuple):
    """The tokens on either side of a solution."""

    before: list[int]
    after: list[int]


class Canvas(NamedTuple):
    """Solutions of one length, each inside its prompt, padded on the right."""

    ids: Tensor  # row, position
    real: Tensor | None  # False on padding; None without any
    solution: Tensor  # row, token of the solution: its position

    @property
    def tokens(self) -> Tensor:
        """Those of the solutions."""
        return self.ids.gather(1, self.solution)


class Backbone:
    def __init__(self, name: str, model: Any, tokenizer: Any, family: str = "") -> None:
        self.name, self.model, self.tokenizer, self.family = name, model, tokenizer, family
        self.device: torch.device = model.device
        stated = model.config if family else tokenizer
        self.mask = _mask_of(name, stated)
        self.end: int | None = tokenizer.sep_token_id if stated.eos_token_id is None else stated.eos_token_id
        self.context = min(context_length(model, tokenizer), tokenizer.model_max_length)
        self._special = {token for token, entry in tokenizer.added_tokens_decoder.items() if entry.special}
        self._head = model.lm_head if family else _head_of(model)

    @cached_property
    def fingerprint(self) -> str:
        """Of some weights of every layer, rounded so that it is the same in any precision."""
        digest = hashlib.sha256()
        for name, weights in self.model.base_model.named_parameters():
            if "lora_" not in name:
                digest.update(repr(weights.detach().flatten()[-64:].bfloat16().tolist()).encode())
        return digest.hexdigest()[:16]

    def prompt(self, messages: Sequence[Message], length: int) -> Prompt:
        """Encode the messages, leaving room for a solution of `length` tokens."""
        if self.tokenizer.chat_template:
            turns = [{"role": message.role, "content": message.text} for message in messages]
            text = self.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
            prompt = Prompt(self.tokenizer.encode(text, add_special_tokens=False), [])
        else:
            encoded = self.tokenizer("\n\n".join(m.text for m in messages), return_special_tokens_mask=True)
            ids, added = encoded["input_ids"], encoded["special_tokens_mask"]
            cut = len(ids) - (added[::-1].index(0) if 0 in added else 0)
            prompt = Prompt(ids[:cut], ids[cut:])
        if (size := len(prompt.before) + len(prompt.after)) + length > self.context:
            raise BadInput(
                f"a prompt of {size:,} tokens and a solution of {length:,} do not fit in the "
                f"{self.context:,} that {self.name} takes; shorten the problem or lower --max-tokens"
            )
        return prompt

    def canvas(self, prompts: Sequence[Prompt], solutions: Sequence[Sequence[int]]) -> Canvas:
        rows = [[*p.before, *s, *p.after] for p, s in zip(prompts, solutions, strict=True)]
        sizes = [len(row) for row in rows]
        width, padding = max(sizes), self.tokenizer.pad_token_id or 0
        ids = torch.tensor([row + [padding] * (width - len(row)) for row in rows], device=self.device)
        positions = torch.arange(width, device=self.device)
        real = None if min(sizes) == width else positions < ids.new_tensor(sizes)[:, None]
        starts = ids.new_tensor([len(prompt.before) for prompt in prompts])
        return Canvas(ids, real, starts[:, None] + positions[: len(solutions[0])])

    def hidden(self, canvas: Canvas, *, causal: bool = False) -> Tensor:
        """One forward pass for each row: the last layer's states."""
        attention = canvas.real
        if causal:  # padding is on the right, so no real token sees it
            rows, width = canvas.ids.shape
            lowest = torch.finfo(self.model.dtype).min
            ahead = torch.full((width, width), lowest, dtype=self.model.dtype, device=self.device).triu(1)
            attention = ahead.expand(rows, 1, width, width)
        states: Tensor = self.model.base_model(input_ids=canvas.ids, attention_mask=attention)[0]
        return states

    def predictors(self, hidden: Tensor, canvas: Canvas, wanted: Tensor) -> Tensor:
        """The hidden states that predict the wanted tokens. Dream's stand one position to the left."""
        rows, tokens = wanted.nonzero(as_tuple=True)
        return hidden[rows, canvas.solution[rows, tokens] - int(self.family == architectures.DREAM)]

    def logits(self, predictors: Tensor) -> Tensor:
        logits: Tensor = self._head(predictors)
        return logits.float()

    def pieces(self, tokens: Sequence[int]) -> tuple[str, ...]:
        """Each token's share of the text. A character that spans tokens goes to the last of them."""
        stream, inner = DecodeStream(), self.tokenizer.backend_tokenizer
        size = tokens.index(self.end) if self.end is not None and self.end in tokens else len(tokens)
        hidden = self._special | {self.mask}
        pieces = ["" if token in hidden else stream.step(inner, token) or "" for token in tokens[:size]]
        return (*pieces, *[""] * (len(tokens) - size))


def load_backbone(name: str, device: torch.device) -> Backbone:
    with loading(name):
        stated, _ = transformers.PreTrainedConfig.get_config_dict(name)
    family = stated.get("model_type")
    if family == architectures.DREAM:
        config = architectures.dream_config(stated)
        tokenizer = load_tokenizer(name, transformers.Qwen2Tokenizer)
        model = load_weights(transformers.Qwen2ForCausalLM, name, device, config=config)
    elif family == architectures.LLADA:
        config, names = architectures.llada_config(stated), architectures.LLADA_NAMES
        tokenizer = load_tokenizer(name, transformers.PreTrainedTokenizerFast)
        model = load_weights(transformers.LlamaForCausalLM, name, device, config=config, key_mapping=names)
    else:
        family, tokenizer = "", load_tokenizer(name)
        _mask_of(name, tokenizer)  # before the weights are downloaded
        model = load_weights(transformers.AutoModelForMaskedLM, name, device)
    return Backbone(name, model, tokenizer, family)


def _mask_of(name: str, stated: Any) -> int:
    if stated.mask_token_id is None:
        raise BadInput(f"{name} has no mask token, so it cannot denoise; use Dream, LLaDA or a masked model")
    return int(stated.mask_token_id)


def _head_of(model: Any) -> Any:
    """A masked model's output head. Architectures name it differently, so this is the model with no body."""

    class Bypass(SimpleNamespace):
        def __call__(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
            return BaseModelOutputWithPoolingAndCrossAttentions(last_hidden_state=inputs_embeds)

    body = model.base_model
    reused = {id(part): part for part in (*model.children(), *model.parameters())}
    bypass = Bypass(**dict(body.named_children()))  # some heads borrow the body's embeddings
    headless = copy.deepcopy(model, reused | {id(body): bypass})
    return lambda states: headless(inputs_embeds=states[None]).logits[0]
