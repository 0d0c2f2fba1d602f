"""A verifier's step labels beside people's."""

from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal

from prism_tui.analysis.clinic import agreement, findings
from prism_tui.app.clinic import marking
from prism_tui.app.clinic.tabs import ClinicState, Tab
from prism_tui.app.widgets.base import pane
from prism_tui.app.widgets.table import Cells, Column, LazyTable
from prism_tui.app.widgets.text import FAILED, MUTED, RIGHT, WRONG, joined, one_line, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui.app.widgets.wrapping import paragraph
from prism_tui_storage.queries.clinic import Compared, compared
from prism_tui_storage.reader import Reader

_COLUMNS = (
    Column("solution", 8, grow=1),
    Column("people", 6, right=True, optional=1),
    Column("verifier", 8, right=True, optional=1),
    Column("outcome", 13),
)


class HumanLabelsScreen(Tab):
    NAME = "people"
    HELP = """
        The first wrong step according to people, and according to the verifier. F1 is ProcessBench's: the \
harmonic mean of the accuracy on flawed solutions and on sound ones. An unscored solution counts as a miss.

        Beside each step are people's label and then the verifier's, and below it the verifier's note. Where \
people gave only the first wrong step, ok marks the steps before it.

        Outcomes: found (the same step), early and late (another step), missed (none in a flawed solution), \
passed and false alarm (in a sound one), and unscored (the verifier gave no labels).
    """
    AUTO_FOCUS = "LazyTable"
    BINDINGS = [Binding("f", "filter", "filter", tooltip="Show only one outcome, each in turn")]

    def __init__(self, reader: Reader, run: int, state: ClinicState) -> None:
        super().__init__(reader, run, state)
        self._table = LazyTable(_COLUMNS, _cells, empty="None yet.")
        self._summary, self._steps = TextView(id="summary"), TextView()
        self._rows: list[Compared] = []
        self._filters, self._only = [""], ""
        self._shown: Compared | None = None

    def panes(self) -> ComposeResult:
        yield self._summary
        yield Horizontal(pane(self._table), pane(self._steps, "People · verifier"))

    def reload(self) -> None:
        self.in_background(partial(compared, self.reader, self.run), self._draw)

    def _draw(self, rows: list[Compared]) -> None:
        found = agreement.agreement(rows)
        self._rows, self._filters = rows, ["", *found.outcomes]
        lines = findings.of_agreement(found)
        self._summary.styles.height = len(lines) + 1
        self._summary.show(*lines)
        listed = [row for row in rows if self._only in ("", agreement.outcome(row))]
        self._table.border_title = f"{self._only or 'all'}: {len(listed):,}"
        self._table.show_rows(listed, cursor=listed.index(self._shown) if self._shown in listed else 0)

    def action_filter(self) -> None:
        following = self._filters.index(self._only) + 1 if self._only in self._filters else 0
        self._only = self._filters[following % len(self._filters)]
        self._draw(self._rows)

    def on_lazy_table_highlighted(self, event: LazyTable.Highlighted) -> None:
        if (row := event.row) == self._shown:
            return
        self._shown = row
        question, steps = agreement.labelled_steps(self.reader, self.run, row)
        blocks = [paragraph(safe(question, MUTED))]
        for number, step in enumerate(steps, 1):
            people = safe("ok", RIGHT) if step.sound and step.rating is None else marking.label(step.rating)
            gutter = safe(f"{number:>2} ", MUTED) + people + " " + marking.label(step.label) + " "
            note = safe(step.note, f"italic {MUTED}")
            blocks.append(paragraph(joined(step.text, note, by="\n"), gutter))
        self._steps.show(*blocks)
        wrong = [step for step in (row.first_error, agreement.first_error(row.labels)) if step]
        self._steps.go_to(min(wrong, default=0))

    def on_lazy_table_selected(self, event: LazyTable.Selected) -> None:
        self.app.open_problem(self.reader, self.run, event.row.problem, 0, 0)


def _cells(row: Compared) -> Cells:
    outcome = agreement.outcome(row)
    otherwise = ("✗", WRONG) if row.labels else ("!", FAILED)
    sign, ink = ("✓", RIGHT) if outcome in agreement.AGREEING else otherwise
    blamed = str(agreement.first_error(row.labels) or "none") if row.labels else ""
    return one_line(row.name), str(row.first_error or "none"), blamed, safe(f"{sign} {outcome}", ink)
