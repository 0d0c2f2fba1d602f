import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prism_tui_engine.answers.extract import extract_answer, extract_code, mentions


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"so \boxed{\frac{1}{\sqrt{2}}}.", r"\frac{1}{\sqrt{2}}"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"\boxed{\left\{ x \right.}", r"\left\{ x \right."),
        (r"\boxed{3} and \fbox{4}", "4"),
        ("\\boxed\n{90}", "90"),
        (r"$\boxed 5$", "5"),
        (r"\boxed{3}. The answer is 4", "3"),
        ("Answer: 380", "380"),
        ("**Answer:** 1,200 apples.", "1,200 apples"),
        ("**Answer**: $18", "$18"),
        ("The answer is 3.5. That was easy.", "3.5"),
        ("The answer is 4. No, the answer is 5, because 2 + 3 = 5.", "5"),
        ("The answer is 5, I think.", "5"),
        ("The answer is 5 (five).", "5"),
        (r"Final Answer: The final answer is $8\sqrt{3}$. I hope it is correct.", r"8\sqrt{3}"),
        ("**Final Answer**\n\\[\nx = 58\n\\]", "x = 58"),
        ("# Answer\n\n284", "284"),
        ("The answer is (C) 4 eV.", "(C)"),
        ("Answer: B. The others break a symmetry.", "B"),
        ("Answer: yes", "yes"),
        ("The answer\xa0is\u202f12\u202fkm.", "12 km"),
        ("The answer is option C", "C"),
        ("__Answer__: *18*,", "18"),
        ("So it is. #### 18", "18"),
        ("2 + 1 = 3\nA: 3", "3"),
        ("#### 1,000\n", "1,000"),
        ("<answer>\n130 dollars\n</answer><|eot_id|>", "130 dollars"),
        (" 18\n", "18"),
        ("$x + 1$", "x + 1"),
    ],
)
def test_a_marked_answer_is_found(reply, answer):
    assert extract_answer(reply) == answer


@pytest.mark.parametrize(
    "reply",
    [
        "",
        r"\boxed{}",
        r"\boxed{\text{ }}",
        r"\boxed{9}, or rather \boxed",
        r"\boxed{9}, or rather \boxed{\frac{1}{2}",
        "#### Step 3",
        "#### 3. Check the result",
        "#### 2\nNow we add the rest",
        "The answer is not clear from this.",
        "The answer is unknown.",
        "The answer is a multiple of 5.",
        "The answer is 5 or 6, depending on the reading.",
        "The answer is:",
        "The answer is A, B or C",
        "<answer>12",
        "16 - 3 = 13",
        "Hello",
        "\\boxed{" + "1" * 3000 + "}",
    ],
)
def test_nothing_is_guessed(reply):
    assert extract_answer(reply) is None


@pytest.mark.parametrize(
    "piece",
    ["\\boxed{", "\\boxed{}", "[THINK]", "answer: $", "answer is \\(", "{", "1", " ", "\\\\frac", "<|"],
)
def test_a_model_stuck_in_a_loop_has_no_answer(piece):
    reply = "Well then " + piece * 100_000
    assert extract_answer(reply) is None
    assert not mentions(reply, "27")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(), st.integers(), st.text(st.characters(exclude_characters="\\<")))
def test_the_last_box_wins_whatever_is_around_it(before, number, after):
    assert extract_answer(f"{before}</think>\\boxed{{{number}}}{after}") == str(number)


@pytest.mark.parametrize(
    ("reply", "gold", "held"),
    [
        ("She has 18 left.", "18", True),
        ("She has $1,800.00 left.", "1800", True),
        ("She has 18 left.", "18.0", True),
        (r"That gives \dfrac{1}{2}", r"\frac{1}{2}", True),
        ("She has 180, 118, 1.18, 18.5 or -18.", "18", False),
        (r"x^{18} + \frac{18}{5} + \frac{5}{18}", "18", False),
        ("<think>18</think>No idea.", "18", False),
        ("Step 2: " + "and so on " * 50, "2", False),
    ],
)
def test_the_gold_answer_is_noticed_only_as_a_whole(reply, gold, held):
    assert mentions(reply, gold) is held


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("Here:\n```python\ndef f(): pass\n```\nUse:\n```python\nf()\n```", "def f(): pass"),
        ("```text\nhi\n```\nThen\n```py\ndef f(): pass\n```<|eot_id|>", "def f(): pass"),
        ("import math\ndef f(): pass\n", "import math\ndef f(): pass"),
        ("```python\nf = lambda: 1\n```", "f = lambda: 1"),
        ("```python\ndef f():\n    ret", None),
        ("I cannot do this.", None),
    ],
)
def test_the_program_is_the_last_block_that_defines_something(reply, code):
    assert extract_code(reply) == code
