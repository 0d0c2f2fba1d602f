import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui.analysis.metrics import mean_auc, roc_auc


@given(st.lists(st.tuples(st.sampled_from([0.0, 0.2, 0.5, 0.51, 1.0]), st.booleans()), max_size=30))
def test_auc_is_the_share_of_pairs_in_the_right_order(scored):
    wins = [(a > b) + (a == b) / 2 for a, right in scored if right for b, other in scored if not other]
    assert roc_auc(scored) == (pytest.approx(sum(wins) / len(wins)) if wins else None)


def test_knowing_which_problems_are_easy_helps_only_the_pooled_auc():
    easy, hard = [(0.9, True)] * 3 + [(0.9, False)], [(0.1, True)] + [(0.1, False)] * 3
    assert roc_auc(easy + hard) == 0.75
    assert mean_auc(map(roc_auc, [easy, hard, [(1.0, True)]])) == 0.5
