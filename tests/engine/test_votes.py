import pytest

from prism_tui_engine.core import votes
from prism_tui_engine.core.calls import Reply
from prism_tui_engine.methods.prism_prompts import read_verdict


def winner(rule, groups, scores):
    return votes.ranking(groups, scores, votes.RULES[rule])[0].group


def test_the_three_rules_can_disagree():
    groups, scores = [0, 0, 0, 1, 1, 2, None], [0.1, 0.1, 0.1, 0.6, 0.6, 1, 1]
    assert [winner(rule, groups, scores) for rule in ("majority", "prm-vote", "best-score")] == [0, 1, 2]


def test_ties_go_to_best_score_then_count_then_lowest_slot():
    assert winner("prm-vote", [0, 0, 1], [0.1, 0.2, 0.3]) == 1  # 0.1 + 0.2 is above 0.3 in floating point
    assert winner("prm-vote", [1, 0, 0], [0.5, 0.5, 0]) == 0
    assert winner("majority", [7, 3], [0.5, 0.5]) == 7


@pytest.mark.parametrize(
    ("scores", "arbitrated"),
    [([1, 0.95], True), ([1, 0.94], False), ([0.32, 0.3], False), ([0.32, 0.31], True)],
)
def test_arbitration_needs_a_near_tie_above_the_clamp(scores, arbitrated):
    assert bool(votes.contenders([0, 1], scores, clamp=0.3, near_tie=0.05)) is arbitrated


@pytest.mark.parametrize(
    ("verdict", "scores"),
    [("A", [1, 0.3, 0.2, 0.9]), ("B", [0.3, 1, 0.2, 0.9]), ("NEITHER", [0.3, 0.3, 0.2, 0.9])],
)
def test_every_holder_of_a_losing_answer_is_clamped(verdict, scores):
    assert votes.clamped([0, 1, 1, 2], [1, 1, 0.2, 0.9], 0, 1, verdict, 0.3) == scores


@pytest.mark.parametrize(
    ("reply", "read"),
    [
        (Reply("So **<verdict> b </verdict>**"), ("B", "")),
        (Reply("<verdict>A</verdict> or <verdict>B</verdict>"), ("NEITHER", "several-verdicts")),
        (Reply("A is right"), ("NEITHER", "no-tags")),
        (Reply("", "<verdict>A</verdict>"), ("NEITHER", "all-reasoning")),
        (Reply("<verdict>A</verdict> but wait", finish_reason="length"), ("NEITHER", "cut-off")),
    ],
)
def test_a_malformed_comparison_means_neither(reply, read):
    assert read_verdict(reply) == read
