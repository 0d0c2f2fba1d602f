"""The whole report, as `prism-tui report` prints it."""

from textual.app import ComposeResult
from textual.binding import Binding

from prism_tui.analysis.report.build import build_report
from prism_tui.analysis.report.comparison import Entry
from prism_tui.analysis.report.tables import report_tables
from prism_tui.app.base import ExperimentScreen
from prism_tui.app.widgets.printed import table_blocks
from prism_tui.app.widgets.textview import TextView
from prism_tui.text.formats import as_markdown
from prism_tui.text.table import Table
from prism_tui_storage.reader import Reader


class TablesScreen(ExperimentScreen):
    CSS_PATH = "compare.tcss"
    HELP = "The report as it stood when this page was opened. y copies it as Markdown."
    BINDINGS = [Binding("r", "read", "refresh", tooltip="Read the file again")]

    def __init__(self, reader: Reader, first: Entry | None) -> None:
        super().__init__(reader, "compare", "tables")
        self._against = ":".join(first) if first else None
        self._tables: list[Table] = []

    def body(self) -> ComposeResult:
        yield TextView()

    def copyable(self) -> str:
        return "\n".join(map(as_markdown, self._tables))

    def on_mount(self) -> None:
        self.query_one(TextView).show("Reading…")
        self.action_read()

    def action_read(self) -> None:
        self.in_background(
            lambda: report_tables(build_report([self.reader], against=self._against)), self._show
        )

    def _show(self, tables: list[Table]) -> None:
        self._tables, blocks = tables, table_blocks(tables, max(20, self.size.width - 4))
        self.query_one(TextView).show(*blocks, keep_place=True)

    def on_resize(self) -> None:
        if self._tables:
            self._show(self._tables)
