import ast
import json
import operator
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from prism_tui_engine.verifiers.arithmetic import find_sums, read_number


@pytest.mark.parametrize(
    ("step", "holds"),
    [
        ("Books: 13 * 18 = 234", [True]),
        ("Books: 13 x 18 = 244.", [False]),
        ("13 shelves × 18 books = 234 books", [True]),
        ("5 apples + 1 apple = 7 apples", [False]),
        (r"\[ \frac{3}{4} \cdot \$1{,}200 = \boxed{900} \]", [True]),
        ("- **1,284 − 497 = 787**, so 787 + 168 = 965", [True, False]),
        ("2) 20 - 8 = 12", [True]),
        ("26 - 478 = -452", [True]),
        ("137 - 26 * 19 = 137 - 464 = 203", [False, False]),
        ("3 * 4 = 12 + 5 = 17", [True, True]),
        ("3 * 4 = 12 + 5", [False]),
        ("10 / 3 = 3.33 and 2 / 3 = 0.67 but 2 / 3 = 0.68", [True, True, False]),
        ("7 / 2 = 3", [False]),
        ("0.1 + 0.2 = 0.3", [True]),
        ("20% * 50 = 10; 15 / 60 = 25%; 15 / 60 * 100 = 25%", [True, True, True]),
        ("-2^2 = -4, 2^3^2 = 512, 2**-1 = 0.5", [True, True, True]),
        ("Week 2 = 3 + 4 = 7", [True]),
        ("she has 48/2 = <<48/2=24>>24", [True]),
    ],
)
def test_sums_are_found_and_recomputed(step, holds):
    assert [found.holds for found in find_sums(step)] == holds


@pytest.mark.parametrize(
    "step",
    [
        "2x + 3 + 4 = 10",
        "total - 3 + 4 = 9",
        "20% of 50 + 3 = 13",
        "2 hours + 30 minutes = 150 minutes",
        "3:30 + 1 = 4:30",
        "1 1/2 + 1 = 2.5",
        "7 / 2 = 3, with a remainder of 1",
        r"1 / 9 = 0.\overline{1}",
        "1st - 5 = 6th",
        "sqrt(9 + 7) = 4",
        "3! + 1 = 7",
        "1 + 2 <= 4",
        "1 + 2 + ... + 9 = 45",
        "1 / 0 = 1",
        "9^9^9^9 = 1",
        "(" * 5000 + "1 + 1" + ")" * 5000 + " = 3",
        "9" * 50000 + " + 1 = 3",
        "__import__('os').getpid() + 1 = 2",
    ],
    ids=lambda step: step[:30],
)
def test_what_cannot_be_read_with_certainty_is_left_unjudged(step):
    assert find_sums(step) == []


@pytest.mark.parametrize(
    ("answer", "value"),
    [
        ("$1,250", 1250),
        (r"\frac{3}{4}", Fraction(3, 4)),
        ("12 apples", 12),
        ("25%", 25),
        ("-3.5", -3.5),
        ("B", None),
    ],
)
def test_an_answer_is_read_as_a_number(answer, value):
    assert read_number(answer) == value


def exact(node):
    if isinstance(node, ast.Constant):
        return Fraction(node.value)
    apply = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
    return apply[type(node.op)](exact(node.left), exact(node.right))


def joined(inner):
    shapes = st.sampled_from(["{} {} {}", "({} {} {})", "{}{}{}"])
    return st.builds(str.format, shapes, inner, st.sampled_from("+-*/"), inner)


@given(joined(st.recursive(st.integers(0, 9999).map(str), joined, max_leaves=5)), st.integers(-2, 2))
def test_a_sum_holds_exactly_when_pythons_parser_agrees(expression, error):
    try:
        value = exact(ast.parse(expression, mode="eval").body)
    except ZeroDivisionError:
        assume(False)
    (found,) = find_sums(f"So we get: {expression} = {value + error}.")
    assert (found.holds, found.result) == (error == 0, value + error)


@given(
    st.lists(st.sampled_from([*"0123456789+-*/^=(){}%.,\\ \nx²٣", r"\frac", "of", "**"])).map("".join)
    | st.text()
)
def test_no_text_hides_a_wrong_sum_on_a_later_line(text):
    assert not find_sums(text + ".\n\nThen: 2 + 2 = 5")[-1].holds


def test_steps_that_people_rated_sound_are_hardly_ever_called_wrong(shared):
    judged = []
    for line in (shared / "data/steps/processbench_gsm8k.jsonl").read_text().splitlines():
        row = json.loads(line)
        sound = row["steps"] if row["label"] < 0 else row["steps"][: row["label"]]
        judged += [found.holds for step in sound for found in find_sums(step)]
    assert len(judged) > 400 and all(judged)
