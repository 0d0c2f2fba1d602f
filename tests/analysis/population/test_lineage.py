import pytest

from prism_tui.analysis.population.lineage import Lineage
from prism_tui.analysis.population.losses import LostTrace, last_loss, rejected_right
from prism_tui.analysis.population.replay import Moment, as_of, timeline
from prism_tui.analysis.population.shares import Answer, distinct_answers, holders
from tests.support.story import Story, lost, lost_chapters


@pytest.fixture
def history():
    return lost().history


def test_each_cell_knows_its_fate(history):
    cell = Lineage(history).cell
    assert [cell(0, slot).offspring for slot in range(4)] == [(), (0, 1), (2,), (3,)]
    assert [cell(0, slot).capped for slot in range(4)] == [0, 1, 0, 0]
    assert [cell(1, slot).cloned for slot in range(4)] == [True, False, False, False]
    assert [cell(1, slot).clamp for slot in range(4)] == [None, None, None, 0.3]
    assert [cell(1, slot).outcome for slot in range(4)] == [None, None, "rejected", "uphill"]
    assert [cell(2, slot).outcome for slot in range(4)] == [None, None, "no_ops", "downhill"]
    assert cell(0, 0).dropped and not cell(2, 0).dropped


def test_a_family_is_ancestors_and_descendants_but_no_siblings(history):
    assert Lineage(history).family(0, 1) == {0: {1}, 1: {0, 1}, 2: {0, 1}}
    assert Lineage(history).family(1, 0) == {0: {1}, 1: {0}, 2: {0}}
    assert Lineage(history).family(0, 0) == {0: {0}}


def test_a_trace_is_born_where_a_proposal_was_last_accepted(history):
    births = [Lineage(history).birth(2, slot) for slot in range(4)]
    assert [(cell.iteration, cell.slot) for cell in births] == [(0, 1), (0, 1), (0, 2), (2, 3)]


def test_a_live_population_has_gaps_whose_parents_are_known():
    story = Story()
    chapters = lost_chapters(story)
    next(chapters), next(chapters)
    lineage = Lineage(story.history)
    assert lineage.sizes == [4, 4]
    assert (lineage.cell(1, 3).particle, lineage.cell(1, 3).parent) == (None, 3)
    assert last_loss(story.history) is None


def test_without_a_resample_nobody_is_dropped_until_the_population_is_complete():
    story = Story("rsa")
    story.begin(story.trace("60"), story.trace("38"))
    story.move(1, 0, story.trace("38"), parent=1)
    assert not Lineage(story.history).cell(0, 0).dropped
    story.move(1, 1, story.trace("38"), sources=(0,))
    story.settle(1)
    assert last_loss(story.history).casualties == (LostTrace(0, 0, "dropped", "untested", None),)


def test_the_last_loss_names_each_right_particle_and_its_cause(history):
    assert last_loss(history) == (1, ((1, 3, "replaced", "label", 3), (0, 0, "dropped", "failure", 0)))
    assert rejected_right(history) == [(1, 2, "rejected", "label", 4)]


@pytest.mark.parametrize(
    ("right", "wrong", "p", "u", "clamps", "cause"),
    [
        ((1, 1), (1, 1), 1.0, 0.9, None, "passed"),
        ((1, 1), (1, -1), 0.15, 0.1, None, "draw"),
        ((1, 1), (1, -1), 0.15, 0.9, None, "overrule"),
        ((1, 1), (1, 0), 1.0, 0.9, {0: 0.3}, "clamp"),
        ((1, -1), (1, 1), 1.0, 0.9, None, "label"),
    ],
)
def test_a_replacement_is_blamed_on_what_allowed_it(right, wrong, p, u, clamps, cause):
    story = Story()
    story.begin(story.trace("60", right))
    story.resample(1, 1, 0.5, clamps=clamps)
    story.move(1, 0, story.trace("38", wrong), p, u, accepted=True)
    story.settle(1)
    assert [casualty.cause for casualty in last_loss(story.history).casualties] == [cause]


@pytest.mark.parametrize(
    ("labels", "drawn", "clamps", "cause"),
    [
        ((1, -1), (1, 1), None, "label"),  # worth 2 × .15/1.15 = .26 copies
        ((1, 0), (1, 1), None, "draw"),  # worth 2 × .45/1.45 = .62
        ((0, 0), (1, 1), None, "score"),  # worth 2 × .3/1.3 = .46
        ((1, 1), (1, 1), {0: 0.3}, "clamp"),
        ((1, 1), (0, 1), None, "cap"),
    ],
)
def test_a_drop_is_blamed_on_what_took_its_weight(labels, drawn, clamps, cause):
    story = Story()
    story.begin(story.trace("60", labels), story.trace("38", (1, 1)))
    story.resample(1, 1, 0.9, ancestors=(1, 1), drawn=drawn, clamps=clamps)
    story.move(1, 0), story.move(1, 1), story.settle(1)
    assert [casualty.cause for casualty in last_loss(story.history).casualties] == [cause]


def test_the_timeline_holds_only_phases_that_happened(history):
    phases = " ".join(f"{t}{phase}" for t, phase in timeline(history))
    assert phases == (
        "0sample 0score 1resample 1propose 1score 1accept 2arbitrate 2resample 2propose 2score 2accept 2vote"
    )


def test_a_past_moment_shows_nothing_of_what_came_after(history):
    def cell(t, phase, *place):
        return Lineage(as_of(history, Moment(t, phase))).cell(*place)

    assert cell(0, "sample", 0, 1).particle.verification is None
    assert (cell(0, "score", 0, 0).offspring, cell(0, "score", 0, 0).particle.weight) == (None, None)
    assert cell(1, "resample", 0, 0).dropped and cell(1, "resample", 1, 3).move is None
    assert cell(1, "propose", 1, 3).move.proposal_score is None
    assert (cell(1, "score", 1, 3).outcome, cell(1, "score", 1, 3).move.u) == ("undecided", None)
    assert (cell(1, "accept", 1, 3).outcome, cell(1, "accept", 1, 3).clamp) == ("uphill", None)
    assert (cell(2, "arbitrate", 1, 3).clamp, cell(2, "arbitrate", 1, 3).offspring) == (0.3, None)
    assert not as_of(history, Moment(2, "accept")).answers
    assert history == lost().history


def test_answers_keep_their_letters_and_are_counted(history):
    answers = distinct_answers(history)
    assert {text: answer.letter for text, answer in answers.items()} == {"60": "A", "38": "B", "45": "C"}
    assert {a.text: count for a, count in holders(history, answers, 1).items()} == {"38": 2, "45": 2}
    assert [Answer(k, "", None).letter for k in (25, 26, 701, 702)] == ["Z", "AA", "ZZ", "AAA"]
