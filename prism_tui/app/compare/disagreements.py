"""The problems on which two methods end differently, each a key away from its populations."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from prism_tui.analysis import metrics
from prism_tui.analysis.report.comparison import Entry, disagreements_between
from prism_tui.app.base import ExperimentScreen
from prism_tui.app.widgets.chart import level, thinned
from prism_tui.app.widgets.table import Cells, Column, LazyTable
from prism_tui.app.widgets.text import MUTED, graded, joined, one_line, safe
from prism_tui_storage.queries.outcomes import Disagreement
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import ProblemRow, TallyRow

COLUMNS = (
    Column("problem", 10, grow=1),
    Column("repeat", 6, right=True, optional=3),
    Column("gold", 8, grow=1, optional=2),
    Column("A", 10, grow=1),
    Column("right", 6, optional=1),
    Column("B", 10, grow=1),
    Column("right", 6, optional=1),
    Column("the wrong one", 15),
)
_SPARK = 6


class DisagreementRow(NamedTuple):
    found: Disagreement
    problem: ProblemRow
    tallies: tuple[list[TallyRow], ...]  # of each side


class DisagreementScreen(ExperimentScreen):
    HELP = """Problems where one of two methods is right and the other wrong, repeat by repeat.
Without gold answers, those where their answers are written differently.

✓ ✗       right, wrong
right     the share of right particles in each population, from the first to the last

Enter opens the populations of the method that was wrong."""
    BINDINGS = [
        Binding("a", "open(0)", "open in A", tooltip="This problem's populations"),
        Binding("b", "open(1)", "open in B", tooltip="This problem's populations"),
    ]

    def __init__(self, reader: Reader, first: Entry, second: Entry) -> None:
        super().__init__(reader, "compare", "disagreements")
        self._entries = (first, second)
        self._table: LazyTable[DisagreementRow] = LazyTable(
            COLUMNS, self._cells, empty="They do not disagree on any problem."
        )

    def body(self) -> ComposeResult:
        yield Static(id="sentence")
        yield self._table
        yield Static(id="question", classes="pane")

    def reload(self) -> None:
        self.in_background(partial(disagreements_between, self.reader, *self._entries), self._show)

    def _show(self, found: list[Disagreement]) -> None:
        parts = []
        for side, (name, aggregator) in enumerate(self._entries):
            wins = sum(bool(each.correct[side]) for each in found)
            parts.append(f"{'AB'[side]} = {name} ({aggregator}), alone right {wins:,}")
        self.query_one("#sentence", Static).update(joined(*parts))
        self._table.show(len(found), lambda start, stop: self._rows(found[start:stop]))

    def _rows(self, found: Sequence[Disagreement]) -> list[DisagreementRow]:
        rows = self.reader.rows
        with self.reader.snapshot():
            return [
                DisagreementRow(
                    each, problem, tuple(rows(TallyRow, problem=each.problem, run=run) for run in each.runs)
                )
                for each in found
                for problem in rows(ProblemRow, problem=each.problem)
            ]

    def _cells(self, row: DisagreementRow) -> Cells:
        found, cells = row.found, []
        for answer, correct, tallies in zip(found.answers, found.correct, row.tallies, strict=True):
            cells.append(graded(answer, correct))
            cells.append(safe("".join(level(metrics.pop_acc(tally)) for tally in thinned(tallies, _SPARK))))
        repeat = self.reader.runs[found.runs[0] - 1].repeat + 1
        cause = metrics.why_wrong(row.tallies[found.correct.index(False)]) if False in found.correct else ""
        name, gold = one_line(row.problem.name), one_line(row.problem.gold or "")
        return name, str(repeat), gold, *cells, safe(cause, MUTED)

    def on_lazy_table_highlighted(self, event: LazyTable.Highlighted) -> None:
        self.query_one("#question", Static).update(one_line(self.reader.text(event.row.problem.text)))

    def on_lazy_table_selected(self, event: LazyTable.Selected) -> None:
        self.action_open(int(bool(event.row.found.correct[0])))

    def action_open(self, side: int) -> None:
        if row := self._table.row:
            self.app.open_problem(self.reader, row.found.runs[side], row.found.problem)
