"""The three panes of a run's dynamics: what each plots, and the figures beneath."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from textual import events, on
from textual.containers import Horizontal, Vertical
from textual.content import Content

from prism_tui.analysis import metrics
from prism_tui.app.widgets.base import Lines, LineSource
from prism_tui.app.widgets.chart import SERIES, Chart, Series, level, thinned
from prism_tui.app.widgets.text import ACCENT, FAILED, MUTED, RIGHT, WRONG, fit, one_line, percent, safe
from prism_tui.text.table import UNKNOWN, number
from prism_tui_storage.queries.overview import Overview
from prism_tui_storage.records import AnswerTotal, Counts, RunRow, TallyTotal

Values = Sequence[float | None]  # by iteration
_LABEL, _VALUE = 12, 5  # cells
TABULAR = 34  # the least width at which a chart has its figures beneath, and not sparklines


def _mean(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.1f}" if value < 99 else f"{value:.0f}"


def _answers(counts: TallyTotal) -> float | None:
    """Unknown, and not zero, while every trace is still partial."""
    return metrics.distinct_answers(counts) if counts.answers or counts.unanswered else None


def _share_of(fate: str) -> Callable[[Counts], float | None]:
    return lambda counts: getattr(metrics.acceptance(counts), fate, None)


@dataclass(frozen=True)
class Metric:
    name: str
    of: Callable[[Any], float | None]  # of a TallyTotal, or for moves of any Counts
    style: str
    marker: str = " "  # its sign in the chart, if it is plotted
    written: Callable[[float | None], str] = percent
    counted: bool = False  # it runs from 0 to N, not to 1


ACCURACY = (
    Metric("right", metrics.pop_acc, RIGHT, "●"),
    Metric("any right", metrics.oracle, SERIES[2], "◇"),
    Metric("mean score", metrics.mean_score, SERIES[1], "▲", number),
)
DIVERSITY = (  # ten failed verifications give a perfect ESS, so it never stands alone
    Metric("ESS/N", metrics.ess_share, ACCENT, "●", number),
    Metric("failed", metrics.failure_rate, FAILED, "!"),
    Metric("answers", _answers, SERIES[1], "▲", _mean, counted=True),
    Metric("ancestors", lambda counts: metrics.founders(counts) or None, SERIES[2], "◇", _mean, counted=True),
    Metric("resampled", metrics.resampling_rate, MUTED),
)
MOVES = (
    Metric("uphill", _share_of("uphill"), RIGHT, "▲"),
    Metric("tie", _share_of("tie"), ACCENT, "="),
    Metric("downhill", _share_of("downhill"), FAILED, "▼"),
    Metric("rejected", _share_of("rejected"), WRONG, "×"),
    Metric("no-op", _share_of("no_op"), MUTED, "○"),
)


def _label(metric: Metric) -> Content:
    return fit(safe(f"{metric.marker} ", metric.style) + metric.name, _LABEL)


def _sparkline(metric: Metric, values: Values, top: float, value: float | None, width: int) -> Content:
    room = width - _LABEL - 1 - _VALUE
    shown = thinned(values, max(2, room)) if len(values) > 1 else []
    spark = [level(None if each is None else each / top) for each in shown]
    stretch = max(1, min(3, room // max(1, len(spark))))
    data = safe("".join(cell * stretch for cell in spark), f"{metric.style} 75%")
    written = safe(metric.written(value), MUTED if value is None else "")
    return _label(metric) + " " + fit(data, room) + fit(written, _VALUE, right=True)


def _ticks(depth: int, width: int) -> list[int]:
    """As many iterations as have room for a figure each, with the first and the last."""
    step = math.ceil(depth / max(1, (width - _LABEL - _VALUE) // _VALUE))
    return thinned(range(depth + 1), depth // step + 1)


def _figures(metric: Metric, values: Values, depth: int, width: int) -> Content:
    """Each ends under its point in the chart."""
    line = _label(metric)
    for t in _ticks(depth, width):
        end = _LABEL + _VALUE + round(t / depth * (width - _LABEL - _VALUE))
        text = metric.written(values[t]) if t < len(values) and (t or values[t] is not None) else ""
        line += fit(safe(text, "" if t == len(values) - 1 else MUTED), end - line.cell_length, right=True)
    return line


def _vote(total: AnswerTotal, width: int) -> Content:
    value = safe(f"{total.correct:,}/{total.graded:,}", MUTED) if total.graded else Content()
    name = one_line(total.aggregator, "bold").pad_left(2)
    if name.cell_length + value.cell_length + _VALUE + 1 > width:
        value = Content()
    value += safe(f"{percent(metrics.accuracy(total)):>5}", "bold")
    return fit(name, width - value.cell_length) + value


@dataclass(frozen=True)
class PaneData:
    """What a pane shows."""

    tallies: Sequence[Counts] = ()
    depth: int = 1
    size: float = 1  # N
    summary: Counts | None = None
    scope: str = ""  # of the summary
    note: str = ""
    empty: str = ""
    rows: int = 0
    top: float = 1
    rule: float | None = None
    more: Sequence[LineSource] = ()


class Pane(Vertical):
    def __init__(self, title: str, vitals: Sequence[Metric]) -> None:
        self._chart, self._figures = Chart(), Lines()
        super().__init__(self._chart, self._figures, classes="pane")
        self._title, self._vitals = title, vitals
        self._data = PaneData()

    def show(self, data: PaneData) -> None:
        self._data = data
        if self.border_subtitle != data.note:
            self.border_subtitle = data.note
        self._draw()

    @on(events.Resize)
    def _draw(self) -> None:
        data, width = self._data, self.size.width
        tabular = self._chart.display and width >= TABULAR and data.depth > 0
        title = self._title if tabular or not data.depth else self._title + data.scope
        if self.border_title != title:
            self.border_title = title
        lines: list[LineSource] = []
        series = []
        for metric in self._vitals:
            values, top = [metric.of(counts) for counts in data.tallies], data.size if metric.counted else 1
            latest = metric.of(data.summary) if data.summary else None
            if tabular:
                lines.append(partial(_figures, metric, values, data.depth))
            else:
                lines.append(partial(_sparkline, metric, values, top, latest))
            if metric.marker.strip() and data.depth:
                shares = [None if value is None else value / top for value in values]
                series.append(Series("", shares, style=metric.style, marker=metric.marker))
        self._figures.show(*[*lines, *data.more, *[Content()] * data.rows][: data.rows])
        self._chart.show(
            *series,
            x=(0, data.depth),
            y=(0, data.top),
            rule=data.rule,
            x_label=lambda t: f"t{t:.0f}",
            y_label=lambda y: f"{y:g}".rjust(_LABEL + _VALUE - 2 if tabular else 0),
            x_ticks=_ticks(data.depth, width) if tabular else (),
            empty=data.empty,
        )


class Vitals(Horizontal):
    def __init__(self) -> None:
        self._panes = Pane("Accuracy", ACCURACY), Pane("Diversity", DIVERSITY), Pane("Moves", MOVES)
        super().__init__(*self._panes)
        self._shown: object = None

    def show(self, run: RunRow, overview: Overview, depth: int) -> None:
        if (shown := (run.run, overview.tallies, overview.answers, depth)) == self._shown:
            return
        self._shown = shown
        accuracy, diversity, moves = self._panes
        tallies, problems = overview.tallies, overview.counts["all"]
        pooled, rows = metrics.add(tallies), max(len(DIVERSITY), len(ACCURACY) + len(run.aggregators))
        data, reached = PaneData(depth=depth, rows=rows, empty="no population is complete yet"), ""
        if tallies:
            first, last, depth = tallies[0], tallies[-1], max(depth, len(tallies) - 1)
            size, empty = (
                max(1, first.particles / first.count),
                "" if depth else "this method has no iterations",
            )
            data = PaneData(tallies, depth, size, last, f" at t{last.iteration}", empty=empty, rows=rows)
            reached = f"{last.count:,} of {problems:,}{data.scope}" if last.count < problems else ""

        votes = [partial(_vote, total) for total in overview.answers]
        accuracy.show(replace(data, note=reached, more=votes, empty=data.empty or "nothing to grade by"))

        alpha = run.config.get("alpha") if pooled.weighed and "alpha" in run.traits.settings else None
        alpha = alpha if isinstance(alpha, int | float) else None
        note = "" if alpha is None else f"resamples below {alpha:g}"
        if flat := metrics.flat_rate(pooled):
            note = f"{percent(flat)} all zero" + ("" if alpha is None else f" · α {alpha:g}")
        diversity.show(replace(data, note=note, rule=alpha))

        accepted = metrics.acceptance_rate(pooled)
        note = "" if accepted is None else f"{percent(accepted)} accepted"
        most = max((share for counts in tallies for share in metrics.acceptance(counts) or ()), default=1)
        data = replace(data, scope=", whole run", summary=pooled, top=0.6 if most <= 0.6 else 1)
        moves.show(replace(data, note=note, empty=data.empty or "no proposal has had an acceptance test"))
