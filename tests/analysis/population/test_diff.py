from hypothesis import given
from hypothesis import strategies as st

from prism_tui.analysis.population.diff import Pair, align, changed_words, hunks

steps = st.lists(
    st.lists(st.sampled_from(["a", "b", "c", "12", "+"]), min_size=1, max_size=4).map(" ".join), max_size=12
)


def test_an_inserted_step_does_not_shift_the_pairs_after_it():
    old = ["Let x be the count.", "Then 2x = 120, so x = 60.", "The answer is 60."]
    new = ["Let  x be the count.", "Read it again, slowly.", "Then 2x = 76, so x = 38.", "The answer is 38."]
    assert align(old, new) == [Pair(0, 0, True), Pair(None, 1), Pair(1, 2), Pair(2, 3)]


def test_unlike_steps_in_one_gap_stand_side_by_side():
    assert align(["same", "one thing", "more"], ["same", "quite another"]) == [
        (0, 0, True),
        (1, 1, False),
        (2, None, False),
    ]


def test_long_traces_with_no_step_in_common_are_still_paired():
    old = [f"step {k} gives {k * k} and then {k + 7} more" for k in range(900)]
    new = ["a preface"] + [step + " indeed" for step in old]
    assert align(old, new) == [Pair(None, 0), *(Pair(k, k + 1) for k in range(900))]


@given(steps, steps)
def test_every_step_appears_once_and_in_order(old, new):
    pairs = align(old, new)
    assert [pair.old for pair in pairs if pair.old is not None] == list(range(len(old)))
    assert [pair.new for pair in pairs if pair.new is not None] == list(range(len(new)))
    assert all(old[pair.old] == new[pair.new] for pair in pairs if pair.same)


def test_a_long_step_is_compared_sentence_by_sentence_with_its_formulas_whole():
    old = [f"Line {k} has \\[x = {k}. \n y\\] in it." for k in range(400)]
    new = [*old[:200], "A new thought.", *old[200:]]
    found = list(hunks([" ".join(old)], [" ".join(new)], [Pair(0, 0)]))
    assert [each.pieces[0].text for each in found if each.pieces[0]] == old
    assert [each.pieces for each in found if not each.same] == [(None, ("A new thought.", False, False))]
    assert found[0].pieces[0].first
    assert found[-1].pieces[1].last


@given(st.text("ab. \n$\\[]", max_size=30), st.integers(200, 3000))
def test_no_text_is_lost_when_a_step_is_cut_up(text, times):
    pieces = [each.pieces[0].text for each in hunks([text * times], [], [Pair(0, None)])]
    assert "".join("".join(pieces).split()) == "".join(text.split()) * times


def test_a_number_changes_as_a_whole():
    old, new = "so x = 12.5+3 here", "so x = 12.6+3 here, again"
    removed, added = changed_words(old, new)
    assert [old[a:b] for a, b in removed] == ["12.5"]
    assert [new[a:b] for a, b in added] == ["12.6", ", again"]


@given(steps, steps)
def test_what_is_not_marked_is_the_same_on_both_sides(old, new):
    def rest(text, bounds):
        return [c for k, c in enumerate(text) if c != " " and not any(a <= k < b for a, b in bounds)]

    texts = " ".join(old), " ".join(new)
    left, right = map(rest, texts, changed_words(*texts))
    assert left == right
