import pytest
import torch

from prism_tui_engine.diffusion.model.backbone import Prompt
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message
from tests.engine.diffusion import tiny
from tests.support.tiny_models import save_tiny_model

PROMPT, SOLUTION = Prompt([11, 22, 33, 44, 55], []), [tiny.MASK, 7, tiny.MASK, tiny.MASK]


@torch.no_grad()
def masked_logits(backbone, prompts):
    canvas = backbone.canvas(prompts, [SOLUTION] * len(prompts))
    wanted = canvas.ids.gather(1, canvas.solution) == backbone.mask
    return backbone.logits(backbone.predictors(backbone.hidden(canvas), canvas, wanted))


@pytest.mark.parametrize(
    ("family", "theirs"), [("dream", [-1.0216, 0.5966, 5.6483]), ("llada", [0.7334, 0.6252, -0.2308])]
)
def test_logits_are_those_that_the_makers_code_gave_on_the_same_weights(folders, family, theirs):
    longer = Prompt([*PROMPT.before, 1, 2, 3], [])
    for prompts in ([PROMPT], [PROMPT, longer]):
        assert masked_logits(tiny.load(folders[family]), prompts)[:3, 9].tolist() == pytest.approx(
            theirs, abs=1e-3
        )


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bert", {}),
        ("roberta", {}),
        ("distilbert", {"hidden_dim": 48}),
        ("albert", {}),
        ("electra", {}),
        ("modernbert", {"bos_token_id": 1, "eos_token_id": 2, "cls_token_id": 1, "sep_token_id": 2}),
        ("deberta-v2", {"legacy": False}),
    ],
)
def test_a_masked_models_logits_at_the_masks_are_those_of_its_whole_forward_pass(tmp_path, kind, options):
    backbone = tiny.load(tiny.save_masked(tmp_path, kind, **options))
    whole = backbone.model(torch.tensor([PROMPT.before + SOLUTION])).logits[0, [5, 7, 8]]
    padded = masked_logits(backbone, [PROMPT, Prompt([9] * 8, [])])[:3]
    torch.testing.assert_close(padded, whole, atol=1e-3, rtol=1e-3)


def test_pieces_join_to_the_text_before_the_end_and_keep_split_characters_whole(folders):
    backbone = tiny.load(folders["dream"])
    tokens = [*backbone.tokenizer.encode("é = 猫"), tiny.END, *backbone.tokenizer.encode("after")]
    pieces = backbone.pieces(tokens)
    assert ("".join(pieces), len(pieces)) == ("é = 猫", len(tokens))


def test_a_chat_model_is_prompted_through_its_template(folders):
    backbone = tiny.load(folders["llada"])
    prompt = backbone.prompt([Message("user", ("Hi",))], 4)
    assert backbone.tokenizer.decode(prompt.before) == "<|turn|>user\nHi<|end|><|turn|>assistant\n"


def test_a_model_without_a_mask_token_is_refused(tmp_path):
    save_tiny_model(tmp_path)
    with pytest.raises(BadInput, match="has no mask token"):
        tiny.load(tmp_path)


def test_a_llada_that_is_not_shaped_like_llama_is_refused(tmp_path):
    with pytest.raises(BadInput, match="its alibi is True"):
        tiny.load(tiny.save_llada(tmp_path, alibi=True))


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(BadInput, match="cannot load the model"):
        tiny.load(tmp_path)
