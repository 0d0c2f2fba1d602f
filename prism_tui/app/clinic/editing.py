"""Editing a verifier's reply, and seeing it parsed at each key."""

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import TextArea

from prism_tui.analysis.clinic.incidents import Incident, ReplyAttempt
from prism_tui.app.base import Page
from prism_tui.app.clinic import marking
from prism_tui.app.widgets.base import pane
from prism_tui.app.widgets.text import clean, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui_engine.core.calls import CUT_OFF
from prism_tui_engine.core.endings import early_end
from prism_tui_engine.core.replies import as_reply
from prism_tui_engine.verifiers.parsing import read_reply


class EditScreen(Page):
    HELP = """
        Change the reply, and the parser reads it again as a run would. Nothing is sent or saved.

        A reply that the server reported as cut off stays so until you say that it ended.
    """
    AUTO_FOCUS = "TextArea"
    BINDINGS = [
        Binding("ctrl+r", "restore", "restore", priority=True, tooltip="Put the stored reply back"),
        Binding("ctrl+l", "switch_ending", "cut off or ended", priority=True),
    ]

    def __init__(self, incident: Incident, attempt: ReplyAttempt) -> None:
        super().__init__("clinic", f"call {attempt.row.call}", "edit")
        self.add_class("clinic")
        self._incident, self._attempt = incident, attempt
        self._ending = attempt.call.row.finish_reason or "stop"
        self._cut = bool(early_end(self._ending))
        self._editor = TextArea(clean(attempt.call.reply or ""), compact=True, classes="pane")
        self._steps, self._parsed = pane(TextView(), "Steps sent"), pane(TextView(), "As it is read")

    def status(self) -> str:
        return "the file is never changed"

    def body(self) -> ComposeResult:
        yield Horizontal(self._editor, Vertical(self._parsed, self._steps))

    def on_mount(self) -> None:
        if reading := self._attempt.reading:
            before = self._editor.text[: reading.span[1]].split("\n")
            self._editor.move_cursor((len(before) - 1, len(before[-1])))
        self._parse()

    @on(TextArea.Changed)
    def _parse(self) -> None:
        cut = self._ending if early_end(self._ending) else CUT_OFF
        reply = as_reply(self._editor.text, cut if self._cut else "stop")
        reading = read_reply(reply, self._incident.steps or self._attempt.row.steps)
        self._editor.border_title = safe("Reply, cut off" if self._cut else "Reply")
        found = marking.marked(reply.content[: reading.span[1]], reading) if not reading.ok else Content()
        line = found[reply.content.rfind("\n", 0, reading.span[0]) + 1 :] if found else found
        self._parsed.show(marking.verdict(reading), *marking.explained(reading), line)
        self._steps.show(*marking.step_blocks(self._incident.steps, reading), keep_place=True)

    def action_restore(self) -> None:
        self._cut = bool(early_end(self._ending))
        self._editor.text = clean(self._attempt.call.reply or "")

    def action_switch_ending(self) -> None:
        self._cut = not self._cut
        self._parse()
