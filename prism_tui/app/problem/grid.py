"""The population: slots by iterations, with a cursor."""

from bisect import bisect_right
from dataclasses import replace
from functools import partial

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from prism_tui.analysis.population.lineage import GridPosition
from prism_tui.analysis.why.problem_view import ProblemView
from prism_tui.app.problem.drawing import Drawing, Flags, OpenCalls, StyledText
from prism_tui.app.problem.geometry import Geometry, geometry
from prism_tui.app.problem.loading import LoadedProblem
from prism_tui.app.problem.selection import shown_at
from prism_tui_storage.records import NO_SLOT

_key = partial(Binding, show=False)  # the key bar is left to the screen's keys


class Grid(ScrollView, can_focus=True):
    """The row above slot 0 selects an iteration, and the column after the last selects the vote."""

    BINDINGS = [
        _key("left,h", "move(-1, 0)", "earlier iteration"),
        _key("right,l", "move(1, 0)", "later iteration", tooltip="After the last comes the vote"),
        _key("up,k", "move(0, -1)", "slot above", tooltip="Above slot 0 is the whole iteration"),
        _key("down,j", "move(0, 1)", "slot below"),
        _key("shift+left,H", "kin(-1)", "go to the parent"),
        _key("shift+right,L", "kin(1)", "go to a child"),
        _key("pageup,ctrl+u", "page(-1)", "page up"),
        _key("pagedown,ctrl+d", "page(1)", "page down"),
        _key("g", "move(0, -99999)", "the whole iteration", tooltip="Its resample and arbitration"),
        _key("G", "move(0, 99999)", "last slot"),
        _key("home,0", "move(-99999, 0)", "first iteration"),
        _key("end,dollar_sign", "move(99999, 0)", "the vote"),
        _key("n", "next_right", "next right particle", tooltip="Down this population, then the next"),
        _key("z", "zoom", "zoom out or in", tooltip="Zoomed out, a cell is only a score"),
    ]

    class Moved(events.Event):
        """The cursor has moved, or the grid is laid out anew."""

    class Opened(events.Event):
        """A click on the cursor's cell."""

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.cursor = GridPosition(0, 0)
        self.shape: Geometry | None = None
        self.calls: OpenCalls = {}
        self._loaded: LoadedProblem | None = None
        self._view: ProblemView | None = None
        self._flags: Flags = {}
        self._drawing: Drawing | None = None
        self._width = 0  # that `shape` was made for
        self._first = 0  # the leftmost column in view
        self._columns = range(0)
        self._zoomed_out = False
        self._inks: dict[str, Style] = {}

    def show(
        self, loaded: LoadedProblem, view: ProblemView, flags: Flags, cursor: GridPosition | None = None
    ) -> None:
        """Columns are laid out for the present, so that they stand still during a replay."""
        changed, self._loaded, self._view, self._flags = loaded is not self._loaded, loaded, view, flags
        if changed:
            self.virtual_size = Size(0, max(loaded.view.lineage.sizes) + 1)
            self._lay_out()
        self.move_to(cursor or self.cursor)

    def show_calls(self, calls: OpenCalls) -> None:
        self.calls = calls
        if self._drawing:
            self._drawing.calls = calls
            self.refresh()
            self.post_message(self.Moved())

    def _lay_out(self) -> None:
        if loaded := self._loaded:
            self._width = self.size.width
            shape = geometry(loaded.view.lineage, loaded.answers, self._width - 1)
            self.shape = replace(shape, zoomed_out=self._zoomed_out)

    def move_to(self, position: GridPosition) -> None:
        if not (view := self._view) or not (shape := self.shape):
            return
        t = max(0, min(position.iteration, view.lineage.last + bool(view.history.answers)))
        size = view.lineage.sizes[min(t, view.lineage.last)]
        self.cursor = GridPosition(t, max(NO_SLOT, min(position.slot, size - 1)))
        self._drawing = Drawing(view, shape, self.cursor, self._flags, self.calls)
        self._follow(shape)
        self.border_subtitle = self._extent()
        self.refresh()
        self.post_message(self.Moved())

    def _follow(self, shape: Geometry) -> None:
        edges, room = shape.edges, self.size.width - 1 - shape.margin
        t, slot = self.cursor
        earliest = bisect_right(edges, edges[min(t + 2, len(edges) - 1)] - room - 1)
        latest = bisect_right(edges, edges[-1] - room - 1)
        self._first = min(t, max(earliest, min(self._first, latest, max(0, t - 1))))
        stop = bisect_right(edges, edges[self._first] + room) - 1
        self._columns = range(self._first, max(stop, t + 1))
        if self._view and t > self._view.lineage.last and (winner := shown_at(self._view, self.cursor)):
            slot = winner.position.slot
        if (rows := self.size.height - 1) > 0 and slot != NO_SLOT:
            top = self.scroll_offset.y
            if not top - 1 <= slot <= top + rows:
                top = slot - rows // 2
            self.scroll_to(y=min(slot, max(top, slot - rows + 1)), animate=False, force=True)

    def _extent(self) -> str:
        """Which columns are in view, unless all are."""
        if not self.shape or len(self._columns) >= len(self.shape.lanes) + 1:
            return ""
        last = len(self.shape.lanes) - 1
        return f"t{min(self._first, last)}–t{min(self._columns[-1], last)} of t{last}"

    def action_move(self, right: int, down: int) -> None:
        if not (down and self._view and self.cursor.iteration > self._view.lineage.last):
            self.move_to(GridPosition(self.cursor.iteration + right, self.cursor.slot + down))

    def action_page(self, by: int) -> None:
        self.action_move(0, max(-self.cursor.slot, by * max(1, self.size.height - 2)))

    def action_kin(self, direction: int) -> None:
        if self._drawing and (slots := self._drawing.family.get(t := self.cursor.iteration + direction)):
            self.move_to(GridPosition(t, self.cursor.slot if self.cursor.slot in slots else min(slots)))

    def action_next_right(self) -> None:
        if view := self._view:
            members = (p for t in range(view.lineage.last + 1) for p in view.history.population(t))
            if right := [GridPosition(p.iteration, p.slot) for p in members if view.history.correct(p)]:
                self.move_to(right[bisect_right(right, self.cursor) % len(right)])
            else:
                self.notify("No particle here is known to be right")

    def action_zoom(self) -> None:
        self._zoomed_out = not self._zoomed_out
        self._lay_out()
        self.move_to(self.cursor)

    def on_resize(self) -> None:
        if self.size.width != self._width:
            self._lay_out()
        self.move_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is None or not (shape := self.shape):
            return
        edges = shape.edges
        t = bisect_right(edges, max(0, at.x - shape.margin) + edges[self._first]) - 1
        position = GridPosition(t, self.scroll_offset.y + at.y - 1 if at.y else NO_SLOT)
        if position == self.cursor:
            self.post_message(self.Opened())
        else:
            self.move_to(position)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._inks.clear()

    def _ink(self, style: str) -> Style:
        """Content would parse the styles of each run again, which a full grid has no time for."""
        if style not in self._inks:
            parsed = self.app.stylesheet.parse_style(style.strip())
            self._inks[style] = (self.visual_style + parsed).rich_style
        return self._inks[style]

    def render_line(self, y: int) -> Strip:
        runs: list[StyledText] = []
        if drawing := self._drawing:
            if y == 0:
                runs += drawing.header(self._columns)
            elif (slot := self.scroll_offset.y + y - 1) < self.virtual_size.height - 1:
                runs += drawing.row(slot, self._columns)
        strip = Strip(Segment.simplify(Segment(text, self._ink(style)) for text, style in runs if text))
        return strip.adjust_cell_length(self.scrollable_content_region.width, self._ink(""))
