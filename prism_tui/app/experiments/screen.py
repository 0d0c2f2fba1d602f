"""The list of experiments, and the wait for one that has not begun."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from prism_tui.app.base import Page, badge
from prism_tui.app.dashboard.screen import DashboardScreen
from prism_tui.app.experiments.summaries import FileSummary, summarise
from prism_tui.app.widgets.base import reporting
from prism_tui.app.widgets.table import Cells, Column, LazyTable
from prism_tui.app.widgets.text import ACCENT, MUTED, WRONG, joined, one_line, percent, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui.app.widgets.wrapping import paragraph
from prism_tui.samples import experiment_files, newest, samples_folder
from prism_tui_storage.errors import BadInput
from prism_tui_storage.presence import AT_WORK, changed_at, runs_folder
from prism_tui_storage.reader import Reader

LOOK_EVERY, AWAIT_EVERY = 2.0, 0.2  # seconds between looks at the folders, and for an awaited file
NEARBY = 60  # rows on either side of the cursor whose files are read
AT_ONCE = 6
COLUMNS = (
    Column("experiment", 18, grow=2),
    Column("state", 12),
    Column("model", 12, grow=3),
    Column("problems", 8, right=True),
    Column("methods and accuracy", 20, grow=4),
    Column("made", 12, optional=1),
)


def _age(created: float) -> str:
    seconds = max(0.0, time.time() - created)
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def _results(summary: FileSummary) -> Content:
    return joined(
        *(
            one_line(name) + safe("" if accuracy is None else f" {percent(accuracy)}", "bold")
            for name, accuracy in summary.accuracies.items()
        )
    )


class ExperimentsScreen(Page):
    AUTO_FOCUS = "LazyTable"
    HELP = """
    The experiments in ./runs (or $PRISM_RUNS), or in the folders that you named, and the samples that \
come with prism-tui. Accuracy is that of each run's first aggregator, over its finished problems.
    """
    BINDINGS = [Binding("q", "app.quit", "quit", tooltip="A running engine goes on")]

    def __init__(self, places: Sequence[Path] = ()) -> None:
        super().__init__(safe("prism-tui", f"bold {ACCENT}"), "experiments")
        self._samples = samples_folder()
        self._places = list(places) or [runs_folder(), self._samples]
        self._files: list[Path] = []
        self._known: dict[Path, tuple[float, FileSummary | BadInput]] = {}
        self._due: set[Path] = set()
        empty = "No experiments here yet. Make one with: prism-tui demo"
        self._table = LazyTable(COLUMNS, self._cells, empty=empty)
        self._detail = TextView()
        self._detail.can_focus = False

    def body(self) -> ComposeResult:
        yield self._table
        yield self._detail

    def status(self) -> Content:
        names = ["samples" if place == self._samples else str(place) for place in self._places]
        return one_line(", ".join(names), MUTED, 40)

    def copyable(self) -> str:
        return str(self._table.row or "")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "back"

    def on_mount(self) -> None:
        self._look()
        self.set_interval(LOOK_EVERY, self._look)

    def _look(self) -> None:
        """Rows keep their places: a new file goes on top."""
        if self._files and not self.is_current:
            return
        found, cursor = experiment_files(self._places), None
        if (present := set(found)) != (listed := set(self._files)):
            self._files = [f for f in found if f not in listed] + [f for f in self._files if f in present]
            with suppress(ValueError):
                cursor = self._files.index(self._table.row or Path())
            self._table.show_rows(self._files, cursor=cursor)
        for file in self._nearby():
            if file in self._known:
                stamp, summary = self._known[file]
                if stamp != changed_at(file) or (
                    isinstance(summary, FileSummary) and summary.state in AT_WORK
                ):
                    self._due.add(file)
        self._read()

    def _nearby(self) -> list[Path]:
        at = max(self._table.scroll_offset.y, 0)
        return self._files[at : at + NEARBY + self._table.size.height]

    def _read(self) -> None:
        def read(files: list[Path]) -> dict[Path, tuple[float, FileSummary | BadInput]]:
            return {file: (changed_at(file), summarise(file)) for file in files}

        def show(summaries: dict[Path, tuple[float, FileSummary | BadInput]]) -> None:
            self._known |= summaries
            self._due -= summaries.keys()
            self._table.show_rows(self._files)

        wanted = [file for file in self._nearby() if file in self._due or file not in self._known]
        if wanted:
            self.in_background(partial(read, wanted[:AT_ONCE]), show)

    def _cells(self, file: Path) -> Cells:
        sample = file.parent == self._samples
        name = one_line(file.stem)
        summary = self._known[file][1] if file in self._known else None
        if not isinstance(summary, FileSummary):
            return [name, safe("✗ unreadable", WRONG) if summary else "", "", "", "", ""]
        state = safe("◇ sample", MUTED) if sample else badge(summary.state)
        if summary.state in AT_WORK:
            state += f" {percent(summary.engine_status.done)}"
        made = safe("" if sample else _age(summary.experiment.created), MUTED)
        models = one_line(", ".join(summary.models))
        return [name, state, models, f"{summary.problems:,}", _results(summary), made]

    def on_lazy_table_highlighted(self) -> None:
        self._read()
        if (file := self._table.row) is None or file not in self._known:
            self._detail.show()
        elif isinstance(summary := self._known[file][1], BadInput):
            self._detail.show(safe(str(summary), WRONG))
        else:
            entries: dict[str, str | Content | None] = {
                "results": _results(summary),
                "state": summary.engine_status.message,
                "fork of": summary.experiment.parent,
                "command": summary.experiment.command,
            }
            self._detail.show(*(paragraph(v, safe(f"{k:<9}", MUTED)) for k, v in entries.items() if v))

    def on_lazy_table_selected(self, event: LazyTable.Selected) -> None:
        self.app.push_screen(DashboardScreen(Reader(event.row)))


class WaitingScreen(Page):
    HELP = "The dashboard opens as soon as the file appears."
    BINDINGS = [Binding("q", "app.quit", "quit")]

    def __init__(self, path: Path | None) -> None:
        super().__init__("prism-tui", "live")
        self._path = path

    def body(self) -> ComposeResult:
        what = f"an experiment in {runs_folder().absolute()}" if self._path is None else self._path
        hint = (
            "Start one in another terminal, with prism-tui run or prism-tui demo.\n"
            "To follow one in another folder: prism-tui live FILE"
        )
        yield Static(safe(f"Waiting for {what}\n\n", "bold") + safe(hint, MUTED))

    def on_mount(self) -> None:
        self._timer = self.set_interval(AWAIT_EVERY, self._look)

    def _look(self) -> None:
        if not self.is_active or (self._path is not None and not self._path.exists()):
            return
        self._timer.pause()
        with reporting(self):
            if reader := newest(runs_folder()) if self._path is None else Reader(self._path):
                self.app.switch_screen(DashboardScreen(reader))
            else:
                self._timer.resume()

    def action_back(self) -> None:
        self.app.switch_screen(ExperimentsScreen())
