import pytest

from prism_tui_engine.answers.grader import Grader
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.running.grading import Equivalence


def listed(gold, *options):
    return Problem("", "Which?", gold, {"options": list(options)})


INLINE = "Which is prime? (A) 4 (B) 6 (C) 7 (D) 9"


@pytest.mark.parametrize(
    ("problem", "reply", "right"),
    [
        (listed("C", "4", "6", "7", "9"), r"\boxed{7}", True),
        (listed("C", "4", "6", "7", "9"), r"\boxed{9}", False),
        (listed("C", "4", "6", "7", "9"), r"\boxed{7}. The answer is D.", False),
        (listed("B", "$1$", r"$\frac12$"), r"\boxed{0.5}", True),
        (listed("B", "ions", "free radicals"), r"\boxed{\text{Free radicals}}", True),
        (listed("A", "5 cm", "5 m"), r"\boxed{5}", False),
        (listed("A", "B", "A"), r"\boxed{A}", True),
        (listed("B", "2c", "c", "3c"), r"\boxed{c}", True),
        (listed("C", "A", "B", "AB"), r"\boxed{AB}", True),
        (listed("AC", "1", "2", "3"), r"\boxed{C, A}", True),
        (listed("AC", "1", "2", "3"), r"\boxed{A}", False),
        (Problem("", INLINE, "C"), r"\boxed{7}", True),
        (Problem("", INLINE, "7"), r"\boxed{C}", True),
        (Problem("", INLINE, "7"), r"\boxed{B}", False),
        (Problem("", "How many?", "74"), r"\boxed{74}. The answer is (E).", True),
    ],
)
async def test_an_options_text_is_the_same_answer_as_its_letter(problem, reply, right):
    async with Grader() as grader:
        grading = Equivalence(0, problem, grader)
        assert await grading.correct(grading.extract(reply)) is right
