"""What widgets are built from: lines drawn by hand, borders, scrolling keys and error messages."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message_pump import MessagePump
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from prism_tui.app.widgets.text import fit
from prism_tui_storage.errors import BadInput

W = TypeVar("W", bound=Widget)
LineSource = Content | Callable[[int], Content]  # a function is given the width


def to_strip(widget: Widget, line: Content, base: Style | None = None) -> Strip:
    """For `render_line`: one line in the theme's colours."""
    parts = line.render(base or widget.visual_style, end="", parse_style=widget.app.stylesheet.parse_style)
    return Strip([Segment(text, style.rich_style) for text, style in parts])


def pane(widget: W, title: str = "") -> W:
    """The widget, in a titled border."""
    widget.border_title = title
    return widget.add_class("pane")


@contextmanager
def reporting(widget: MessagePump) -> Iterator[None]:
    """Show BadInput as a message, instead of ending the app."""
    try:
        yield
    except BadInput as error:
        widget.app.notify(str(error), severity="error", timeout=10)


def moving(down: str, up: str, first: str, last: str) -> list[BindingType]:
    """The arguments are descriptions. The widget supplies the actions `move`, `page` and `edge`."""
    return [
        Binding("down,j", "move(1)", down, show=False),
        Binding("up,k", "move(-1)", up, show=False),
        Binding("pagedown,ctrl+d", "page(1)", "page down", show=False),
        Binding("pageup,ctrl+u", "page(-1)", "page up", show=False),
        Binding("home,g", "edge(0)", first, show=False),
        Binding("end,G", "edge(1)", last, show=False),
    ]


class Canvas(Widget):
    """Unwrapped lines, kept until a resize or a `redraw`. Unlike a Static, it asks for no new layout."""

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
                with reporting(self):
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
