"""The wait for an experiment that has not begun."""

from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from prism_tui.app.base import Page
from prism_tui.app.dashboard.screen import DashboardScreen
from prism_tui.app.experiments.files import newest
from prism_tui.app.experiments.screen import ExperimentsScreen
from prism_tui.app.widgets.text import MUTED, reporting, safe
from prism_tui_storage.presence import runs_folder
from prism_tui_storage.reader import Reader

LOOK_EVERY = 0.2  # seconds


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
        self._timer = self.set_interval(LOOK_EVERY, self._look)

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
