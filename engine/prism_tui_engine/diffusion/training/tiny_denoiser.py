"""Training the study's denoiser: a two-layer BERT, on the masked diffusion objective."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
import transformers
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor
from transformers import BertConfig, BertForMaskedLM, PreTrainedTokenizerFast

from prism_tui_engine.answers.extract import extract_answer
from prism_tui_engine.diffusion.model.backbone import Backbone, Prompt
from prism_tui_engine.diffusion.model.denoising import Start, denoise
from prism_tui_engine.diffusion.states import Sampler
from prism_tui_engine.diffusion.training.loop import CHECKPOINT, Progress, train
from prism_tui_engine.diffusion.training.recipes import Schedule
from prism_tui_engine.diffusion.training.tiny_task import SOLUTION_TOKENS, WORDS, Chain

ENOUGH = 0.5  # a better model would leave the methods little to gain
TRIAL, TRIAL_EVERY = 500, 100  # problems, and steps
_SPECIAL = {"mask_token": "[MASK]", "eos_token": "[END]", "unk_token": "[UNK]"}
_VOCABULARY = {word: token for token, word in enumerate((*_SPECIAL.values(), *WORDS))}


def train_denoiser(
    chains: Sequence[Chain], sampler: Sampler, schedule: Schedule, folder: Path, progress: Progress
) -> float:
    """Save a masked language model that transformers loads like any other. Returns a sample's accuracy."""
    torch.manual_seed(schedule.seed)
    model, tokenizer = _model(), _tokenizer()
    backbone, trial, chains = Backbone(str(folder), model, tokenizer), chains[:TRIAL], chains[TRIAL:]
    data = torch.tensor([_tokens((*chain.question(), *chain.solution())) for chain in chains])

    def accuracy() -> float:
        starts = [Start(Prompt(_tokens(chain.question()), []), None, k) for k, chain in enumerate(trial)]
        samples = zip(denoise(backbone, starts, sampler, sampler.steps), trial, strict=True)
        return fmean(extract_answer(state.text) == str(chain.values()[-1]) for state, chain in samples)

    def enough(done: int) -> bool:
        return done >= schedule.steps / 2 and done % TRIAL_EVERY == 0 and accuracy() >= ENOUGH

    def backward() -> Tensor:
        truth = data[torch.randint(len(data), (schedule.batch_size,))]
        masked = torch.rand(truth.shape) < 0.05 + 0.95 * torch.rand(len(truth), 1)
        masked[:, :-SOLUTION_TOKENS] = False
        hidden = model.bert(truth.masked_fill(masked, tokenizer.mask_token_id)).last_hidden_state
        loss = torch.nn.functional.cross_entropy(model.cls(hidden[masked]), truth[masked])
        loss.backward()
        return loss

    folder.mkdir(parents=True, exist_ok=True)
    train(dict(model.named_parameters()), backward, schedule, folder, str(len(chains)), progress, enough)
    transformers.logging.disable_progress_bar()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    (folder / CHECKPOINT).unlink(missing_ok=True)
    return accuracy()


def _tokens(words: Sequence[str]) -> list[int]:
    return [_VOCABULARY[word] for word in words]


def _model() -> Any:
    config = BertConfig(
        vocab_size=len(_VOCABULARY),
        hidden_size=64,
        intermediate_size=192,
        num_hidden_layers=2,
        num_attention_heads=4,
        max_position_embeddings=32,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        initializer_range=0.08,
        pad_token_id=None,
    )
    return BertForMaskedLM(config)


def _tokenizer() -> Any:
    inner = Tokenizer(models.WordLevel(_VOCABULARY, _SPECIAL["unk_token"]))
    words = "|".join(map(re.escape, sorted(WORDS, key=len, reverse=True)))
    inner.pre_tokenizer = pre_tokenizers.Split(Regex(words), "isolated")
    inner.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=inner, **_SPECIAL)
