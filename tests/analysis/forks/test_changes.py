import re

import pytest

from prism_tui.analysis.forks.changes import change
from prism_tui.analysis.forks.decisions import DecisionKey, facts, first_difference
from prism_tui_storage.reader import Reader
from tests.support.harness import experiment, paced_server


def said(kind, ours, theirs):
    place = DecisionKey(1, kind, 0)
    return change(first_difference({place: ours}, {place: theirs}), ours, theirs)


@pytest.mark.parametrize(
    ("kind", "field", "now", "was", "words"),
    [
        ("move", "accepted", False, True, "the proposal is now rejected"),
        ("move", "probability", 0.25, 1.0, "the chance of acceptance is now 0.25, and was 1"),
        ("move", "score", 0.30001, 0.3, "the parent particle's score is now 0.30001, and was 0.3"),
        ("move", "kind", "explore", "refine", "it is now a fresh attempt, and was a refinement"),
        (
            "move",
            "proposal verdict",
            "correct",
            "incorrect",
            "the proposal's final check is now +1, and was −1",
        ),
        ("resample", "resampled", False, True, "the population is no longer resampled"),
        ("arbitration", "verdict", "B", "neither", "it now goes to slot 5, and went to neither"),
        ("answer", "answer", None, "60", "the answer is now none, and was 60"),
    ],
)
def test_a_change_is_told_with_both_values(kind, field, now, was, words):
    slots = {"slot_a": 2, "slot_b": 5}
    assert said(kind, slots | {field: now}, slots | {field: was}) == words


def test_another_trace_is_not_told_by_its_step_bounds():
    ours, theirs = {"steps": ((0, 1),), "text": "a"}, {"steps": ((0, 2),), "text": "bb"}
    assert said("particle", ours, theirs) == "the trace is another"


def test_every_stored_field_has_words_of_its_own(tmp_path):
    with paced_server() as url:
        reader = Reader(experiment(tmp_path / "run.db", url, 1, particles=4, depth=2, move_perfect=True))
    for place, fields in facts(reader.history(1, 0), reader.text).items():
        for field in fields if place.kind != "tally" else ():
            words = said(place.kind, fields, fields | {field: "other"})
            assert not re.search(r"it differs|_|True|False|None", words), field
