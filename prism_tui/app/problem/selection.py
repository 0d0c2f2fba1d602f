"""The selected trace: a particle's or a proposal's, in some run."""

from dataclasses import dataclass
from functools import cached_property

from textual.content import Content

from prism_tui.analysis.population.lineage import GridPosition, ScoredTrace
from prism_tui.analysis.why.problem_view import ProblemView
from prism_tui.analysis.why.score import notes
from prism_tui.app.widgets.text import FAILED, GRADE_STYLES, MUTED, joined, safe
from prism_tui.text.words import number
from prism_tui_engine.diffusion.states import DENOISE, State, read_state
from prism_tui_storage.reader import Reader, slices
from prism_tui_storage.records import NO_SLOT, TraceRow, UseRow, VerificationRow


@dataclass(frozen=True)
class Selection:
    view: ProblemView
    position: GridPosition
    held: ScoredTrace
    proposed: bool = False  # it was proposed at its position, and is not the particle there

    @property
    def trace(self) -> TraceRow:
        return self.view.history.traces[self.held.trace]

    @property
    def check(self) -> VerificationRow | None:
        return self.view.check(self.held.verification)

    @cached_property
    def text(self) -> str:
        return self.view.text(self.trace.text)

    @cached_property
    def steps(self) -> list[str]:
        return slices(self.text, self.trace.steps)

    @cached_property
    def notes(self) -> list[str]:
        return notes(self.view, self.check) if self.check else []

    def label(self, step: int) -> int | None:
        return self.check.labels[step] if self.check and step < len(self.check.labels) else None

    def note(self, step: int) -> str:
        if step < len(self.notes):
            return self.notes[step].strip()
        scores = self.check.step_scores if self.check else ()
        return f"step score {number(scores[step])}" if step < len(scores) else ""

    @property
    def verified_at(self) -> GridPosition:
        return (
            self.position if self.proposed else self.view.verified_at(self.view.lineage.cell(*self.position))
        )

    @property
    def name(self) -> str:
        return f"t{self.position.iteration} slot {self.position.slot}{' proposal' if self.proposed else ''}"

    @property
    def summary(self) -> Content:
        score = safe("unscored", MUTED)
        if check := self.check:
            failed = check.verdict == "failed"
            score = safe("verifier failed", FAILED) if failed else safe(f"score {number(check.score)}")
        return joined(
            safe(self.view.answer(self.held.trace), f"bold {GRADE_STYLES[self.trace.correct]}"), score
        )

    def state(self, reader: Reader) -> State | None:
        """For a trace that a diffusion model wrote. Samples with one text share a trace, but not a call."""
        born = self.position if self.proposed else self.view.lineage.birth(*self.position)
        place = {"problem": self.view.problem.problem, "iteration": born.iteration, "slot": born.slot}
        uses = reader.rows(UseRow, **place, run=self.view.run.run, purpose=DENOISE)
        call = uses[0].call if uses else self.trace.call
        return None if call is None else read_state(reader.call(call).reply or "")


def proposal_at(view: ProblemView, position: GridPosition) -> Selection | None:
    cell = view.lineage.cell(*position)
    return cell.proposal and Selection(view, position, cell.proposal, proposed=cell.proposal != cell.held)


def shown_at(view: ProblemView, position: GridPosition) -> Selection | None:
    """What the grid shows there. At the vote, the winner."""
    if position.iteration > view.lineage.last:
        pick = view.pick
        position = GridPosition(
            view.lineage.last, NO_SLOT if pick is None or pick.slot is None else pick.slot
        )
    cell = view.lineage.cell(*position)
    if cell.held:
        return Selection(view, position, cell.held)
    parent = view.lineage.parent(cell)
    return proposal_at(view, position) or (shown_at(view, parent.position) if parent else None)


def last_change(shown: Selection, *, own: bool) -> tuple[Selection, Selection] | None:
    """The parent and the proposal that made this trace. Unless `own`, a proposal here comes first."""
    view = shown.view
    cell = view.lineage.cell(*shown.position)
    cell = cell if cell.proposal and (shown.proposed or not own) else view.lineage.birth(*shown.position)
    if cell.parent is None:
        return None
    old = shown_at(view, GridPosition(cell.iteration - 1, cell.parent))
    new = proposal_at(view, cell.position)
    return (old, new) if old and new else None


def rival(shown: Selection) -> Selection | None:
    """For a wrong trace, the run's best right one; for a right one, the winner or else the best wrong one."""
    view, history, wanted = shown.view, shown.view.history, not shown.trace.correct
    winner = shown_at(view, GridPosition(view.lineage.last + 1, NO_SLOT))
    if winner and winner.trace.correct is wanted:
        return winner
    members = (p for t in range(view.lineage.last, -1, -1) for p in history.population(t))
    rivals = [p for p in members if history.correct(p) is wanted and p.group is not None]
    best = max(rivals, key=lambda member: history.score(member) or 0.0, default=None)
    return shown_at(view, GridPosition(best.iteration, best.slot)) if best else None
