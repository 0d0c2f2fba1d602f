"""Text of any length: only the passages in view are wrapped, and only the lines in view are styled."""

from typing import NamedTuple

from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

from prism_tui.app.widgets.base import moving, to_strip
from prism_tui.app.widgets.text import fit, safe
from prism_tui.app.widgets.wrapping import LazyLines, Passage, paragraph


class LinePosition(NamedTuple):
    part: int
    line: int


class TextView(Widget, can_focus=True):
    """Scrolls by passage and line, and so never needs its whole height. A plain string is never markup."""

    BINDINGS = moving("scroll down", "scroll up", "top", "bottom")

    def __init__(self, *parts: str | Content | Passage, id: str | None = None) -> None:
        super().__init__(id=id)
        self._parts: list[Passage] = []
        self._laid_out: LRUCache[tuple[int, int], LazyLines] = LRUCache(256)
        self._strips: LRUCache[tuple[LinePosition, int], Strip] = LRUCache(256)
        self._view_size = Size()
        self._handle = range(0)
        self._bar: list[Strip] | None = None
        self.show(*parts)

    def show(self, *parts: str | Content | Passage, keep_place: bool = False) -> None:
        self._parts = [p if isinstance(p, Passage) else paragraph(p) for p in parts]
        self._wanted: tuple[int, bool, int] | None = None
        self._laid_out.clear()
        self._strips.clear()
        self._scroll(self.top if keep_place else LinePosition(0, 0))

    def go_to(self, part: int, *, to_mark: bool = False, context: int = 2) -> None:
        """To its start or its first highlight, with `context` lines above. It may precede the layout."""
        self._wanted = part, to_mark, context
        self._scroll(self.top)

    def find(self, phrase: str, start: int) -> Passage | None:
        """Go to the first passage that holds a phrase, looking from `start` on and then before it."""
        for part in (*range(start, len(self._parts)), *range(start)):
            passage: Passage = self._parts[part]
            if phrase and phrase.lower() in passage.text.lower():
                self.go_to(part, to_mark=True)
                return passage
        return None

    def copyable(self) -> str:
        return "\n".join(part.text for part in self._parts)

    def _scroll(self, top: LinePosition) -> None:
        self.top: LinePosition = top
        self._view: list[LinePosition] | None = None
        self.refresh()

    def _lines(self, part: int) -> LazyLines:
        key = part, max(8, self.size.width - 1)
        if (lines := self._laid_out.get(key)) is None:
            lines = self._laid_out[key] = self._parts[part].lines(key[1])
        return lines

    def _moved(self, place: LinePosition, by: int) -> LinePosition:
        part, line = place.part, place.line + by
        while line < 0 < part:
            part -= 1
            line += len(self._lines(part))
        while part < len(self._parts) - 1 and line >= len(self._lines(part)):
            line -= len(self._lines(part))
            part += 1
        return LinePosition(part, max(0, min(line, len(self._lines(part)) - 1)))

    @property
    def view(self) -> list[LinePosition]:
        """The lines on the screen. The last page is kept full."""
        if not self._parts or not (height := self.size.height):
            return []
        if self._view is None or self._view_size != self.size:  # a paint can come before its resize event
            self._view_size = self.size
            if self._wanted:
                (part, to_mark, context), self._wanted = self._wanted, None
                part = min(part, len(self._parts) - 1)
                line = _first_highlighted(self._lines(part)) if to_mark else 0
                self.top = self._moved(LinePosition(part, line), -context)
            part = min(self.top.part, len(self._parts) - 1)
            top = LinePosition(part, min(self.top.line, len(self._lines(part)) - 1))
            self.top = self._moved(self._moved(top, height - 1), 1 - height)
            self._view = list(dict.fromkeys(self._moved(self.top, y) for y in range(height)))
            self._handle = self._thumb(self._view)
        return self._view

    @property
    def at_end(self) -> bool:
        last = len(self._parts) - 1
        return not self.view or self.view[-1] == (last, len(self._lines(last)) - 1)

    def action_move(self, by: int) -> None:
        if view := self.view:
            self._scroll(self._moved(view[0], by))

    def action_page(self, by: int) -> None:
        self.action_move(by * max(1, self.size.height - 2))

    def action_edge(self, last: int) -> None:
        part = last * max(0, len(self._parts) - 1)
        self._scroll(LinePosition(part, len(self._lines(part)) if last and self._parts else 0))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if (at := event.get_content_offset(self)) and at.x == self.size.width - 1:
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        """Dragging the scroll bar."""
        if self.app.mouse_captured is self and self._parts:
            at = len(self._parts) * max(0, event.y - self.gutter.top) / max(1, self.size.height - 1)
            part = min(int(at), len(self._parts) - 1)
            self._scroll(LinePosition(part, int((at - part) * len(self._lines(part)))))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._bar = None
        self._strips.clear()

    def _thumb(self, view: list[LinePosition]) -> range:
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


def _first_highlighted(lines: LazyLines) -> int:
    return next((k for k in range(len(lines)) if any("reverse" in str(s.style) for s in lines[k].spans)), 0)
