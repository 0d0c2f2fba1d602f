"""A long text whose parts are worked out only when they come into view."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.cache import LRUCache
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from prism_tui.app.problem.parts import Lines, Part
from prism_tui.app.widgets.keys import SCROLLING
from prism_tui.app.widgets.text import fit, safe, to_strip

_CONTEXT = 2  # lines left above a place that is jumped to


class Place(NamedTuple):
    part: int
    line: int


class Document(Widget, can_focus=True):
    """It scrolls by part and line, and so never needs its whole height."""

    BINDINGS = SCROLLING

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._parts: Sequence[Part] = ()
        self._laid_out: LRUCache[tuple[int, int], Lines] = LRUCache(256)
        self._strips: LRUCache[tuple[Place, int], Strip] = LRUCache(256)
        self._view: list[Place] | None = None
        self._wanted: tuple[int, Callable[[Lines], int]] | None = None
        self._view_size = Size()
        self._handle = range(0)
        self._bar: list[Strip] | None = None
        self.top = Place(0, 0)

    def show(self, parts: Sequence[Part], top: int = 0) -> None:
        self._parts, self._wanted = parts, None
        self._laid_out.clear()
        self._strips.clear()
        self._scroll(Place(top, 0))

    def go_to(self, part: int, line: Callable[[Lines], int] = lambda lines: 0) -> None:
        """It may be called before the first layout."""
        self._wanted = part, line
        self._scroll(self.top)

    def _scroll(self, top: Place) -> None:
        self.top, self._view = top, None
        self.refresh()

    def _lines(self, part: int) -> Lines:
        key = part, max(8, self.size.width - 1)
        if (lines := self._laid_out.get(key)) is None:
            lines = self._laid_out[key] = self._parts[part](key[1])
        return lines

    def _moved(self, place: Place, by: int) -> Place:
        part, line = place.part, place.line + by
        while line < 0 < part:
            part -= 1
            line += len(self._lines(part))
        while part < len(self._parts) - 1 and line >= len(self._lines(part)):
            line -= len(self._lines(part))
            part += 1
        return Place(part, max(0, min(line, len(self._lines(part)) - 1)))

    @property
    def view(self) -> list[Place]:
        """The lines on the screen. The last page is kept full."""
        if not self._parts or not (height := self.size.height):
            return []
        if self._view is None or self._view_size != self.size:  # a paint can come before its resize event
            self._view_size = self.size
            if self._wanted:
                part, line = self._wanted
                self.top, self._wanted = self._moved(Place(part, line(self._lines(part))), -_CONTEXT), None
            top = Place(min(self.top.part, len(self._parts) - 1), self.top.line)
            self.top = self._moved(self._moved(top, height - 1), 1 - height)
            self._view = list(dict.fromkeys(self._moved(self.top, y) for y in range(height)))
            self._handle = self._thumb(self._view)
        return self._view

    def action_move(self, by: int) -> None:
        if view := self.view:
            self._scroll(self._moved(view[0], by))

    def action_page(self, by: int) -> None:
        self.action_move(by * max(1, self.size.height - 2))

    def action_edge(self, last: int) -> None:
        part = last * max(0, len(self._parts) - 1)
        self._scroll(Place(part, len(self._lines(part)) if last and self._parts else 0))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) and at.x == self.size.width - 1:
            self._scroll(Place(len(self._parts) * at.y // max(1, self.size.height - 1), 0))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._bar = None
        self._strips.clear()

    def _thumb(self, view: list[Place]) -> range:
        """The rows of the scroll bar's handle, as if all parts were as long as those in view."""
        first, last, height = view[0], view[-1], self.size.height
        start = (first.part + first.line / len(self._lines(first.part))) / len(self._parts)
        end = (last.part + (last.line + 1) / len(self._lines(last.part))) / len(self._parts)
        if (start, end) == (0, 1):
            return range(0)
        stop = height if end == 1 else min(height - 1, max(int(start * height) + 1, round(end * height)))
        return range(min(int(start * height), stop - 1), stop)

    def render_line(self, y: int) -> Strip:
        view, width = self.view, self.size.width - 1
        if y >= len(view):
            return Strip.blank(width + 1, self.visual_style.rich_style)
        if (strip := self._strips.get((view[y], width))) is None:
            line = self._lines(view[y].part)[view[y].line]
            strip = self._strips[view[y], width] = to_strip(self, fit(line, width))
        if self._bar is None:
            self._bar = [to_strip(self, safe(sign, "$border-blurred")) for sign in " ▐"]
        return strip + self._bar[y in self._handle]
