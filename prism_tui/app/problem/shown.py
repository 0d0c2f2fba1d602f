"""A trace that the user picked out: a particle's or a proposal's, in some run."""

from dataclasses import dataclass
from functools import cached_property

from textual.content import Content

from prism_tui.analysis.population.fates import GridPosition, Held
from prism_tui.analysis.why.case import ProblemView
from prism_tui.analysis.why.score import notes
from prism_tui.app.widgets.text import FAILED, GRADE_STYLES, MUTED, joined, safe
from prism_tui.text.words import number
from prism_tui_engine.diffusion.states import DENOISE, State, read_state
from prism_tui_storage.reader import Reader, slices
from prism_tui_storage.records import NO_SLOT, TraceRow, UseRow, VerificationRow


@dataclass(frozen=True)
class Shown:
    case: ProblemView
    spot: GridPosition
    held: Held
    proposed: bool = False  # it was proposed at its spot, and is not the particle there

    @property
    def trace(self) -> TraceRow:
        return self.case.history.traces[self.held.trace]

    @property
    def check(self) -> VerificationRow | None:
        return self.case.check(self.held.verification)

    @cached_property
    def text(self) -> str:
        return self.case.text(self.trace.text)

    @cached_property
    def steps(self) -> list[str]:
        return slices(self.text, self.trace.steps)

    @cached_property
    def notes(self) -> list[str]:
        return notes(self.case, self.check) if self.check else []

    def label(self, step: int) -> int | None:
        return self.check.labels[step] if self.check and step < len(self.check.labels) else None

    def note(self, step: int) -> str:
        if step < len(self.notes):
            return self.notes[step].strip()
        scores = self.check.step_scores if self.check else ()
        return f"step score {number(scores[step])}" if step < len(scores) else ""

    @property
    def verified_at(self) -> GridPosition:
        return self.spot if self.proposed else self.case.verified_at(self.case.lineage.cell(*self.spot))

    @property
    def name(self) -> str:
        return f"t{self.spot.iteration} slot {self.spot.slot}{' proposal' if self.proposed else ''}"

    @property
    def summary(self) -> Content:
        score = safe("unscored", MUTED)
        if check := self.check:
            failed = check.verdict == "failed"
            score = safe("verifier failed", FAILED) if failed else safe(f"score {number(check.score)}")
        return joined(
            safe(self.case.answer(self.held.trace), f"bold {GRADE_STYLES[self.trace.correct]}"), score
        )

    def state(self, reader: Reader) -> State | None:
        """For a trace that a diffusion model wrote. Samples with one text share a trace, but not a call."""
        born = self.spot if self.proposed else self.case.lineage.birth(*self.spot)
        place = {"problem": self.case.problem.problem, "iteration": born.iteration, "slot": born.slot}
        uses = reader.rows(UseRow, **place, run=self.case.run.run, purpose=DENOISE)
        call = uses[0].call if uses else self.trace.call
        return None if call is None else read_state(reader.call(call).reply or "")


def proposal_at(case: ProblemView, spot: GridPosition) -> Shown | None:
    cell = case.lineage.cell(*spot)
    return cell.proposal and Shown(case, spot, cell.proposal, proposed=cell.proposal != cell.held)


def shown_at(case: ProblemView, spot: GridPosition) -> Shown | None:
    """What the grid shows there. At the vote, the winner."""
    if spot.iteration > case.lineage.last:
        pick = case.pick
        spot = GridPosition(case.lineage.last, NO_SLOT if pick is None or pick.slot is None else pick.slot)
    cell = case.lineage.cell(*spot)
    if cell.held:
        return Shown(case, spot, cell.held)
    parent = case.lineage.parent(cell)
    return proposal_at(case, spot) or (shown_at(case, parent.position) if parent else None)


def last_change(shown: Shown, *, own: bool) -> tuple[Shown, Shown] | None:
    """A parent and its proposal: where this trace was written, or unless `own`, any at this spot."""
    case = shown.case
    cell = case.lineage.cell(*shown.spot)
    cell = cell if cell.proposal and (shown.proposed or not own) else case.lineage.birth(*shown.spot)
    if cell.parent is None:
        return None
    old = shown_at(case, GridPosition(cell.iteration - 1, cell.parent))
    new = proposal_at(case, cell.position)
    return (old, new) if old and new else None


def rival(shown: Shown) -> Shown | None:
    """For a wrong trace, the run's best right one; for a right one, the winner or else the best wrong one."""
    case, history, wanted = shown.case, shown.case.history, not shown.trace.correct
    winner = shown_at(case, GridPosition(case.lineage.last + 1, NO_SLOT))
    if winner and winner.trace.correct is wanted:
        return winner
    members = (p for t in range(case.lineage.last, -1, -1) for p in history.population(t))
    rivals = [p for p in members if history.correct(p) is wanted and p.group is not None]
    best = max(rivals, key=lambda member: history.score(member) or 0.0, default=None)
    return shown_at(case, GridPosition(best.iteration, best.slot)) if best else None
