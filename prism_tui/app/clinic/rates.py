"""Failure rates by each thing that may explain them, and the remedies."""

from textual.app import ComposeResult

from prism_tui.analysis.clinic import findings
from prism_tui.analysis.clinic.failures import Failures, Rate
from prism_tui.app.clinic.marking import remedy
from prism_tui.app.clinic.tabs import Tab
from prism_tui.app.widgets.base import pane
from prism_tui.app.widgets.table import Cells, Column, LazyTable
from prism_tui.app.widgets.text import FAILED, MUTED, joined, one_line, percent, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui.app.widgets.wrapping import paragraph

_BAR = 10
_COLUMNS = (
    Column("by", 9),
    Column("", 12, grow=1),
    Column("calls", 7, right=True),
    Column("failed", 7, right=True),
    Column("rate", 5 + _BAR),
    Column("kinds", 16, grow=3),
)


class RatesScreen(Tab):
    NAME = "rates"
    HELP = """
        The verifier's failure rate by attempt, iteration, number of steps and model, then that of each \
role. Every attempt counts as a call, over all runs.

        A rate that grows with the number of steps points to a token limit or a context that is too short. \
Repairs that fail as often as first attempts point to a server that ignores constraints.
    """
    AUTO_FOCUS = "LazyTable"

    def panes(self) -> ComposeResult:
        yield LazyTable(_COLUMNS, lambda row: _cells(*row), empty="No reply has been read yet.")
        yield pane(TextView(id="remedies"), "Remedies")

    def reload(self) -> None:
        failures = Failures.of(self.reader)
        groups = failures.breakdown() | {"role": failures.roles()}
        rows = [
            ("" if k else by, *each) for by, rates in groups.items() for k, each in enumerate(rates.items())
        ]
        self.query_one(LazyTable).show_rows(rows)
        blocks = [paragraph(findings.of_failures(failures))]
        for group in failures.groups():
            if group.failed:
                what = safe(f"{group.role} {group.name} ({group.size:,}): ", "bold")
                blocks.append(paragraph(what + remedy(failures, group), safe("! ", FAILED)))
        self.query_one(TextView).show(*blocks, keep_place=True)


def _cells(by: str, name: str, rate: Rate) -> Cells:
    bar = "━" * round(_BAR * (rate.share or 0))
    return (
        safe(by, MUTED),
        one_line(name.rpartition("/")[2]),
        f"{rate.calls:,}",
        f"{rate.failed:,}",
        safe(f"{percent(rate.share):>4} ") + safe(bar, FAILED),
        joined(*(one_line(f"{kind} {count:,}", MUTED) for kind, count in rate.kinds.items())),
    )
