"""The clinic's first tab: each reply that was not parsed cleanly, beside the steps that were sent."""

from functools import lru_cache, partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content

from prism_tui.analysis.clinic import findings, incidents
from prism_tui.analysis.clinic.failures import Failures, Group
from prism_tui.analysis.clinic.incidents import Fate, Incident
from prism_tui.app.clinic import marking
from prism_tui.app.clinic.human_labels import HumanLabelsScreen
from prism_tui.app.clinic.marking import step_blocks
from prism_tui.app.clinic.rates import RatesScreen
from prism_tui.app.clinic.surveys import CostScreen, QualityScreen, SignalsScreen
from prism_tui.app.clinic.tabs import ClinicState, Tab
from prism_tui.app.problem.call import CallScreen
from prism_tui.app.widgets.base import pane
from prism_tui.app.widgets.table import Cells, Column, LazyTable
from prism_tui.app.widgets.text import ACCENT, FAILED, MUTED, RIGHT, WRONG, one_line, percent, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui.app.widgets.wrapping import paragraph
from prism_tui.text.words import capitalised, counted, run_name
from prism_tui_engine.verifiers.kinds import VERIFYING
from prism_tui_storage.errors import BadInput
from prism_tui_storage.queries.clinic import Listed
from prism_tui_storage.reader import Reader

MOST_MARKED = 200
_KINDS = (
    Column("kind", 17, grow=1),
    Column("calls", 6, right=True),
    Column("share", 5, right=True, optional=1),
)
_REPLIES = (
    Column("", 1),
    Column("problem", 7, grow=1),
    Column("t", 2, right=True),
    Column("attempt", 7, optional=2),
    Column("steps", 5, right=True, optional=3),
    Column("trace", 7),
    Column("outcome", 9),
    Column("model", 20, grow=1, optional=4),
)


class ClinicScreen(Tab):
    NAME = "replies"
    HELP = """
        Replies that could not be read (!), and those read with a remark (~), by kind.

        A verifier reply that stays unreadable scores 0, whether its trace is right or wrong. Below the \
lists are what was expected, what came of the trace, and the likely remedy. Then the steps that were sent \
stand beside each attempt's raw reply. What offends is marked, and ‸ shows where something is absent.

        The lists are of the whole experiment, whose runs share their calls. What came of a trace is told \
for the run in the title.
    """
    AUTO_FOCUS = "#replies"
    BINDINGS = [
        Binding("right,l", "kind(1)", "kind", key_display="←→", tooltip="The next kind, or the one before"),
        Binding("left,h", "kind(-1)", "previous kind", show=False),
        Binding("e", "edit", "edit reply", tooltip="See it parsed as you type"),
        Binding("p", "retry", "retry", tooltip="With another prompt, token limit or model"),
        Binding("space", "mark", "mark", tooltip="For a retry"),
        Binding("a", "mark_all", "mark all", show=False, tooltip=f"Of this kind, up to {MOST_MARKED}"),
        Binding("c", "call", "call", tooltip="The whole prompt, reasoning and reply"),
    ]

    def __init__(
        self, reader: Reader, run: int, state: ClinicState | None = None, call: int | None = None
    ) -> None:
        tabs = ClinicScreen, RatesScreen, CostScreen, QualityScreen, SignalsScreen, HumanLabelsScreen
        super().__init__(reader, run, state or ClinicState({tab.NAME: tab for tab in tabs}, call))
        self._kinds = LazyTable(_KINDS, _kind_cells, id="kinds")
        self._replies = LazyTable(_REPLIES, self._reply_cells, id="replies")
        self._about, self._sent, self._raw = (TextView(id=name) for name in ("about", "sent", "raw"))
        self._failures = Failures((), ())
        self._listed: Group | None = None
        self._incident: Incident | None = None
        self._fate: Fate | None = None
        self._marked: dict[int, Listed] = {}
        self._history = lru_cache(maxsize=2)(reader.history)

    def panes(self) -> ComposeResult:
        yield Horizontal(self._kinds, self._replies, id="lists")
        yield self._about
        yield Horizontal(pane(self._sent, "Sent"), pane(self._raw, "Reply"), id="sides")

    def status(self) -> str | Content:
        rate = self._failures.verifier()
        return f"{rate.failed:,} of {rate.calls:,} failed" if rate.calls else ""

    def reload(self) -> None:
        """The cursors stay on their reply while a live run adds others."""
        self._history = lru_cache(maxsize=2)(self.reader.history)
        call = row.reading.call if (row := self._replies.row) else self.state.call
        with self.reader.snapshot():
            self._failures = Failures.of(self.reader)
            groups = self._failures.groups()
            preferred = sorted(groups, key=lambda each: not self._listed or each[:3] != self._listed[:3])
            found = incidents.locate(self.reader, preferred, call) if call else None
        self._kinds.show_rows(groups, cursor=found and groups.index(preferred[found[0]]))
        self.set_class(not groups, "-clean")
        if self._kinds.row is None:
            clean = "There is no failure or remark to look at."
            more = f"Tab {len(self.tabs)} tells how good the scores are."
            self._about.show(findings.of_failures(self._failures), f"{clean} {more}")
        else:
            self._list(self._kinds.row, found[1] if found else 0)

    def _list(self, group: Group, cursor: int) -> None:
        self._listed = group
        fetch = partial(incidents.members, self.reader, self.run, group)
        self._replies.show(group.size, fetch, cursor=cursor)

    def _reply_cells(self, row: Listed) -> Cells:
        reading, outcome = row.reading, incidents.outcome(row)
        return (
            safe("●" if reading.call in self._marked else "", ACCENT),
            one_line(row.name),
            str(reading.iteration),
            "repair" if reading.attempt else "first",
            str(reading.steps or ""),
            marking.grade(row.correct),
            safe(outcome, {"scored 0": FAILED, "repaired": RIGHT}.get(outcome, MUTED)),
            one_line(reading.model.rpartition("/")[2], MUTED),
        )

    def on_lazy_table_highlighted(self, event: LazyTable.Highlighted) -> None:
        if event.table is self._kinds:
            self._follow_kinds()
        elif event.row == self._replies.row:  # while a key is held, only the last row is worth reading
            self._show(event.row)

    def _show(self, row: Listed) -> None:
        incident = incidents.load_incident(self.reader, self.run, row.reading)
        if incident != self._incident or self.state.call != row.reading.call:
            self._incident, self._fate, self.state.call = incident, None, row.reading.call
            self._show_sides(incident)
        self._explain(self._fate)
        load = partial(incidents.load_fate, incident, self._history)
        self.in_background(load, lambda fate: self._explain(fate) if incident == self._incident else None)

    def _current(self) -> tuple[Incident, incidents.ReplyAttempt]:
        if self._incident is None:
            raise BadInput("there is no reply here")
        attempts = self._incident.attempts
        return self._incident, next((a for a in attempts if a.row.call == self.state.call), attempts[0])

    def _show_sides(self, incident: Incident) -> None:
        shown = self._current()[1]
        if steps := incident.steps:
            pane(self._sent, f"{counted(len(steps), 'step')} sent").show(*step_blocks(steps, shown.reading))
            self._sent.go_to(shown.reading.step - 1 if shown.reading and shown.reading.step else 0)
        else:
            pane(self._sent, "Prompt").show(*(message.text for message in shown.call.messages[-1:]))
        blocks, reply = list[Content](), 0
        for attempt in incident.attempts:
            blocks += [*marking.attempt_blocks(attempt, self._listed.name if self._listed else ""), Content()]
            reply = len(blocks) - 2 if attempt is shown else reply
        pane(self._raw, "Reply, and its repair" if len(incident.attempts) > 1 else "Reply").show(*blocks[:-1])
        self._raw.go_to(reply, to_mark=True, context=3)

    def _explain(self, fate: Fate | None) -> None:
        self._fate, (incident, shown), group = fate, self._current(), self._listed
        if group is None:
            return
        lines = {"Fault" if group.failed else "Remark": safe(f"{capitalised(group.meaning)}.")}
        if shown.reading and shown.reading.expected:
            lines["Fault"] = lines.get("Fault", Content()) + safe(f" Expected {shown.reading.expected}.")
        if fate and incident.use:
            other = run_name(self.reader.runs[incident.use.run - 1]) if incident.use.run != self.run else ""
            told = findings.of_fate(incident, fate) + (f" (In {other}.)" if other else "")
            lines["Cost"] = safe(told, f"bold {WRONG}" if fate.last_right else "")
        elif incident.trace:
            lines["Cost"] = Content()
        if group.failed:
            lines["Remedy"] = marking.remedy(self._failures, group)
        self._about.show(*(paragraph(text, safe(f"{name:<7}", MUTED)) for name, text in lines.items()))

    def on_lazy_table_selected(self, event: LazyTable.Selected) -> None:
        if event.table is self._kinds:
            self._replies.focus()
        elif use := (incident := self._current()[0]).use:
            fate = self._fate or incidents.load_fate(incident, self._history)
            iteration, slot = (fate.iteration, fate.slot) if fate else (use.iteration, max(0, use.slot))
            self.app.open_problem(self.reader, use.run, use.problem, iteration, slot)

    def action_kind(self, by: int) -> None:
        self._kinds.move_to((self._kinds.cursor + by) % max(1, self._kinds.count))
        self._follow_kinds()

    def _follow_kinds(self) -> None:
        if self._kinds.row is not None and self._kinds.row != self._listed:
            self._list(self._kinds.row, 0)

    def action_call(self) -> None:
        self.app.push_screen(CallScreen(self.reader, self._current()[1].row.call))

    def _retriable(self) -> tuple[Group, Listed]:
        if self._listed is None or self._listed.role != "verifier" or self._replies.row is None:
            raise BadInput("only a prompted verifier's replies can be retried")
        return self._listed, self._replies.row

    def action_mark(self) -> None:
        group, row = self._retriable()
        if self._marked.pop(row.reading.call, None) is None:
            self._marked[row.reading.call] = row
        self._list(group, self._replies.cursor + 1)

    def action_mark_all(self) -> None:
        group, _ = self._retriable()
        members = incidents.members(self.reader, self.run, group, 0, MOST_MARKED)
        rows = {row.reading.call: row for row in members}
        self._marked = {} if rows.keys() <= self._marked.keys() else self._marked | rows
        self._list(group, self._replies.cursor)
        self.notify(f"{len(self._marked):,} marked", timeout=2)

    def action_edit(self) -> None:
        from prism_tui.app.clinic.editing import EditScreen  # Textual's editor is slow to import

        incident, shown = self._current()
        if shown.reading is None:
            raise BadInput("only a prompted verifier's replies can be edited")
        self.app.push_screen(EditScreen(incident, shown))

    def action_retry(self) -> None:
        from prism_tui.app.clinic.playground import RetryScreen

        rows = list(self._marked.values()) or [self._retriable()[1]]
        self.app.push_screen(RetryScreen(self.reader, self.run, rows))


def _kind_cells(group: Group) -> Cells:
    name = group.name if group.role in VERIFYING else f"{group.role} {group.name}"
    sign = safe("! ", f"bold {FAILED}") if group.failed else safe("~ ", ACCENT)
    return sign + one_line(name), f"{group.size:,}", safe(percent(group.size / group.calls), MUTED)
