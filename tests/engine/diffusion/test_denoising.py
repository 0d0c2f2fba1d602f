from collections import Counter
from typing import get_args

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from prism_tui_engine.diffusion.model import unmasking
from prism_tui_engine.diffusion.model.backbone import Prompt
from prism_tui_engine.diffusion.model.denoising import Start, denoise
from prism_tui_engine.diffusion.states import MASK, Sampler, State, Unmasking, read_state, write_state
from tests.engine.diffusion import tiny
from tests.support.plain_diffusion import plain_sample, same_distribution

PROMPT = Prompt([11, 22, 33, 44, 55], [])
EVENLY = (torch.arange(4000) + 0.5) / 4000


@pytest.fixture(scope="module")
def backbones(folders):
    return {name: tiny.load(folder) for name, folder in folders.items()}


@pytest.mark.parametrize(
    ("family", "steps", "options", "theirs"),
    [
        ("dream", 5, {}, "141 128 143 76 104 104 88 170 64 94 104 143"),
        ("dream", 5, {"unmasking": "topk_margin"}, "141 128 143 76 104 104 88 170 64 94 104 143"),
        ("dream", 5, {"unmasking": "entropy"}, "141 128 143 176 104 143 141 170 64 104 104 143"),
        ("llada", 9, {}, "121 174 28 101 214 69 261 187 187 101 28 170"),
        ("llada", 9, {"block": 4}, "100 71 101 101 138 100 100 100 169 174 72 174"),
    ],
)
def test_greedy_decoding_gives_what_the_makers_sampler_gave(backbones, family, steps, options, theirs):
    [state] = denoise(backbones[family], [Start(PROMPT, None, 0)], Sampler(12, steps, 0, **options), steps)
    assert state.tokens == tuple(map(int, theirs.split()))


@settings(max_examples=25)
@given(
    st.sampled_from(["dream", "llada", "bert"]),
    st.sampled_from(get_args(Unmasking)),
    st.integers(1, 9),
    st.integers(2, 7),
    st.integers(0, 2**31),
)
def test_neither_a_pause_nor_the_batch_changes_a_sample(backbones, family, rule, length, steps, seed):
    backbone, sampler = backbones[family], Sampler(length, steps, 0.7, 0.9, rule, 0.5)
    [whole] = denoise(backbone, [Start(PROMPT, None, seed)], sampler, steps)
    _, half = denoise(
        backbone, [Start(Prompt([5] * 9, []), None, 1), Start(PROMPT, None, seed)], sampler, steps // 2
    )
    [rest] = denoise(backbone, [Start(PROMPT, read_state(write_state(half)), seed)], sampler, steps)
    assert rest == whole
    assert whole.finished
    assert backbone.mask not in whole.tokens
    assert (half.tokens, half.revealed) == (whole.at(half.step).tokens, whole.at(half.step).revealed)


def test_samples_are_distributed_as_a_plain_loops_are_and_a_hotter_samplers_are_not(backbones):
    backbone, sampler = backbones["dream"], Sampler(4, 3, 0.5, order_temperature=0.5)
    torch.manual_seed(0)
    plain = [plain_sample(backbone.model, PROMPT, backbone.mask, sampler, shifted=True) for _ in range(300)]
    starts = [Start(PROMPT, None, seed) for seed in range(300)]
    same, hotter = (
        denoise(backbone, starts, each, 3) for each in (sampler, replace(sampler, temperature=0.8))
    )
    assert same_distribution([state.tokens for state in same], plain) > 0.01
    assert same_distribution([state.tokens for state in hotter], plain) < 0.001


def test_tokens_follow_the_tempered_nucleus():
    logits = torch.tensor([0.1, 0.5, 0.0, 0.3, 0.1]).log().expand(len(EVENLY), -1)
    tokens, confidence = unmasking.predict(logits, EVENLY, Sampler(1, 1, 0.5, 0.9, "maskgit_plus"))
    shares = {token: count / len(EVENLY) for token, count in Counter(tokens.tolist()).items()}
    assert shares == pytest.approx({1: 25 / 34, 3: 9 / 34}, abs=1e-3)
    assert confidence.tolist() == pytest.approx([shares[token] for token in tokens.tolist()], abs=1e-3)


def test_dream_draws_the_position_to_reveal_from_the_softmax_of_confidence():
    confidence = torch.tensor([0.9, 0.2, 0.5]).expand(20_000, -1)
    u = 1 - torch.rand(confidence.shape, generator=torch.Generator().manual_seed(0))
    sampler = Sampler(3, 3, 0.5, 1, "maskgit_plus", 0.5)
    chosen = unmasking.chosen(confidence, confidence > 0, torch.ones(len(u)), u, sampler)
    assert chosen.float().mean(0).tolist() == pytest.approx(
        (confidence[0] / 0.5).softmax(0).tolist(), abs=0.01
    )


def test_logits_are_computed_only_for_the_masks_of_the_open_block(backbones):
    rows = []
    hook = backbones["llada"].model.lm_head.register_forward_hook(lambda *call: rows.append(len(call[2])))
    denoise(backbones["llada"], [Start(PROMPT, None, 0)], Sampler(8, 4, 0, block=4), 4)
    hook.remove()
    assert rows == [4, 2, 4, 2]


def test_a_state_holds_its_earlier_snapshots_and_knows_where_a_branch_parts():
    state = State(3, (5, 6, 7), (2, 1, 3), ("a", "b", "c"))
    branch = State(3, (5, 6, 8), (2, 1, 3), ("a", "b", "d"))
    assert [state.text_at(step) for step in range(4)] == [MASK * 3, f"{MASK}b{MASK}", f"ab{MASK}", "abc"]
    assert (state.parting(branch), state.unlike(branch, 2), state.unlike(branch, 3)) == (3, [], [2])
    assert state.parting(state.at(1)) is None


@pytest.mark.parametrize("reply", ["", "The answer is 4", "[1,[1],[1,2],[]]", "[[0.5,1.0]]", "[" * 5000])
def test_other_replies_are_not_states(reply):
    assert read_state(reply) is None
