"""A line of choices, one of them current."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from prism_tui.app.widgets.text import ACCENT, fit, to_strip


class Choices(Widget):
    """It takes clicks. Keys are the screen's to bind."""

    @dataclass
    class Chosen(events.Event):
        index: int

    _labels: Sequence[Content] = ()
    _current = 0
    _spots: Sequence[tuple[range, int]] = ()

    def show(self, labels: Sequence[Content], current: int) -> None:
        if (labels, current) != (self._labels, self._current):
            self._labels, self._current = labels, current
            self.refresh()

    def render_line(self, y: int) -> Strip:
        first, gap = 0, int(self._width(0, len(self._labels), 1) <= self.size.width)
        while first < self._current and self._width(first, self._current + 1, gap) + 2 > self.size.width:
            first += 1
        line, spots = Content("…" if first else ""), []
        for index, label in enumerate(self._labels[first:], first):
            start = line.cell_length
            if index == self._current:
                line += Content.styled(f"▸{label.plain} ", f"bold reverse {ACCENT}")
            else:
                line += label.pad_left(1).pad_right(gap)
            spots.append((range(start, line.cell_length), index))
        self._spots = spots
        return to_strip(self, fit(line, self.size.width))

    def _width(self, start: int, stop: int, gap: int) -> int:
        return sum(label.cell_length + 1 + gap for label in self._labels[start:stop])

    def on_click(self, event: events.Click) -> None:
        for cells, index in self._spots:
            if event.x - self.gutter.left in cells:
                self.post_message(self.Chosen(index))
