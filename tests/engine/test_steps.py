from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prism_tui_engine.core.steps import split_steps


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ('Intro <step>a\n\nb</step>\n<STEP i="2"> c </STEP> end', ["a\n\nb", "c"]),
        ("<step>a<step>b", ["a", "b"]),
        ("a\nb\n \t\nc\r\n\r\nd", ["a\nb", "c", "d"]),
        ("\n\na\nb\n\n", ["a", "b"]),
        ("<steps> are x<y", ["<steps> are x<y"]),
        ("<step></step>\n\nreal", ["<step></step>", "real"]),
        (" \n ", []),
    ],
)
def test_steps_come_from_tags_then_blank_lines_then_lines(text, steps):
    assert [str(step) for step in split_steps(text)] == steps


@given(
    st.lists(st.sampled_from(["a", "é", " ", "\n", "\n\n", "\r\n", "<step>", "</step>", "<"])).map("".join)
)
def test_steps_are_ordered_trimmed_parts_of_the_text(text):
    steps = split_steps(text)
    assert all(a.end <= b.start for a, b in pairwise(steps))
    assert all(str(step) and str(step) == str(step).strip() for step in steps)
    if "<step>" not in text:
        assert "".join("".join(map(str, steps)).split()) == "".join(text.split())
