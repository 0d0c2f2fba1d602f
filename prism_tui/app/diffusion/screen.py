"""The diagnosis of guided decoding: one chart and its tables at a time."""

from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding

from prism_tui.analysis.diffusion import tables
from prism_tui.analysis.diffusion.diagnosis import Diagnosis, Signal, diagnose
from prism_tui.app.base import ExperimentScreen
from prism_tui.app.diffusion import charts
from prism_tui.app.widgets.bars import Choices
from prism_tui.app.widgets.chart import Chart
from prism_tui.app.widgets.text import MUTED, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui.app.widgets.wrapping import Passage, paragraph, table_passage
from prism_tui_storage.reader import Reader

TABS = ("passes", "pools", "ROC-AUC", "cuts")
_NO_SIGNAL = "This needs the method rerank, with --prm to score its snapshots and gold answers to grade them."


class DiagnosisScreen(ExperimentScreen):
    HELP = """
    Why guidance gains or loses against plain sampling with a reranker.

    passes: accuracy against forward passes per problem, the scorer's included.
    pools: █ is answered right, ▒ had a right answer in the last pool but another was chosen, and × had one
    among independent samples but not after pruning.
    ROC-AUC: how well the PRM ranks snapshots by how they end, as the mask lifts. 0.5 is chance.
    cuts: how often keeping the PRM's best M at that stage would leave no lineage that ends right.
    """
    BINDINGS = [
        Binding("right,l,tab", "turn(1)", "next view", priority=True),
        Binding("left,h,shift+tab", "turn(-1)", "previous view", show=False, priority=True),
        *(Binding(str(k + 1), f"tab({k})", f"show: {name}", show=False) for k, name in enumerate(TABS)),
    ]

    def __init__(self, reader: Reader, run: int) -> None:
        super().__init__(reader, "diagnosis", run=run)
        self._tab = 0
        self._diagnosis: Diagnosis | None = None

    def body(self) -> ComposeResult:
        yield Choices(self.action_tab)
        yield Chart()
        yield TextView("Reading…")

    def reload(self) -> None:
        self.in_background(lambda: diagnose(self.reader), self._take, throttled=True)

    def _take(self, diagnosis: Diagnosis | None) -> None:
        self._diagnosis = diagnosis
        if diagnosis is None:
            self.query_one(TextView).show("This experiment has no diffusion run.")
        self._draw(keep_place=True)

    def action_turn(self, by: int) -> None:
        self.action_tab((self._tab + by) % len(TABS))

    def action_tab(self, index: int) -> None:
        self._tab = index
        self._draw()

    def _draw(self, *, keep_place: bool = False) -> None:
        self.query_one(Choices).show([safe(f"{k + 1} {name}") for k, name in enumerate(TABS)], self._tab)
        if (diagnosis := self._diagnosis) is None:
            return
        chart, tab, signal = self.query_one(Chart), TABS[self._tab], self._signal(diagnosis)
        chart.display = tab == "passes" or (tab != "pools" and bool(signal and signal.prm))
        if tab == "passes":
            charts.show_passes(chart, diagnosis)
            parts = [table_passage(table(diagnosis)) for table in (tables.cost_table, tables.passes_table)]
        elif tab == "pools":
            bars = Passage(partial(charts.pool_bars, diagnosis.pools))
            parts = [bars, table_passage(tables.pools_table(diagnosis))]
        elif signal and signal.prm:
            (charts.show_auc if tab == "ROC-AUC" else charts.show_cuts)(chart, signal)
            parts = [table_passage((tables.auc_table if tab == "ROC-AUC" else tables.cuts_table)(signal))]
        else:
            parts = [paragraph(_NO_SIGNAL, style=MUTED)]
        self.query_one(TextView).show(*parts, keep_place=keep_place)

    def _signal(self, diagnosis: Diagnosis) -> Signal | None:
        """That of the run in view, or else the first that has snapshots."""
        name = self.run_row.name
        return min(diagnosis.signals, key=lambda each: (not each.prm, each.name != name), default=None)
