"""A verifier that needs no model: it recomputes each step's sums, and asks if the answer follows from them.

It cannot tell whether a sum was the right one to do, so a wrong operation done right scores 1.
"""

from collections.abc import Sequence
from fractions import Fraction

from prism_tui_engine.core.particles import Feedback, Position, Trace, as_notes
from prism_tui_engine.core.registry import verifier
from prism_tui_engine.core.scoring import FINAL
from prism_tui_engine.core.search import Search
from prism_tui_engine.verifiers.arithmetic_sums import Sum, find_sums, numbers_in, read_number


@verifier("arithmetic")
async def verify(search: Search, at: Position, trace: Trace) -> Feedback:
    return check([str(step) for step in trace.steps], trace.answer or "")


def check(steps: Sequence[str], answer: str) -> Feedback:
    by_step = [find_sums(step) for step in steps]
    reviews = [_review(sums) for sums in by_step]
    sums = [found for own in by_step for found in own]
    value = read_number(answer)
    follows, note = _follows(value, sums)
    if steps and not by_step[-1] and value in numbers_in(steps[-1]):
        reviews[-1] = follows, note  # a last step that only states the answer
    verdict = FINAL[follows] if all(found.holds for found in sums) else "incorrect"
    return Feedback.labelled(
        [label for label, _ in reviews], verdict, as_notes([note for _, note in reviews])
    )


def _review(sums: Sequence[Sum]) -> tuple[int, str]:
    """A note never gives the right value, which would make the verifier do the model's work."""
    if wrong := next((found for found in sums if not found.holds), None):
        return -1, f"{wrong.left} is not {wrong.right}."
    return (1, "The arithmetic holds.") if sums else (0, "No sum to check.")


def _follows(answer: Fraction | None, sums: Sequence[Sum]) -> tuple[int, str]:
    if answer is None or not sums:
        return 0, "No sum to check the answer against."
    if answer == sums[-1].result:
        return 1, "The answer is the last result."
    if any(answer == found.result for found in sums):
        return 0, "The answer is an earlier result, not the last."
    if answer.denominator == 1 and abs(answer - sums[-1].result) < 1:
        return 0, "The answer is the last result, rounded."
    return -1, "No sum gives this answer."
