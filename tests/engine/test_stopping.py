import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.core.settling import may_stop, poll
from prism_tui_engine.core.stopping import RULES, AdaptiveConsistency, EarlyStopping, Lead, Tally


def waves(rule, answers):
    sizes = [0]
    while (size := rule.wanted(answers[: sizes[-1]])) > sizes[-1]:
        sizes.append(size)
    return sizes[1:]


@pytest.mark.parametrize(
    ("rule", "answers", "sizes"),
    [
        (Lead(16), "aaa", [3]),
        (Lead(16), "abaaa", [3, 5]),
        (Lead(1), [None], [1]),
        (Lead(2), [None, "a"], [1, 2]),
        (AdaptiveConsistency(16), "aaaa", [4]),
        (AdaptiveConsistency(16), "baaaaaa", [4, 7]),
        (AdaptiveConsistency(6), "ababab", [4, 6]),
        (EarlyStopping(16), "baaaa" + "ccccc", [5, 10]),
        (EarlyStopping(12), [None] * 12, [5, 10, 12]),
    ],
)
def test_waves_are_as_small_as_could_settle_the_vote(rule, answers, sizes):
    assert waves(rule, list(answers)) == sizes


@given(st.sampled_from(list(RULES.values())), st.integers(1, 12), st.data())
def test_waves_end_where_sampling_one_by_one_would(kind, size, data):
    rule = kind(size)
    answers = data.draw(st.lists(st.sampled_from([0, 0, 1, 2, None]), min_size=rule.most, max_size=rule.most))
    first = next(k for k in range(1, rule.most + 1) if rule.wanted(answers[:k]) == k)
    assert waves(rule, answers)[-1] == first


def test_adaptive_consistency_is_the_beta_posterior():
    for second in range(12):
        for first in range(second, 30):
            terms = (  # the integral of p^first (1 - p)^second from 0 to 1/2
                Fraction((-1) ** j * math.comb(second, j), (first + j + 1) * 2 ** (first + j + 1))
                for j in range(second + 1)
            )
            doubt = sum(terms) * (first + second + 1) * math.comb(first + second, first)
            stops = AdaptiveConsistency(64).stops(Tally(first + second, first, second, 0))
            assert stops == (doubt < Fraction(1, 20))


def test_a_lead_that_only_clones_give_is_not_held():
    cloned = poll([0, 0, 0, 1, 1], [1.0] * 5, "aaabc")
    apart = poll([0, 0, 0, 1, 1], [1.0] * 5, "adebc")
    assert not may_stop([cloned, cloned], stop_held=1)
    assert may_stop([apart, apart], stop_held=1)
    assert not may_stop([apart], stop_held=1)


def test_only_the_initial_samples_count_as_agreeing():
    split, copied = poll([0, 1, None], [1.0] * 3, "abc"), poll([0, 0, 0], [1.0] * 3, "aaa")
    assert not may_stop([split, copied], stop_agreed=0.5)
    assert may_stop([split, copied], stop_settled=1)
