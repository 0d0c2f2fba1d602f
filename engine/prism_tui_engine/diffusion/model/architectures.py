"""Dream and LLaDA as the transformers architectures that they are, with full attention.

Their makers' own code needs transformers 4, and code that comes with a model is never run here.
"""

import re
from typing import Any

from transformers import LlamaConfig, Qwen2Config

from prism_tui_storage.errors import BadInput

DREAM, LLADA = "Dream", "llada"

LLADA_NAMES = {
    r"model\.transformer\.wte\.": "model.embed_tokens.",
    r"model\.transformer\.ln_f\.": "model.norm.",
    r"model\.transformer\.ff_out\.": "lm_head.",
    r"model\.transformer\.blocks\.": "model.layers.",
    r"\.q_proj\.": ".self_attn.q_proj.",
    r"\.k_proj\.": ".self_attn.k_proj.",
    r"\.v_proj\.": ".self_attn.v_proj.",
    r"\.attn_out\.": ".self_attn.o_proj.",
    r"\.attn_norm\.": ".input_layernorm.",
    r"\.ff_norm\.": ".post_attention_layernorm.",
    r"\.ff_proj\.": ".mlp.gate_proj.",
    r"\.up_proj\.": ".mlp.up_proj.",
    r"\.ff_out\.": ".mlp.down_proj.",
}
_LLAMA_LIKE = {"block_type": "llama", "activation_type": "silu", "layer_norm_type": "rms", "rope": True}
_NOT_IN_LLAMA = (
    "alibi", "attention_layer_norm", "include_bias", "include_qkv_bias", "input_emb_norm", "scale_logits",
    "multi_query_attention",
)  # fmt: skip


def llama_name(name: str) -> str:
    """What Llama calls a weight of LLaDA's. Any other name comes back as it is."""
    if "model.transformer.blocks." in name:
        for pattern, replacement in LLADA_NAMES.items():
            name = re.sub(pattern, replacement, name)
    return name


def dream_config(stated: dict[str, Any]) -> Any:
    foreign = ("model_type", "architectures", "auto_map", "transformers_version")
    shared = {key: value for key, value in stated.items() if key not in foreign}
    return Qwen2Config(**shared | {"is_causal": False, "use_cache": False})


def llada_config(stated: dict[str, Any]) -> Any:
    unlike = [key for key, value in _LLAMA_LIKE.items() if stated.get(key) != value]
    if unlike := unlike + [key for key in _NOT_IN_LLAMA if stated.get(key)]:
        raise BadInput(f"this LLaDA variant is not supported: its {unlike[0]} is {stated.get(unlike[0])!r}")
    return LlamaConfig(
        vocab_size=stated.get("embedding_size") or stated["vocab_size"],
        hidden_size=stated["d_model"],
        intermediate_size=stated.get("mlp_hidden_size") or stated["mlp_ratio"] * stated["d_model"],
        num_hidden_layers=stated["n_layers"],
        num_attention_heads=stated["n_heads"],
        num_key_value_heads=stated.get("n_kv_heads") or stated["n_heads"],
        max_position_embeddings=stated["max_sequence_length"],
        rms_norm_eps=stated["rms_norm_eps"],
        rope_parameters={"rope_type": "default", "rope_theta": stated["rope_theta"]},
        tie_word_embeddings=stated["weight_tying"],
        eos_token_id=stated["eos_token_id"],
        mask_token_id=stated["mask_token_id"],
        use_cache=False,
        is_causal=False,
    )
