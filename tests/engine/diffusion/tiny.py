"""Tiny random denoisers and scorers, saved as their makers save the real ones."""

import asyncio
import json

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForMaskedLM

from prism_tui_engine.diffusion import scorer_metadata
from prism_tui_engine.diffusion.model.backbone import load_backbone
from prism_tui_engine.diffusion.model.scorers import Scorer
from tests.support.harness import experiment_async
from tests.support.tiny_models import byte_tokenizer

WIDTH, INNER, VOCABULARY, END, MASK = 32, 48, 264, 256, 258
DREAM = {
    "model_type": "Dream",
    "auto_map": {"AutoConfig": "configuration_dream.DreamConfig", "AutoModel": "modeling_dream.DreamModel"},
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "tie_word_embeddings": False,
}
LLADA = {
    "model_type": "llada",
    "auto_map": {"AutoConfig": "configuration_llada.LLaDAConfig", "AutoModel": "modeling_llada.LLaDAModelLM"},
    "block_type": "llama",
    "activation_type": "silu",
    "layer_norm_type": "rms",
    "rope": True,
    "d_model": WIDTH,
    "mlp_hidden_size": INNER,
    "n_layers": 2,
    "n_heads": 4,
    "n_kv_heads": 4,
    "max_sequence_length": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 5e5,
    "weight_tying": False,
    "embedding_size": VOCABULARY,
}


def load(folder):
    return load_backbone(str(folder), torch.device("cpu"))


def _tokenizer():
    tokenizer = byte_tokenizer(special=["<|mask|>"])
    tokenizer.mask_token = "<|mask|>"
    return tokenizer


def _save(folder, config, shapes):
    draw = np.random.RandomState(0)  # its stream is frozen, unlike torch's
    weights = {
        name: torch.tensor(draw.normal("norm" in name or "ln_f" in name, 0.4, shape), dtype=torch.float32)
        for name, shape in shapes.items()
    }
    _tokenizer().save_pretrained(folder)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    tokens = {"vocab_size": VOCABULARY, "mask_token_id": MASK, "eos_token_id": END, "pad_token_id": END}
    (folder / "config.json").write_text(json.dumps(config | tokens))
    return folder


def save_dream(folder):
    layer = {
        "input_layernorm.weight": WIDTH,
        "post_attention_layernorm.weight": WIDTH,
        "self_attn.o_proj.weight": (WIDTH, WIDTH),
        "mlp.gate_proj.weight": (INNER, WIDTH),
        "mlp.up_proj.weight": (INNER, WIDTH),
        "mlp.down_proj.weight": (WIDTH, INNER),
    }
    for name, size in (("q", WIDTH), ("k", WIDTH // 2), ("v", WIDTH // 2)):
        layer |= {f"self_attn.{name}_proj.weight": (size, WIDTH), f"self_attn.{name}_proj.bias": size}
    shapes = dict.fromkeys(("model.embed_tokens.weight", "lm_head.weight"), (VOCABULARY, WIDTH))
    shapes |= {f"model.layers.{k}.{name}": shape for k in range(2) for name, shape in layer.items()}
    return _save(folder, DREAM, shapes | {"model.norm.weight": WIDTH})


def save_llada(folder, **changes):
    block = dict.fromkeys(("q_proj", "k_proj", "v_proj", "attn_out"), (WIDTH, WIDTH))
    block |= {"attn_norm": WIDTH, "ff_norm": WIDTH, "ff_out": (WIDTH, INNER)}
    block |= dict.fromkeys(("ff_proj", "up_proj"), (INNER, WIDTH))
    shapes = {"wte": (VOCABULARY, WIDTH), "ff_out": (VOCABULARY, WIDTH), "ln_f": WIDTH}
    shapes |= {f"blocks.{k}.{name}": shape for k in range(2) for name, shape in block.items()}
    return _save(folder, LLADA | changes, {f"model.transformer.{k}.weight": v for k, v in shapes.items()})


def save_masked(folder, kind="bert", seed=0, **options):
    tokenizer = _tokenizer()
    tokenizer.chat_template = None
    sizes = {
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "intermediate_size": INNER,
    }
    config = AutoConfig.for_model(
        kind,
        **sizes | {"max_position_embeddings": 128, "initializer_range": 0.3, "pad_token_id": 0} | options,
        vocab_size=VOCABULARY,
    )
    torch.manual_seed(seed)
    AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_scorer(folder, model, questions=(), seed=0, targets=("query", "value"), **options):
    backbone = load(model)
    card = scorer_metadata.ScorerMetadata(
        str(model), backbone.fingerprint, scorer_metadata.Lora(target_modules=targets), **options
    )
    scorer = Scorer(backbone, card, linear_head=card.no_step_embed)
    torch.manual_seed(seed)
    folder.mkdir()
    scorer_metadata.write_card(folder, card, questions)
    save_file(
        {k: 0.05 * torch.randn(v.shape) for k, v in scorer.weights().items()},
        folder / scorer_metadata.WEIGHTS,
    )
    return str(folder)


def write_sums(path, count):
    rows = [{"id": f"p{k}", "problem": f"What is {k} + {k * k}?", "answer": k + k * k} for k in range(count)]
    path.write_text("\n".join(map(json.dumps, rows)))
    return str(path)


def run(path, count=1, variants=None, **settings):
    settings = {"max_tokens": 12, "denoising_steps": 6} | settings
    if "dataset" not in settings:
        settings["dataset"] = write_sums(path.with_suffix(".jsonl"), count)
    return asyncio.run(experiment_async(path, variants, **settings))
