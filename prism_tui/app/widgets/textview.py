"""Wrapped text of any length: only the lines in view are styled and drawn."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from prism_tui.app.widgets.keys import SCROLLING
from prism_tui.app.widgets.text import fit, safe, to_strip


@dataclass(frozen=True)
class Block:
    """A paragraph, with a gutter beside its first line and `hanging` beside the others."""

    text: str | Content
    gutter: str | Content = ""
    hanging: str | Content = ""


def wrap(text: str, width: int) -> Iterator[tuple[int, int]]:
    """The start and end of each line. Textual's own wrapping takes ten times as long on a long trace."""
    width = max(2, width)
    line = re.compile(rf"(.{{1,{width}}})(?: +|$)|(.{{{width}}})")
    at = 0
    for paragraph in text.split("\n"):
        end = at + len(paragraph)
        narrow = paragraph.isascii() or cell_len(paragraph) <= len(paragraph)
        if not paragraph:
            yield at, at
        while at < end and (found := line.match(text, at, end)):
            stop, following = found.end(found.lastindex or 0), found.end()
            if not narrow and cell_len(text[at:stop]) > width:
                stop = following = at + max(1, _fitting(text[at:stop], width))
            yield at, stop
            at = following
        at = end + 1


def _fitting(text: str, width: int) -> int:
    """How many characters fit, some being two cells wide; up to a space if there is one."""
    most = bisect_right(range(1, len(text) + 1), width, key=lambda length: cell_len(text[:length]))
    return text.rfind(" ", 0, most) + 1 or most


class TextView(ScrollView, can_focus=True, inherit_bindings=False):
    """A plain string is never markup."""

    BINDINGS = SCROLLING

    def __init__(self, *blocks: str | Content | Block, id: str | None = None) -> None:
        super().__init__(id=id)
        self._blocks = [_parts(block) for block in blocks]
        self._lines: list[tuple[int, int, int]] = []  # block, start, end
        self._wrapped_at = 0
        self._target = (0, 0, 0)  # block, offset, lines of context
        self._strips: LRUCache[int, Strip] = LRUCache(512)

    def show(self, *blocks: str | Content | Block, keep_place: bool = False) -> None:
        self._target = (*self.place, 0) if keep_place else (0, 0, 0)
        self._blocks = [_parts(block) for block in blocks]
        self._wrap()

    @property
    def place(self) -> tuple[int, int]:
        """The block at the top of the view, and the offset in its text."""
        if not self._lines:
            return self._target[:2]
        return self._lines[min(self.scroll_offset.y, len(self._lines) - 1)][:2]

    def go_to(self, block: int, offset: int = 0, *, context: int = 0) -> None:
        """Scroll there, leaving `context` lines above. It may be called before the first layout."""
        self._target = (block, offset, context)
        line = bisect_right(self._lines, (block, offset), key=lambda line: line[:2]) - 1
        self.scroll_to(y=max(0, line - context), animate=False, force=True)

    def copyable(self) -> str:
        return "\n".join(text.plain for text, _, _ in self._blocks)

    def action_move(self, by: int) -> None:
        self.scroll_to(y=self.scroll_y + by, animate=False)

    def action_page(self, by: int) -> None:
        self.action_move(by * max(1, self.size.height - 1))

    def action_edge(self, last: int) -> None:
        self.scroll_to(y=last * self.max_scroll_y, animate=False)

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._wrapped_at:
            if self._lines:
                self._target = (*self.place, 0)
            self._wrap()

    def _wrap(self) -> None:
        self._wrapped_at = width = self.scrollable_content_region.width
        self._lines = [
            (index, start, end)
            for index, (text, gutter, _) in enumerate(self._blocks if width else ())
            for start, end in wrap(text.plain, width - gutter.cell_length)
        ]
        self._strips.clear()
        self.virtual_size = Size(0, len(self._lines))
        self.go_to(*self._target[:2], context=self._target[2])
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        y += self.scroll_offset.y
        if (strip := self._strips.get(y)) is None:
            line = Content()
            if y < len(self._lines):
                block, start, end = self._lines[y]
                text, gutter, hanging = self._blocks[block]
                line = (hanging if start else gutter) + (text[start:end] if end > start else "")
            strip = self._strips[y] = to_strip(self, fit(line, self._wrapped_at))
        return strip


def _parts(block: str | Content | Block) -> tuple[Content, Content, Content]:
    block = block if isinstance(block, Block) else Block(block)
    gutter = safe(block.gutter)
    return safe(block.text), gutter, fit(safe(block.hanging), gutter.cell_length)
