"""The labels and decisions that can be overruled at a position, likeliest first."""

from typing import NamedTuple

from prism_tui.analysis.population.lineage import GridPosition, ScoredTrace
from prism_tui.analysis.why.problem_view import ProblemView
from prism_tui.analysis.why.score import FINAL_LABELS
from prism_tui.text.words import LABELS, label_name
from prism_tui_engine.core.overrules import VALUES, Overrule
from prism_tui_storage.records import NO_SLOT


class Choice(NamedTuple):
    text: str
    overrules: tuple[Overrule, ...]


def choices(view: ProblemView, position: GridPosition) -> list[Choice]:
    if view.imported or position.iteration > view.lineage.last:
        return []
    if position.slot == NO_SLOT:
        return _of_iteration(view, position.iteration)
    cell, found = view.lineage.cell(*position), []
    if cell.move and cell.move.u is not None:
        verb, value = ("Reject", "no") if cell.move.accepted else ("Accept", "yes")
        found.append(_choice(view, f"{verb} the proposal made here", position, accept=value))
    own = _of_labels(view, cell.held, view.verified_at(cell), "its trace")
    proposed = [] if cell.proposal == cell.held else _of_labels(view, cell.proposal, position, "the proposal")
    later = _of_iteration(view, position.iteration + 1) if cell.dropped or cell.clamp is not None else []
    first = [*own[:1], *found] if cell.dropped else [*found, *own[:1]]
    return [*first, *proposed[:1], *later, *own[1:], *proposed[1:]]


def _choice(view: ProblemView, text: str, at: GridPosition, **values: str) -> Choice:
    rules = (Overrule(view.run.run, *at, what, value, view.problem.name) for what, value in values.items())
    return Choice(text, tuple(rules))


def _of_iteration(view: ProblemView, t: int) -> list[Choice]:
    at, found = GridPosition(t, NO_SLOT), []
    if view.run.traits.weighted and (resample := view.history.resamples.get(t)):
        verb, value = ("Do not resample", "no") if resample.resampled else ("Resample", "yes")
        found.append(_choice(view, f"{verb} at t{t}", at, resample=value))
    if row := view.history.arbitrations.get(t):
        sides = [view.described(view.lineage.cell(t - 1, slot)) for slot in (row.slot_a, row.slot_b)]
        for value, side in zip(VALUES["arbitration"], [*sides, "neither"], strict=True):
            if value != row.verdict:
                found.append(_choice(view, f"Give the arbitration at t{t} to {side}", at, arbitration=value))
    return found


def _of_labels(view: ProblemView, held: ScoredTrace | None, at: GridPosition, whose: str) -> list[Choice]:
    """First the trace as a whole, and then each label, those that are -1 before the others."""
    if held is None or held.verification is None:
        return []
    check, trace = view.history.verifications[held.verification], view.history.traces[held.trace]
    if not check.labels and check.verdict != "failed":
        return []
    steps = check.labels or (None,) * len(trace.steps)
    now = {f"step{k + 1}": label for k, label in enumerate(steps)} | {
        "final": FINAL_LABELS.get(check.verdict)
    }
    found = []
    if doubted := [what for what, label in now.items() if label != 1]:
        found.append(_choice(view, f"Pass {whose}: every label +1", at, **dict.fromkeys(doubted, "+1")))
    else:
        found.append(_choice(view, f"Fail {whose}: final check −1", at, final="-1"))
    for what, label in sorted(now.items(), key=lambda each: each[1] != -1):
        was = "" if label is None else f" (now {LABELS[label]})"
        for value in VALUES["final"]:
            if int(value) != label:
                text = f"Label {label_name(what)} of {whose} {LABELS[int(value)]}{was}"
                found.append(_choice(view, text, at, **{what: value}))
    return found
