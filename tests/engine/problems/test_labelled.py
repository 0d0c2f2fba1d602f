import json

import pytest

from prism_tui_engine.problems import load_problems
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput


def load(path):
    return load_problems(Settings(dataset=str(path)), labelled=True)


@pytest.fixture
def details(tmp_path):
    def read(**row):
        (path := tmp_path / "steps.jsonl").write_text(
            json.dumps({"problem": "Why?", "steps": ["a", "b", "c"]} | row)
        )
        return load(path)[0].details

    return read


@pytest.mark.parametrize(
    ("row", "first_error", "ratings"),
    [
        ({"label": -1}, None, []),
        ({"label": 0}, 1, []),
        ({"Label ": "2.0"}, 3, []),
        ({"model_output_solution_first_error_step": 1}, 1, []),
        ({"model_output_solution_first_error_step": "N/A"}, None, []),
        ({"rating": [1, 0, "+1"]}, None, [1, 0, 1]),
        ({"ratings": [1, -1, None]}, 2, [1, -1]),
    ],
)
def test_each_form_counts_its_first_error_from_1(details, row, first_error, ratings):
    assert details(**row) == {"steps": ["a", "b", "c"], "first_error": first_error, "ratings": ratings}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({}, "no column holds the labels"),
        ({"label": 3}, "from 0 to 2"),
        ({"label": None}, "from 0 to 2"),
        ({"label": True}, "from 0 to 2"),
        ({"rating": [1, 1]}, "3 steps, and 'rating' rates 2"),
        ({"rating": [1, 2, 1]}, "holds '2'"),
        ({"label": 0, "steps": "a b"}, "must be a list"),
        ({"label": 0, "steps": ["a", " "]}, "step 2 is empty"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(details, row, cause):
    with pytest.raises(BadInput, match=f"line 1: .*{cause}"):
        details(**row)


def test_the_public_sets_are_read_whole(shared):
    for path in (shared / "data/steps").glob("*.jsonl"):
        rows = [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]
        flawed = sum(
            row.get("label", -1) >= 0 or row.get("model_output_solution_correctness") == "wrong"
            for row in rows
        )
        problems = load(path)
        assert (len(problems), sum(bool(p.details["first_error"]) for p in problems)) == (len(rows), flawed)
