"""The labels and decisions that can be overruled at a spot, likeliest first."""

from typing import NamedTuple

from prism_tui.analysis.population.fates import GridPosition, Held
from prism_tui.analysis.why.case import ProblemView
from prism_tui.analysis.why.score import FINAL_LABELS
from prism_tui.text.words import LABELS, label_name
from prism_tui_engine.core.overrules import VALUES, Overrule
from prism_tui_storage.records import NO_SLOT


class Choice(NamedTuple):
    text: str
    overrules: tuple[Overrule, ...]


def choices(case: ProblemView, spot: GridPosition) -> list[Choice]:
    if case.imported or spot.iteration > case.lineage.last:
        return []
    if spot.slot == NO_SLOT:
        return _of_iteration(case, spot.iteration)
    cell, found = case.lineage.cell(*spot), []
    if cell.move and cell.move.u is not None:
        verb, value = ("Reject", "no") if cell.move.accepted else ("Accept", "yes")
        found.append(_choice(case, f"{verb} the proposal made here", spot, accept=value))
    own = _of_labels(case, cell.held, case.verified_at(cell), "its trace")
    proposed = [] if cell.proposal == cell.held else _of_labels(case, cell.proposal, spot, "the proposal")
    later = _of_iteration(case, spot.iteration + 1) if cell.dropped or cell.clamp is not None else []
    first = [*own[:1], *found] if cell.dropped else [*found, *own[:1]]
    return [*first, *proposed[:1], *later, *own[1:], *proposed[1:]]


def _choice(case: ProblemView, text: str, at: GridPosition, **values: str) -> Choice:
    rules = (Overrule(case.run.run, *at, what, value, case.problem.name) for what, value in values.items())
    return Choice(text, tuple(rules))


def _of_iteration(case: ProblemView, t: int) -> list[Choice]:
    at, found = GridPosition(t, NO_SLOT), []
    if case.run.traits.weighted and (resample := case.history.resamples.get(t)):
        verb, value = ("Do not resample", "no") if resample.resampled else ("Resample", "yes")
        found.append(_choice(case, f"{verb} at t{t}", at, resample=value))
    if row := case.history.arbitrations.get(t):
        sides = [case.described(case.lineage.cell(t - 1, slot)) for slot in (row.slot_a, row.slot_b)]
        for value, side in zip(VALUES["arbitration"], [*sides, "neither"], strict=True):
            if value != row.verdict:
                found.append(_choice(case, f"Give the arbitration at t{t} to {side}", at, arbitration=value))
    return found


def _of_labels(case: ProblemView, held: Held | None, at: GridPosition, whose: str) -> list[Choice]:
    """First the trace as a whole, and then each label, those that are -1 before the others."""
    if held is None or held.verification is None:
        return []
    check, trace = case.history.verifications[held.verification], case.history.traces[held.trace]
    if not check.labels and check.verdict != "failed":
        return []
    steps = check.labels or (None,) * len(trace.steps)
    now = {f"step{k + 1}": label for k, label in enumerate(steps)} | {
        "final": FINAL_LABELS.get(check.verdict)
    }
    found = []
    if doubted := [what for what, label in now.items() if label != 1]:
        found.append(_choice(case, f"Pass {whose}: every label +1", at, **dict.fromkeys(doubted, "+1")))
    else:
        found.append(_choice(case, f"Fail {whose}: final check −1", at, final="-1"))
    for what, label in sorted(now.items(), key=lambda each: each[1] != -1):
        was = "" if label is None else f" (now {LABELS[label]})"
        for value in VALUES["final"]:
            if int(value) != label:
                text = f"Label {label_name(what)} of {whose} {LABELS[int(value)]}{was}"
                found.append(_choice(case, text, at, **{what: value}))
    return found
