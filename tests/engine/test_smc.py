import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.core import smc

scores = st.lists(st.sampled_from([0, 0.15, 0.3, 1]) | st.floats(0, 1), min_size=1, max_size=40)
draws = st.floats(0, 1, exclude_max=True)


def weights_of(values):
    return [smc.weight(value, 0.8) for value in values]


def test_weights_ess_and_acceptance_match_a_worked_case():
    assert smc.weight(0.25, 0.5) == 0.0625
    assert smc.weight(0, 1) == 1e-6
    assert smc.ess([3, 1]) == 1.6
    assert smc.acceptance(0.5, 0.25, 0.5) == 0.25
    assert smc.acceptance(0, 0, 0.8) == smc.acceptance(0.2, 0.9, 0.8) == 1


@given(scores, draws)
def test_systematic_gives_each_slot_its_share_to_within_one(values, u):
    weights = weights_of(values)
    drawn = smc.systematic(weights, u)
    assert len(drawn) == len(weights)
    assert drawn == sorted(drawn)
    for slot, weight in enumerate(weights):
        assert abs(drawn.count(slot) - len(weights) * weight / sum(weights)) <= 1 + 1e-9


def test_systematic_is_unbiased():
    counts = Counter(slot for k in range(1000) for slot in smc.systematic([5, 3, 1.5, 0.5], k / 1000 + 1e-7))
    assert [counts[slot] for slot in range(4)] == [2000, 1200, 600, 200]


@given(st.integers(1, 300), st.floats(0, 1), st.floats(0.05, 5))
def test_equal_weights_never_resample(size, score, t_smc):
    assert not smc.degenerate(smc.ess([smc.weight(score, t_smc)] * size), size, alpha=1)


@pytest.mark.parametrize(("size", "kappa", "cap"), [(10, 0.3, 3), (8, 0.3, 3), (100, 0.07, 7), (1, 0.3, 1)])
def test_the_cap_is_not_raised_by_rounding(size, kappa, cap):
    assert smc.clone_cap(size, kappa) == cap


@given(scores, draws, st.floats(0.01, 1), st.integers(1, 40), st.integers())
def test_the_cap_is_exceeded_only_when_every_text_is_full(values, u, kappa, variety, seed):
    rng, weights = random.Random(seed), weights_of(values)
    texts, cap = [rng.randrange(variety) for _ in values], smc.clone_cap(len(values), kappa)
    drawn = smc.systematic(weights, u)
    kept, refills = smc.cap_copies(drawn, texts, weights, cap, lambda k: rng.random())
    held, before = Counter(texts[slot] for slot in kept), Counter(texts[slot] for slot in drawn)
    assert len(kept) == len(values)
    assert len(refills) == sum(max(0, count - cap) for count in before.values())
    assert max(held.values()) <= cap or all(held[text] >= cap for text in texts)
    assert all(held[text] >= min(count, cap) for text, count in before.items())


def test_the_overflow_is_refilled_in_proportion_to_weight():
    refilled = Counter(
        smc.cap_copies([0, 0, 0], "abc", [100, 3, 1], 2, lambda _, k=k: (k + 0.5) / 400)[0][-1]
        for k in range(400)
    )
    assert refilled == {1: 300, 2: 100}


@given(st.integers(1, 30).flatmap(lambda n: st.lists(st.integers(0, n - 1), min_size=n, max_size=n)))
def test_survivors_keep_their_slots(chosen):
    ancestors = smc.seat(chosen)
    assert sorted(ancestors) == sorted(chosen)
    assert all(ancestors[slot] == slot for slot in chosen)


def test_the_coldest_temperature_does_not_underflow():
    assert math.isclose(smc.ess([smc.weight(0, 0.05)] * 4), 4)
