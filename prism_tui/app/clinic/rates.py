"""Failure rates by each thing that may explain them, and the remedies."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.app import ComposeResult
from textual.content import Content

from prism_tui.analysis.clinic import findings
from prism_tui.analysis.clinic.failures import Failures, Rate
from prism_tui.app.clinic.marking import remedy
from prism_tui.app.clinic.tabs import Tab
from prism_tui.app.widgets.table import Column, LazyTable
from prism_tui.app.widgets.text import FAILED, MUTED, joined, one_line, pane, percent, safe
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


class RateRow(NamedTuple):
    by: str  # blank but for the first of its sort
    name: str
    rate: Rate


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
        yield LazyTable(_COLUMNS, _cells, empty="No reply has been read yet.")
        yield pane(TextView(id="remedies"), "Remedies")

    def reload(self) -> None:
        failures = Failures.of(self.reader)
        self.query_one(LazyTable).show_rows(
            [
                RateRow("" if place else by, name, rate)
                for by, rates in (failures.breakdown() | {"role": failures.roles()}).items()
                for place, (name, rate) in enumerate(rates.items())
            ]
        )
        blocks = [paragraph(findings.of_failures(failures))]
        for group in failures.groups():
            if group.failed:
                what = safe(f"{group.role} {group.name} ({group.size:,}): ", "bold")
                blocks.append(paragraph(what + remedy(failures, group), safe("! ", FAILED)))
        self.query_one(TextView).show(*blocks, keep_place=True)


def _cells(row: RateRow) -> Sequence[str | Content]:
    rate = row.rate
    bar = "━" * round(_BAR * (rate.share or 0))
    return (
        safe(row.by, MUTED),
        one_line(row.name.rpartition("/")[2]),
        f"{rate.calls:,}",
        f"{rate.failed:,}",
        safe(f"{percent(rate.share):>4} ") + safe(bar, FAILED),
        joined(*(one_line(f"{kind} {count:,}", MUTED) for kind, count in rate.kinds.items())),
    )
