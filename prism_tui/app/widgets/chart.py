"""Charts and sparklines. A NaN, or a value far off the axis, would make plotext abort the process."""

import asyncio
import math
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

from textual.content import Content

from prism_tui.app.widgets.base import Canvas
from prism_tui.app.widgets.text import MUTED, joined, safe

Point = tuple[float, float]
Limits = tuple[float, float]
T = TypeVar("T")
SERIES = ("$text-primary", "$text-accent", "$text-secondary", "$text-success", "$text-warning", "$text-error")
_LEVELS = "▁▂▃▄▅▆▇"  # a full block would run into the row above
_MARKERS = "●◆▲■○◇△□"
_COLOUR = re.compile(r"\x1b\[(?:38;5;(\d+)|[\d;]*)m")
_FIRST_INK = 16  # plotext is given numbered colours, which stand for our styles


@dataclass(frozen=True)
class Series:
    name: str  # blank to stay out of the legend
    y: Sequence[float | None]
    x: Sequence[float] | None = None  # by default 0, 1, 2, …
    style: str = ""  # by default the next of SERIES
    marker: str = ""  # one character, so that colour is not all that tells series apart
    lines: bool = True


def finite(series: Series) -> list[Point]:
    pairs = zip(series.x or range(len(series.y)), series.y, strict=False)
    return [(x, y) for x, y in pairs if y is not None and math.isfinite(x) and math.isfinite(y)]


def span(values: Sequence[float]) -> Limits:
    low, high = min(values, default=0), max(values, default=1)
    return (low, high) if low < high else (low, low + (abs(low) or 1))


def scaled(value: float, limits: Limits) -> float:
    """From 0 to 1, clipped. Halving first keeps the difference of huge values finite."""
    low, high = limits[0] / 2, limits[1] / 2
    share = (value / 2 - low) / (high - low) if high > low else 0.0
    return min(1.0, max(0.0, share)) if math.isfinite(share) else 0.0


def short(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:.3g}"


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


class Chart(Canvas):
    """Lines or points under a one-line legend. It needs four rows or more."""

    def __init__(self, title: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.title = title

        self.show()

    def show(
        self,
        *series: Series,
        y: Limits | None = None,
        x: Limits | None = None,
        rule: float | None = None,
        y_label: Callable[[float], str] = short,
        x_label: Callable[[float], str] = short,
        x_ticks: Sequence[float] = (),
        empty: str = "no data yet",
    ) -> None:
        """`rule` is a dotted line across at that y."""
        self._series, self._rule, self._empty = series, rule, empty
        self._points = [finite(each) for each in series]
        self._x = x or span([point[0] for points in self._points for point in points])
        self._y = y or span([0, *(point[1] for points in self._points for point in points)])
        self._labels, self._ticks = (x_label, y_label), x_ticks

        self.redraw()

    def draw(self, width: int, height: int) -> list[Content]:
        looks = [
            (each.style or SERIES[k % len(SERIES)], each.marker or _MARKERS[k % len(_MARKERS)])
            for k, each in enumerate(self._series)
        ]
        legend = [
            safe(f"{marker} {each.name}", style)
            for each, (style, marker) in zip(self._series, looks, strict=True)
            if each.name
        ]
        lines = [joined(safe(self.title, "bold"), *legend, by="  ")] if self.title or legend else []
        if not any(self._points):
            lines.append(safe(self._empty, MUTED))
        elif "plotext" not in sys.modules:
            self.call_after_refresh(self.run_worker, self._load, exclusive=True)
        elif width >= 12 and height >= 4:
            lines += self._plot(looks, height - len(lines))
        return lines

    async def _load(self) -> None:
        """plotext is slow to import, so the rest of the first screen does not wait for it."""
        await asyncio.to_thread(import_module, "plotext")

        self.redraw()

    def _plot(self, looks: list[tuple[str, str]], height: int) -> list[Content]:
        import plotext

        plotext.terminal.limit(False, False)
        figure, width = plotext.figure, self.size.width
        figure.clear()
        figure.theme("colorless")
        figure.plot_size(width, height)
        figure.axes(False)
        self._rulers(figure, height)
        inks = [plotext.pixel(_FIRST_INK + k % 200) for k in range(len(looks))]
        if self._rule is not None and math.isfinite(self._rule):
            figure.line(scaled(self._rule, self._y), style="dotted")
        traces, dots = [], []
        for each, points, (_, marker), ink in zip(self._series, self._points, looks, inks, strict=True):
            shown = [(scaled(x, self._x), scaled(y, self._y)) for x, y in thinned(points, 4 * width)]
            if shown and each.lines:
                traces.append(_signal(figure, shown, plotext.marker("braille", ink)).lines())
                shown = thinned(shown, max(2, len(self._ticks) or width // 4))
            if shown:
                dots.append(_signal(figure, shown, plotext.marker(marker, ink)))
        for signal in (*reversed(traces), *reversed(dots)):  # the first series ends on top
            figure.draw(signal)
        return [_styled(line, looks) for line in figure.build().string().splitlines()]

    def _rulers(self, figure: Any, height: int) -> None:
        (left, right), (x_label, y_label) = self._x, self._labels
        steps = 4 if self.size.width >= 50 else 2
        xs = [left * (1 - k / steps) + right * k / steps for k in range(steps + 1)]
        if all(float(x).is_integer() for points in self._points for x, _ in points) and right - left < 1e6:
            step = max(1, math.ceil((right - left) / (self.size.width // 7)))
            xs = list(range(math.ceil(left), math.floor(right) + 1, step))
        xs, (low, high) = list(self._ticks or xs), self._y
        ys = [low, low / 2 + high / 2, high] if height % 2 == 0 else [low, high]
        figure.ruler("x").lim(0, 1)
        figure.ruler("x").ticks([scaled(x, self._x) for x in xs], [x_label(x) for x in xs])
        figure.ruler("y").lim(0, 1)
        figure.ruler("y").ticks([scaled(y, self._y) for y in ys], [f"{y_label(y)} " for y in ys])


def _signal(figure: Any, points: Sequence[Point], marker: object) -> Any:
    return figure.signal([x for x, _ in points], [y for _, y in points], marker=marker)


def _styled(line: str, looks: list[tuple[str, str]]) -> Content:
    first, *rest = _COLOUR.split(line)
    styles = {str(_FIRST_INK + k): style for k, (style, _) in enumerate(looks)}
    runs = [(text, styles.get(ink, MUTED)) for ink, text in zip(rest[::2], rest[1::2], strict=True) if text]
    return Content.assemble((first, MUTED), *runs)
