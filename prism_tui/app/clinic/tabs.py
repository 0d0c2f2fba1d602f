"""What the clinic's screens share: a line of tabs, and the run in view."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding

from prism_tui.analysis.clinic.signals import has_several
from prism_tui.app.base import ExperimentScreen
from prism_tui.app.widgets.bars import Choices
from prism_tui.app.widgets.text import MUTED, safe
from prism_tui.text.words import run_name
from prism_tui_storage.reader import Reader


@dataclass
class ClinicState:
    """What is kept from one tab to the next."""

    screens: Mapping[str, type["Tab"]]  # by name
    call: int | None = None  # under the cursor of the replies
    # By tab and run, with the event that it saw.
    surveys: dict[tuple[str, int], tuple[int, Any]] = field(default_factory=dict)


class Tab(ExperimentScreen):
    NAME: ClassVar[str]
    BINDINGS = [
        *(Binding(str(k + 1), f"open_tab({k})", "another tab", show=False) for k in range(5)),
        Binding("right_square_bracket,r", "next_run(1)", "next run"),
        Binding("left_square_bracket,R", "next_run(-1)", "previous run", show=False),
    ]

    def __init__(self, reader: Reader, run: int, state: ClinicState) -> None:
        super().__init__(reader, run_name(reader.runs[run - 1]), "clinic", run=run)
        self.state = state
        self.add_class("clinic")
        labelled = self.run_row.traits.labelling
        self.tabs = ("replies", "rates", *(["people"] if labelled else ["cost", "quality"]))
        self.tabs += ("signals",) if has_several(reader.runs) else ()

    def panes(self) -> ComposeResult:
        yield from ()

    def body(self) -> ComposeResult:
        tabs = Choices(self.action_open_tab)
        labels = [safe(f"{k} ", MUTED) + name for k, name in enumerate(self.tabs, 1)]
        tabs.show(labels, self.tabs.index(self.NAME))
        yield tabs
        yield from self.panes()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "next_run" or len(self.reader.runs) > 1

    def switch(self, name: str, run: int) -> None:
        self.app.switch_screen(self.state.screens[name](self.reader, run, self.state))

    def action_open_tab(self, index: int) -> None:
        if index < len(self.tabs) and self.tabs[index] != self.NAME:
            self.switch(self.tabs[index], self.run)

    def action_next_run(self, by: int) -> None:
        runs = self.reader.runs
        run = runs[(self.run - 1 + by) % len(runs)]
        same_tabs = (run.traits.labelling) == ("people" in self.tabs)
        self.switch(self.NAME if same_tabs else "replies", run.run)
