from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.core import smc
from prism_tui_engine.diffusion import schedule
from prism_tui_engine.settings import Settings

SCORES = st.lists(st.floats(0, 1), min_size=1, max_size=16)


@pytest.mark.parametrize(
    ("options", "ends"),
    [
        ({}, [64, 128]),
        ({"branch_every": 48}, [48, 96, 128]),
        ({"branch_every": 16, "guide_from": 90}, [96, 112, 128]),
        ({"branch_every": 500}, [128]),
    ],
)
def test_segments_cover_every_step(options, ends):
    assert schedule.segment_ends(Settings(**options)) == ends


@given(SCORES, st.integers(1, 16))
def test_a_cut_shares_the_slots_evenly_among_the_best(scores, keep):
    children = Counter(schedule.top_m(scores, keep))
    assert (children.total(), len(children)) == (len(scores), min(keep, len(scores)))
    assert max(children.values()) - min(children.values()) <= 1
    assert all(s <= min(scores[slot] for slot in children) for k, s in enumerate(scores) if k not in children)


@given(SCORES)
def test_tempering_keeps_half_of_the_effective_size(scores):
    assert smc.ess(schedule.tempered(scores, [1.0] * len(scores))) >= len(scores) / 2 - 1e-6


def test_tempering_takes_the_largest_power_that_does():
    # One weight r times seven others has an ESS of 4 at r = 5.39, which is 90 to the power 0.374.
    assert schedule.tempered([0.9] + [0.01] * 7, [1.0] * 8)[0] == pytest.approx(0.9**0.35)
    assert schedule.tempered([0.6, 0.5], [1.0, 1.0]) == [0.6, 0.5]
