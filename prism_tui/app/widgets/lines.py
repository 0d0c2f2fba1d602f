"""Widgets that draw a few unwrapped lines. Unlike a Static, they ask for no new layout when these change."""

from collections.abc import Callable, Sequence

from textual import events
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

from prism_tui.app.widgets.text import fit, to_strip

LineSource = Content | Callable[[int], Content]  # a function is given the width


class Canvas(Widget):
    """It keeps what `draw` gives until it is resized or told to `redraw`."""

    _drawn: tuple[object, Sequence[Content]] = None, ()
    buttons: list[tuple[range, Callable[[], object]]] = []  # what a click in these columns does

    def draw(self, width: int, height: int) -> Sequence[Content]:
        raise NotImplementedError

    def redraw(self) -> None:
        self._drawn = None, ()
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if self._drawn[0] != self.size:
            self._drawn = self.size, self.draw(*self.size)
        lines = self._drawn[1]
        return to_strip(self, fit(lines[y] if y < len(lines) else Content(), self.size.width))

    def on_click(self, event: events.Click) -> None:
        for cells, press in self.buttons:
            if event.x - self.gutter.left in cells:
                press()


class Lines(Canvas):
    """As high as it has lines."""

    _lines: Sequence[LineSource] = ()

    def show(self, *lines: LineSource) -> None:
        self._lines = lines
        self.styles.height = len(lines)
        self.redraw()

    def draw(self, width: int, height: int) -> list[Content]:
        return [line if isinstance(line, Content) else line(width) for line in self._lines]
