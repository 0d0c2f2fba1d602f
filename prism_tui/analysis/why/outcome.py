"""The event that decided a problem."""

from typing import Literal, NamedTuple

from prism_tui.analysis.population.fates import GridPosition
from prism_tui.analysis.population.losses import Casualty, Loss, last_loss, rejected_right
from prism_tui.analysis.why.case import ProblemView
from prism_tui.analysis.why.iteration import ruling_of
from prism_tui.analysis.why.score import objection
from prism_tui.analysis.why.vote import explain_pick
from prism_tui.text import words
from prism_tui.text.words import counted, number
from prism_tui_storage.records import NO_SLOT, AnswerRow, ParticleRow

Kind = Literal["right", "never right", "lost", "rejected", "outvoted", "ungraded", "open"]


class Outcome(NamedTuple):
    kind: Kind
    headline: str
    text: str
    spot: GridPosition  # where to look first


def outcome(case: ProblemView) -> Outcome:
    history, last = case.history, case.lineage.last
    pick, loss = case.pick, last_loss(history)
    if pick is None:
        if loss:
            return _lost(case, loss)._replace(kind="open")
        return Outcome("open", "No answer yet.", _trend(case), GridPosition(last, NO_SLOT))
    vote = GridPosition(last + 1, pick.slot or 0)
    if pick.correct is None:
        return Outcome("ungraded", "No gold answer.", _voted(case, pick), vote)
    if pick.correct:
        return Outcome("right", "Ended right.", f"{_voted(case, pick)} {_trend(case)}".strip(), vote)
    if loss:
        return _lost(case, loss)
    if right := [member for member in history.population(last) if history.correct(member)]:
        return _outvoted(case, pick, right)
    return _never_right(case, pick)


def _voted(case: ProblemView, pick: AnswerRow) -> str:
    return f"By {pick.aggregator}, {explain_pick(case, pick, brief=True)}"


def _trend(case: ProblemView) -> str:
    graded = [tally for _, tally in sorted(case.history.tallies.items()) if tally.graded]
    ends = dict.fromkeys(f"{t.right} of {t.particles} at t{t.iteration}" for t in graded[:1] + graded[-1:])
    return f"Right particles: {', then '.join(ends)}." if ends else ""


def _lost(case: ProblemView, loss: Loss) -> Outcome:
    first, *others = loss.casualties
    text = _fall(case, first)
    if others and first.how != "rejected":
        text += f" The same iteration took {counted(len(others), 'more right particle')}."
    spot = GridPosition(first.iteration, first.slot)
    if first.how == "rejected":
        return Outcome(
            "rejected", f"A right answer was proposed at t{loss.iteration}, and rejected.", text, spot
        )
    if later := [c for c in rejected_right(case.history) if c.iteration >= loss.iteration]:
        count = counted(len(later), "right proposal was", "right proposals were")
        place = f"{'the first ' if len(later) > 1 else ''}at t{later[0].iteration}, slot {later[0].slot}"
        text += f" Afterwards {count} rejected, {place}."
    return Outcome("lost", f"The last right answer was lost at t{loss.iteration}.", text, spot)


def _fall(case: ProblemView, casualty: Casualty) -> str:
    cell = case.lineage.cell(casualty.iteration, casualty.slot)
    check = case.check(casualty.verification)
    move, cause = cell.move, casualty.cause
    scored = f"it scored {number(check.score)}" if check else ""
    if check and cause in ("failure", "label"):
        scored = f"{objection(case, check)}, so {scored}"
    if cause == "clamp":
        t = cell.iteration + (casualty.how == "dropped")
        scored = f"it was clamped after an arbitration in which {ruling_of(case, t)}"
    if casualty.how == "dropped":
        expected = case.lineage.expected_copies(cell.iteration, cell.slot) or 0.0
        because = {
            "cap": "it was drawn, but its text was already at the clone cap",
            "draw": f"it was worth {number(expected)} copies, and the draw gave it none",
            "untested": "the method does not select by score",
        }
        return f"Slot {cell.slot} was dropped: {because.get(cause, scored)}."
    if move is None or move.proposal is None or cell.parent is None:
        return f"Slot {cell.slot} no longer held it, and the file does not say why."
    odds = ""
    if move.u is not None and move.probability is not None:
        odds = f"u = {number(move.u, move.probability)} against p = {number(move.probability, move.u)}"
    new, old = number(move.proposal_score or 0.0), number(move.score or 0.0)
    because = {
        "overrule": "this fork overruled the test",
        "untested": "the method takes every proposal, with no test",
        "passed": f"the verifier gave the wrong trace {new}, and the right one {old}",
        "draw": f"it scored {new} against {old}, and the draw decided ({odds})",
    }
    if casualty.how == "rejected":
        return f"In slot {cell.slot}, {because.get(cause, f'{scored} against {old}')}."
    if cause in because:
        return f"In slot {cell.slot} it gave way to {case.answer(move.proposal)}: {because[cause]}."
    return f"In slot {cell.slot}, {scored}; it gave way to {case.answer(move.proposal)}, which scored {new}."


def _best(case: ProblemView, members: list[ParticleRow]) -> ParticleRow:
    return max(members, key=lambda member: case.history.score(member) or 0.0)


def _outvoted(case: ProblemView, pick: AnswerRow, right: list[ParticleRow]) -> Outcome:
    """The place to look is the right trace if the verifier faulted it, and the winner if it passed that."""
    best, text = _best(case, right), _voted(case, pick)
    check, spot = case.history.verification(best), GridPosition(best.iteration, best.slot)
    if check and pick.aggregator != "majority" and (against := objection(case, check)):
        text += f" The best right trace, slot {best.slot}, scored {number(check.score)}: {against}."
    elif pick.slot is not None and (passed := _passed(case, pick)):
        text += passed
        spot = case.verified_at(case.lineage.cell(best.iteration, pick.slot))
    return Outcome("outvoted", "A right answer survived, and was outvoted.", text + _decline(case), spot)


def _decline(case: ProblemView) -> str:
    history, last = case.history, case.lineage.last
    peak = max(history.tallies.values(), key=lambda tally: (tally.right, tally.iteration))
    if peak.iteration == last or last not in history.tallies:
        return ""
    cells = (case.lineage.cell(t, p.slot) for t in range(peak.iteration, last) for p in history.population(t))
    right = [cell for cell in cells if cell.particle and history.correct(cell.particle)]
    fall = f" Right particles fell from {peak.right} at t{peak.iteration} to {history.tallies[last].right}"
    if any(cell.offspring is None for cell in right):
        return f"{fall}."
    heirs = [
        (c, case.lineage.cell(c.iteration + 1, slot).particle) for c in right for slot in c.offspring or ()
    ]
    replaced = [cell for cell, heir in heirs if heir and not history.correct(heir)]
    dropped = [cell for cell in right if cell.dropped]
    ends = {"gave way to wrong ones": replaced, "got no offspring": dropped}
    fall += f", as {words.listed(f'{len(cells)} {end}' for end, cells in ends.items() if cells)}"
    if gained := history.tallies[last].right - peak.right + len(replaced) + len(dropped):
        fall += f" while copies and moves added {gained}"
    if failed := sum(
        c.held is not None and c.held.verification in history.failures for c in replaced + dropped
    ):
        return f"{fall}. Of those lost, {failed} had scored 0 for an unreadable verification."
    return f"{fall}."


def _passed(case: ProblemView, pick: AnswerRow) -> str:
    member = case.history.particles[case.lineage.last].get(NO_SLOT if pick.slot is None else pick.slot)
    check = member and case.history.verification(member)
    if check and check.labels and not objection(case, check):
        return " The verifier found no fault in the winner."
    return ""


def _never_right(case: ProblemView, pick: AnswerRow) -> Outcome:
    history = case.history
    places: dict[int | None, GridPosition] = {}
    for t in sorted(history.particles, reverse=True):
        places |= {move.proposal: GridPosition(t, slot) for slot, move in history.moves.get(t, {}).items()}
        places |= {member.trace: GridPosition(t, member.slot) for member in history.population(t)}
    traces = [history.traces[id] for id in places if id is not None and not history.traces[id].partial]
    gold = words.answer(case.problem.gold) if case.problem.gold else "a right answer"
    text = f"{counted(len(traces), 'trace').capitalize()} ended without reaching {gold}."
    if unanswered := sum(trace.answer is None for trace in traces):
        text += f" {unanswered} gave no answer at all."
    spot = GridPosition(case.lineage.last + (pick.slot is None), NO_SLOT if pick.slot is None else pick.slot)
    if suspects := [places[trace.trace] for trace in traces if trace.suspect]:
        t, slot = min(suspects)
        text += f" The one at t{t}, slot {slot} does mention it, so see that its answer was read right."
    return Outcome("never right", "No right answer ever appeared.", text + _passed(case, pick), spot)
