"""The panes below the grid: Why, the selected trace, and the plots."""

from textual.app import ComposeResult
from textual.containers import Horizontal

from prism_tui.analysis.forks.departure import Departure
from prism_tui.analysis.population.fates import GridPosition
from prism_tui.analysis.why.case import ProblemView, Reason, Why
from prism_tui.analysis.why.iteration import explain_iteration
from prism_tui.analysis.why.outcome import outcome
from prism_tui.analysis.why.particle import explain_particle
from prism_tui.analysis.why.vote import explain_vote
from prism_tui.app.problem.geometry import Geometry
from prism_tui.app.problem.loading import Loaded
from prism_tui.app.problem.passages import Manner, emphasised, prose, step_passages
from prism_tui.app.problem.plots import Plots
from prism_tui.app.problem.shown import shown_at
from prism_tui.app.widgets.text import MUTED, joined, one_line, pane, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui.app.widgets.wrapping import paragraph
from prism_tui_storage.records import NO_SLOT

_PANE_WIDTH = 44  # the least for one pane beside another


class Panes(Horizontal):
    """As many side by side as there is room for. The last place takes turns among the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._all = [pane(TextView(id=name.lower()), name) for name in ("Why", "Trace", "Plots")]
        self._why, self._trace, self._plot = self._all
        self._places, self.current, self.text = 1, 0, ""
        self._case: ProblemView | None = None
        self._plots: Plots | None = None
        self._showing: object = None
        self._traced: object = ()

    def compose(self) -> ComposeResult:
        yield from self._all

    @property
    def all_in_view(self) -> bool:
        return self._places == 3

    @property
    def first(self) -> TextView:
        return self._all[self.current if self._places == 1 else 0]

    def fit_to(self, width: int) -> None:
        self._places = max(1, min(3, width // _PANE_WIDTH))
        self.turn_to(self.current)

    def turn_to(self, index: int) -> None:
        self.current = max(index % 3, self._places - 1)
        for k, view in enumerate(self._all):
            view.display = k < self._places - 1 or k == self.current

    def take(self, loaded: Loaded, case: ProblemView) -> None:
        if case is not self._case:
            self._case, self._plots = case, Plots(loaded, case)

    def show(self, cursor: GridPosition, shape: Geometry, departure: Departure | None) -> None:
        if not (case := self._case) or not self._plots:
            return
        if (showing := (self._plots, cursor, shape.lettered, departure)) == self._showing:
            return
        self._showing, why = showing, _why(case, cursor)
        if departure:
            departs = f"It first departs from its parent at {departure.sentence}."
            why.reasons.insert(0, Reason("Fork", departs))
        text = "\n".join([why.title, *(f"{topic}: {text}" for topic, text in why.reasons)])
        if text != self.text:  # a live run must not scroll a reader back to the top
            self.text, self._why.border_title = text, one_line(f"Why · {why.title}")
            self._why.show(*(paragraph(emphasised(text), safe(f"{k:<7}", MUTED)) for k, text in why.reasons))
        self._plot.show(*self._plots.parts(cursor, shape), keep_place=True)
        self._show_trace(case, cursor)

    def _show_trace(self, case: ProblemView, cursor: GridPosition) -> None:
        shown = shown_at(case, cursor)
        self._trace.border_title = joined(shown.name, shown.summary) if shown else "Problem"
        if (key := (case.problem.problem, shown.held if shown else None)) == self._traced:
            return
        self._traced = key
        if shown is None:
            self._trace.show(*prose(case.text(case.problem.text), Manner()))
            return
        passages = list(step_passages(shown, Manner()))
        self._trace.show(*passages)
        if wrong := next((k for k, passage in enumerate(passages) if passage.label == -1), 0):
            self._trace.go_to(wrong)


def _why(case: ProblemView, cursor: GridPosition) -> Why:
    if cursor.iteration > case.lineage.last:
        why, decided = explain_vote(case), outcome(case)
        if decided.kind not in ("right", "ungraded", "open"):  # the banner may have had to cut it short
            why.reasons.append(Reason("Cause", f"{decided.headline} {decided.text}"))
        return why
    if cursor.slot == NO_SLOT:
        return explain_iteration(case, cursor.iteration)
    return explain_particle(case, *cursor)
