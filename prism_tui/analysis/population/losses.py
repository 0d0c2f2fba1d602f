"""When and why a problem lost its last right answer."""

from typing import Literal, NamedTuple

from prism_tui.analysis.population.lineage import Cell, Lineage
from prism_tui_storage.history import History
from prism_tui_storage.records import MoveRow

Cause = Literal[
    "failure",  # its verifier's reply could not be read
    "clamp",  # it lost an arbitration
    "cap",  # it was drawn, but its text was at the clone cap
    "draw",  # it was likely to survive, and lost the random draw
    "label",  # a step or its final check was labelled -1
    "score",  # it scored low with no such label
    "passed",  # a wrong proposal scored at least as well
    "overrule",
    "untested",  # the method replaced it without comparing scores
]


class LostTrace(NamedTuple):
    """A right particle or proposal that is gone. The iteration and slot are where the grid shows it."""

    iteration: int
    slot: int
    how: Literal["dropped", "replaced", "rejected"]
    cause: Cause
    verification: int | None  # the right trace's


class LastLoss(NamedTuple):
    iteration: int
    casualties: tuple[LostTrace, ...]  # the one that came nearest to surviving is first


def last_loss(history: History) -> LastLoss | None:
    """None unless a right answer was once in play and the last complete population holds none.

    If no population ever held one, the casualties are the last right proposals to be rejected.
    """
    had_right = [t for t, counts in history.tallies.items() if counts.right]
    if not had_right:
        missed = rejected_right(history)
        last = [casualty for casualty in missed if casualty.iteration == missed[-1].iteration]
        return LastLoss(last[0].iteration, tuple(last)) if last else None
    if (t := max(had_right)) == max(history.tallies):
        return None
    lineage = Lineage(history)
    right = [member for member in history.population(t) if history.correct(member)]
    right.sort(key=lambda member: -(history.score(member) or 0.0))
    cells = [lineage.cell(t, member.slot) for member in right]
    replaced = [
        _replaced(history, cell, lineage.cell(t + 1, child))
        for cell in cells
        for child in cell.offspring or ()
    ]
    return LastLoss(t + 1, (*replaced, *(_childless(lineage, cell) for cell in cells if not cell.offspring)))


def rejected_right(history: History) -> list[LostTrace]:
    """Every right proposal that was turned down, earliest first."""
    return [
        LostTrace(t, slot, "rejected", _rejection(history, move), move.proposal_verification)
        for t in sorted(history.tallies)
        for slot, move in sorted(history.moves.get(t, {}).items())
        if move.proposal is not None and not move.accepted and history.traces[move.proposal].correct
    ]


def _verifier_cause(history: History, verification: int | None) -> Cause:
    if verification is None:
        return "untested"
    check = history.verifications[verification]
    if check.verdict == "failed":
        return "failure"
    return "label" if -1 in check.labels or check.verdict == "incorrect" else "score"


def _overruled(move: MoveRow) -> bool:
    return (
        move.u is not None and move.probability is not None and move.accepted != (move.u < move.probability)
    )


def _rejection(history: History, move: MoveRow) -> Cause:
    if _overruled(move):
        return "overrule"
    likely = (move.probability or 0.0) >= 0.5
    return "draw" if likely else _verifier_cause(history, move.proposal_verification)


def _replaced(history: History, parent: Cell, child: Cell) -> LostTrace:
    move, verification = child.move, parent.held.verification if parent.held else None
    cause = _verifier_cause(history, verification)
    if move is None or move.probability is None:
        cause = "untested"
    elif _overruled(move):
        cause = "overrule"
    elif child.outcome == "downhill":
        cause = "draw"
    elif parent.clamp is not None:
        cause = "clamp"
    elif cause == "score":
        cause = "passed"
    return LostTrace(child.iteration, child.slot, "replaced", cause, verification)


def _childless(lineage: Lineage, cell: Cell) -> LostTrace:
    t, verification = cell.iteration, cell.held.verification if cell.held else None
    cause = _verifier_cause(lineage.history, verification)
    if (resample := lineage.history.resamples.get(t + 1)) is None:
        return LostTrace(t, cell.slot, "dropped" if cell.dropped else "replaced", "untested", verification)
    if cell.capped:
        cause = "cap"
    elif cell.clamp is not None:
        cause = "clamp"
    elif (
        cause != "failure" and resample.u is not None and (lineage.expected_copies(t, cell.slot) or 0) >= 0.5
    ):
        cause = "draw"
    return LostTrace(t, cell.slot, "dropped", cause, verification)
