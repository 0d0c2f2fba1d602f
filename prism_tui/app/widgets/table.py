"""A table of any length: only the rows in view are fetched and drawn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from textual import events
from textual.binding import Binding
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from prism_tui.app.widgets.base import moving, reporting, to_strip
from prism_tui.app.widgets.text import MUTED, fit, safe

R = TypeVar("R")
Cells = Sequence[str | Content]  # of one row
WINDOW = 64  # rows fetched at once
_GAP = 2


@dataclass(frozen=True)
class Column:
    title: str
    width: int  # the least, if it grows
    grow: int = 0  # its share of the spare width
    right: bool = False
    optional: int = 0  # when room is short, the highest goes first; 0 never goes


def widths(columns: Sequence[Column], room: int) -> list[int]:
    """0 for a column that does not fit."""
    kept = dict(enumerate(columns))
    while (spare := room + _GAP - sum(column.width + _GAP for column in kept.values())) < 0:
        if not any(column.optional for column in kept.values()):
            break
        del kept[max(kept, key=lambda index: kept[index].optional)]
    shares = sum(column.grow for column in kept.values()) or 1
    return [c.width + max(0, spare) * c.grow // shares if i in kept else 0 for i, c in enumerate(columns)]


class LazyTable(ScrollView, Generic[R], can_focus=True, inherit_bindings=False):
    """`cells` turns a row into one line for each column. A plain string is never markup."""

    BINDINGS = [
        Binding("enter", "select", "open"),
        *moving("next row", "previous row", "first row", "last row"),
    ]
    COMPONENT_CLASSES = {"table--header", "table--cursor"}

    @dataclass
    class Event(events.Event):
        table: "LazyTable[Any]"
        index: int
        row: Any

    class Highlighted(Event):
        """The cursor is on another row, or its row has changed."""

    class Selected(Event):
        """Enter, or a click on the cursor's row."""

    class HeaderClicked(Event):
        """`index` is the column's, and `row` is the column."""

    def __init__(
        self,
        columns: Sequence[Column],
        cells: Callable[[R], Cells],
        *,
        empty: str = "None.",
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.columns, self.cells, self.empty = columns, cells, empty
        self.count = self.cursor = 0
        self._fetch: Callable[[int, int], Sequence[R]] = lambda start, stop: ()
        self._windows: LRUCache[int, Sequence[R]] = LRUCache(16)
        self._strips: LRUCache[tuple[int, int, bool], Strip] = LRUCache(512)

    def show(
        self, count: int, fetch: Callable[[int, int], Sequence[R]], *, cursor: int | None = None
    ) -> None:
        """`fetch(start, stop)` gives rows. The cursor keeps its place unless told."""
        self.count, self._fetch = count, fetch
        self._windows.clear()
        self._strips.clear()
        self.virtual_size = Size(0, count + 1)
        self.refresh()
        wanted = max(0, min(self.cursor if cursor is None else cursor, count - 1))
        if wanted != self.cursor:
            self.move_to(wanted)
        else:
            self._announce(self.Highlighted)

    def show_rows(self, rows: Sequence[R], *, cursor: int | None = None) -> None:
        self.show(len(rows), lambda start, stop: rows[start:stop], cursor=cursor)

    def refetch(self) -> None:
        """The same rows, some of them changed. Only those are drawn again, which matters over SSH."""
        in_view = range(self.scroll_offset.y, min(self.count, self.scroll_offset.y + self.size.height))
        before = {index: self.row_at(index) for index in (*in_view, self.cursor)}
        self._windows.clear()
        changed = [index for index, row in before.items() if row != self.row_at(index)]
        for key in [key for key in self._strips.keys() if key[0] in changed or key[0] not in before]:  # noqa: SIM118
            self._strips.discard(key)
        for index in changed:
            self.refresh_line(index + 1)
        if self.cursor in changed:
            self._announce(self.Highlighted)

    def row_at(self, index: int) -> R | None:
        if not 0 <= index < self.count:
            return None
        window, offset = divmod(index, WINDOW)
        if (rows := self._windows.get(window)) is None:
            rows = ()
            with reporting(self):
                rows = self._fetch(window * WINDOW, min(self.count, (window + 1) * WINDOW))
            self._windows[window] = rows
        return rows[offset] if offset < len(rows) else None

    @property
    def row(self) -> R | None:
        """The one under the cursor."""
        return self.row_at(self.cursor)

    @property
    def column_widths(self) -> list[int]:
        return widths(self.columns, self.scrollable_content_region.width - 2)

    def copyable(self) -> str:
        return "" if self.row is None else "\t".join(safe(cell).plain for cell in self.cells(self.row))

    def move_to(self, index: int) -> None:
        before, self.cursor = self.cursor, max(0, min(index, self.count - 1))
        self._follow_cursor()
        if self.cursor != before:
            self.refresh_line(before + 1)
            self.refresh_line(self.cursor + 1)
            self._announce(self.Highlighted)

    def _follow_cursor(self) -> None:
        if (rows := self.size.height - 1) > 0:
            top = min(self.cursor, max(self.scroll_offset.y, self.cursor - rows + 1))
            self.scroll_to(y=top, animate=False, force=True)

    def _announce(self, event: type[Event]) -> None:
        if (row := self.row) is not None:
            self.post_message(event(self, self.cursor, row))

    def action_move(self, by: int) -> None:
        self.move_to(self.cursor + by)

    def action_page(self, by: int) -> None:
        self.move_to(self.cursor + by * max(1, self.size.height - 2))

    def action_edge(self, last: int) -> None:
        self.move_to(last * self.count)

    def action_select(self) -> None:
        self._announce(self.Selected)

    def on_resize(self) -> None:
        self._follow_cursor()

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is None:
            return
        if at.y == 0:
            edge = 1
            for index, width in enumerate(self.column_widths):
                edge += width + _GAP if width else 0
                if width and at.x < edge:
                    self.post_message(self.HeaderClicked(self, index, self.columns[index]))
                    return
        elif (index := self.scroll_offset.y + at.y - 1) == self.cursor:
            self.action_select()
        elif index < self.count:
            self.move_to(index)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y - 1 if y else -1
        width = self.scrollable_content_region.width
        key = (index, width, index == self.cursor)
        if (strip := self._strips.get(key)) is None:
            strip = self._strips[key] = self._draw(index, width)
        return strip

    def _draw(self, index: int, width: int) -> Strip:
        style = self.visual_style
        if index < 0:
            line = self._line(" ", [column.title for column in self.columns])
            style = self.get_visual_style("table--header")
        elif (row := self.row_at(index)) is None:
            line = safe(f" {self.empty}" if index == self.count == 0 else "", MUTED)
        elif index == self.cursor:
            line, style = self._line("▸", self.cells(row)), self.get_visual_style("table--cursor")
        else:
            line = self._line(" ", self.cells(row))
        return to_strip(self, fit(line, width), style)

    def _line(self, marker: str, cells: Cells) -> Content:
        fitted = [
            fit(_flat(safe(cell)), width, right=column.right)
            for cell, column, width in zip(cells, self.columns, self.column_widths, strict=True)
            if width
        ]
        return Content(marker) + Content(" " * _GAP).join(fitted)


def _flat(cell: Content) -> Content:
    return Content(cell.plain.replace("\n", " "), list(cell.spans)) if "\n" in cell.plain else cell
