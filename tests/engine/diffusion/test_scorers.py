import json
import math

import pytest
import torch
from safetensors.torch import save_file

from prism_tui_engine.diffusion.model.backbone import Prompt
from prism_tui_engine.diffusion.model.scorers import load_scorer
from prism_tui_storage.errors import BadInput
from tests.engine.diffusion import tiny

PROMPT, SOLUTION = Prompt([11, 22, 33], []), [7, tiny.MASK, 8, tiny.END, 9]
LAYERS = {"dream": "model.layers.{}.self_attn", "llada": "model.transformer.blocks.{}"}


@torch.no_grad()
def logit(scorer, solution=SOLUTION, beside=()):
    prompts = [PROMPT, *beside]
    with scorer.active():
        return scorer(scorer.backbone.canvas(prompts, [solution] * len(prompts)))[0].item()


def save_released(folder, family, backbone, **card):
    """In the layout of the paper's adapters, which name the backbone's layers as its makers do."""
    shapes = {
        "step_proj.0": (256, 256),
        "reward_head.0": (1024, tiny.WIDTH + 256),
        "reward_head.2": (1, 1024),
    }
    shapes = {f"{k}.weight": v for k, v in shapes.items()} | {f"{k}.bias": v[:1] for k, v in shapes.items()}
    for k, layer in enumerate(backbone.model.model.layers):
        for name in ("q_proj", "v_proj"):
            prefix = f"backbone.base_model.model.{LAYERS[family].format(k)}.{name}"
            shapes[f"{prefix}.lora_A.default.weight"] = (16, tiny.WIDTH)
            shapes[f"{prefix}.lora_B.default.weight"] = (getattr(layer.self_attn, name).out_features, 16)
    torch.manual_seed(0)
    weights = {name: 0.1 * torch.randn(shape) for name, shape in shapes.items()}
    save_file(weights, folder / "adapter.safetensors")
    lora = {"r": 16, "alpha": 32, "dropout": 0.05, "target_modules": ["q_proj", "v_proj"]}
    stated = {"base_model": f"makers/{family}", "lora": lora, "release_status": "public release"}
    (folder / "config.json").write_text(json.dumps(stated | card))
    return weights


@pytest.mark.parametrize("family", ["dream", "llada"])
def test_a_released_adapter_scores_as_the_papers_formula_does(folders, tmp_path, family):
    merged = tiny.load(folders[family])
    weights = save_released(tmp_path, family, merged)
    for k, layer in enumerate(merged.model.model.layers):
        for name in ("q_proj", "v_proj"):
            prefix = f"backbone.base_model.model.{LAYERS[family].format(k)}.{name}"
            change = weights[f"{prefix}.lora_B.default.weight"] @ weights[f"{prefix}.lora_A.default.weight"]
            getattr(layer.self_attn, name).weight.data += 2 * change

    def linear(name, x):
        return weights[f"{name}.weight"] @ x + weights[f"{name}.bias"]

    pooled = merged.hidden(merged.canvas([PROMPT], [SOLUTION]))[0, [3, 5]].mean(0)
    angles = 0.2 * 128 * torch.exp(-math.log(10000) * torch.arange(128) / 127)
    ratio = torch.nn.functional.gelu(linear("step_proj.0", torch.cat([angles.sin(), angles.cos()])))
    inner = torch.nn.functional.gelu(linear("reward_head.0", torch.cat([pooled, ratio])))
    scorer = load_scorer(str(tmp_path), tiny.load(folders[family]))
    assert logit(scorer) == pytest.approx(linear("reward_head.2", inner).item(), abs=1e-3)


def test_scorers_change_neither_the_denoiser_nor_each_other(models):
    backbone = tiny.load(models["model"])
    canvas, fingerprint = backbone.canvas([PROMPT], [SOLUTION]), tiny.load(models["model"]).fingerprint
    plain, prm = backbone.hidden(canvas), load_scorer(models["prm"], backbone)
    alone = logit(prm)
    assert logit(load_scorer(models["orm"], backbone)) != alone == logit(prm)
    assert torch.equal(backbone.hidden(canvas), plain)
    assert backbone.fingerprint == fingerprint


@pytest.mark.parametrize(("family", "targets"), [("dream", ("q_proj",)), ("bert", ("query",))])
@pytest.mark.parametrize("causal", [False, True])
def test_only_a_causal_scorer_is_blind_to_later_tokens(folders, tmp_path, family, targets, causal):
    name = tiny.save_scorer(
        tmp_path / "s", folders[family], targets=targets, causal=causal, pool_strategy="last_token"
    )
    scorer = load_scorer(name, tiny.load(folders[family]))
    assert (logit(scorer) == logit(scorer, [*SOLUTION[:-1], 10])) == causal
    assert logit(scorer, beside=[Prompt([1] * 9, [])]) == pytest.approx(logit(scorer), abs=1e-4)


def test_a_scorer_from_other_weights_of_the_same_shape_is_refused(models, tmp_path):
    with pytest.raises(BadInput, match="is from another backbone"):
        load_scorer(models["prm"], tiny.load(tiny.save_masked(tmp_path, seed=1)))


@pytest.mark.parametrize(
    ("card", "message"),
    [
        ({"base_model": "GSAI-ML/LLaDA-8B-Base"}, "another backbone.*LLaDA-8B-Base"),
        ({"reward_hidden": 8}, "does not fit.*reward_head"),
        ({"pool_strategy": "max"}, "does not describe a scorer"),
    ],
)
def test_a_released_adapter_that_does_not_match_is_refused(folders, tmp_path, card, message):
    backbone = tiny.load(folders["dream"])
    save_released(tmp_path, "dream", backbone, **card)
    with pytest.raises(BadInput, match=message):
        load_scorer(str(tmp_path), backbone)
