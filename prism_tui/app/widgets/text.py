"""Text from a model, a user or a file, made safe to show; and the styles that carry a meaning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.segment import Segment
from textual.content import Content
from textual.message_pump import MessagePump
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from prism_tui.text.table import UNKNOWN as UNKNOWN
from prism_tui_storage.errors import BadInput

T = TypeVar("T")
W = TypeVar("W", bound=Widget)

RIGHT = "$text-success"
WRONG = "$text-error"
FAILED = "$text-warning"
MUTED = "$foreground-muted"
ACCENT = "$text-primary"
FOUND = "bold reverse"
GRADE_STYLES = {True: RIGHT, False: WRONG, None: ""}
SERIES = ("$text-primary", "$text-accent", "$text-secondary", "$text-success", "$text-warning", "$text-error")

_LEVELS = "▁▂▃▄▅▆▇"  # a full block would run into the row above
_BLANK = re.compile("[\t\r\x0b\x0c\u2028\u2029]")
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clean(text: str) -> str:
    """Without terminal escapes or direction overrides. The length is kept, so offsets still hold."""
    return _UNSAFE.sub("\ufffd", _BLANK.sub(" ", text))


def safe(text: str | Content, style: str = "") -> Content:
    """Never read as markup. Content is taken to be safe already."""
    content = text if isinstance(text, Content) else Content(clean(text))
    return content.stylize_before(style) if style else content


def one_line(text: str, style: str = "", limit: int = 400) -> Content:
    """The start of a text, with its line breaks and runs of spaces closed up."""
    return safe(" ".join(text[: 4 * limit].split())[:limit], style)


def joined(*parts: str | Content | None, by: str = " · ") -> Content:
    """Empty parts are left out."""
    return safe(by, MUTED).join([safe(part) for part in parts if part])


def fit(text: Content, width: int, *, right: bool = False) -> Content:
    """Exactly `width` cells."""
    if width <= 0:
        return Content()
    if (spare := width - text.cell_length) < 0:
        return text.truncate(width, ellipsis=True)
    return text.pad_left(spare) if right else text.pad_right(spare)


def graded(answer: str | None, correct: bool | None, ungraded: str = "") -> Content:
    """An answer after its sign."""
    sign = {True: "✓ ", False: "✗ ", None: ungraded}[correct]
    return one_line(sign + ("no answer" if answer is None else answer), GRADE_STYLES[correct], 100)


def percent(share: float | None) -> str:
    """0% and 100% are kept for none and all."""
    if share is None:
        return UNKNOWN
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def level(share: float | None) -> str:
    """One cell of a sparkline, for a value from 0 to 1."""
    if share is None or not 0 <= share < float("inf"):
        return " "
    return _LEVELS[round(min(share, 1) * (len(_LEVELS) - 1))]


def thinned(values: Sequence[T], most: int) -> list[T]:
    """Evenly spaced, with both ends."""
    if len(values) <= most:
        return list(values)
    return [values[round(k * (len(values) - 1) / (most - 1))] for k in range(most)]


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
