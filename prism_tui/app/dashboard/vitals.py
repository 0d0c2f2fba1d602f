"""The three panes of a run's dynamics: what each plots, and the figures beneath."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from prism_tui.analysis import metrics
from prism_tui.app.widgets.chart import Chart, Series
from prism_tui.app.widgets.lines import Line, Lines
from prism_tui.app.widgets.text import (
    ACCENT,
    FAILED,
    MUTED,
    RIGHT,
    SERIES,
    UNKNOWN,
    WRONG,
    fit,
    level,
    one_line,
    percent,
    safe,
    thinned,
)
from prism_tui.text.table import number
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
class Vital:
    name: str
    of: Callable[[Any], float | None]  # of a TallyTotal, or for moves of any Counts
    style: str
    marker: str = " "  # its sign in the chart, if it is plotted
    written: Callable[[float | None], str] = percent
    counted: bool = False  # it runs from 0 to N, not to 1


ACCURACY = (
    Vital("right", metrics.pop_acc, RIGHT, "●"),
    Vital("any right", metrics.oracle, SERIES[2], "◇"),
    Vital("mean score", metrics.mean_score, SERIES[1], "▲", number),
)
DIVERSITY = (  # ten failed verifications give a perfect ESS, so it never stands alone
    Vital("ESS/N", metrics.ess_share, ACCENT, "●", number),
    Vital("failed", metrics.failure_rate, FAILED, "!"),
    Vital("answers", _answers, SERIES[1], "▲", _mean, counted=True),
    Vital("ancestors", lambda counts: metrics.founders(counts) or None, SERIES[2], "◇", _mean, counted=True),
    Vital("resampled", metrics.resampling_rate, MUTED),
)
MOVES = (
    Vital("uphill", _share_of("uphill"), RIGHT, "▲"),
    Vital("tie", _share_of("tie"), ACCENT, "="),
    Vital("downhill", _share_of("downhill"), FAILED, "▼"),
    Vital("rejected", _share_of("rejected"), WRONG, "×"),
    Vital("no-op", _share_of("no_op"), MUTED, "○"),
)


def _label(vital: Vital) -> Content:
    return fit(safe(f"{vital.marker} ", vital.style) + vital.name, _LABEL)


def _sparkline(vital: Vital, values: Values, top: float, value: float | None, width: int) -> Content:
    room = width - _LABEL - 1 - _VALUE
    shown = thinned(values, max(2, room)) if len(values) > 1 else []
    spark = [level(None if each is None else each / top) for each in shown]
    stretch = max(1, min(3, room // max(1, len(spark))))
    course = safe("".join(cell * stretch for cell in spark), f"{vital.style} 75%")
    written = safe(vital.written(value), MUTED if value is None else "")
    return _label(vital) + " " + fit(course, room) + fit(written, _VALUE, right=True)


def _ticks(depth: int, width: int) -> list[int]:
    """As many iterations as have room for a figure each, with the first and the last."""
    step = math.ceil(depth / max(1, (width - _LABEL - _VALUE) // _VALUE))
    return thinned(range(depth + 1), depth // step + 1)


def _figures(vital: Vital, values: Values, depth: int, width: int) -> Content:
    """Each ends under its point in the chart."""
    line = _label(vital)
    for t in _ticks(depth, width):
        end = _LABEL + _VALUE + round(t / depth * (width - _LABEL - _VALUE))
        text = vital.written(values[t]) if t < len(values) and (t or values[t] is not None) else ""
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
class Course:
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
    more: Sequence[Line] = ()


class Pane(Vertical):
    def __init__(self, title: str, vitals: Sequence[Vital]) -> None:
        super().__init__(classes="pane")
        self._title, self._vitals = title, vitals
        self._chart, self._figures = Chart(), Lines()
        self._course = Course()

    def compose(self) -> ComposeResult:
        yield self._chart
        yield self._figures

    def show(self, course: Course) -> None:
        self._course = course
        if self.border_subtitle != course.note:
            self.border_subtitle = course.note
        self._draw()

    @on(events.Resize)
    def _draw(self) -> None:
        course, width = self._course, self.size.width
        tabular = self._chart.display and width >= TABULAR and course.depth > 0
        title = self._title if tabular or not course.depth else self._title + course.scope
        if self.border_title != title:
            self.border_title = title
        lines: list[Line] = []
        series = []
        for vital in self._vitals:
            values, top = [vital.of(counts) for counts in course.tallies], course.size if vital.counted else 1
            latest = vital.of(course.summary) if course.summary else None
            if tabular:
                lines.append(partial(_figures, vital, values, course.depth))
            else:
                lines.append(partial(_sparkline, vital, values, top, latest))
            if vital.marker.strip() and course.depth:
                shares = [None if value is None else value / top for value in values]
                series.append(Series("", shares, style=vital.style, marker=vital.marker))
        self._figures.show(*[*lines, *course.more, *[Content()] * course.rows][: course.rows])
        self._chart.show(
            *series,
            x=(0, course.depth),
            y=(0, course.top),
            rule=course.rule,
            x_label=lambda t: f"t{t:.0f}",
            y_label=lambda y: f"{y:g}".rjust(_LABEL + _VALUE - 2 if tabular else 0),
            x_ticks=_ticks(course.depth, width) if tabular else (),
            empty=course.empty,
        )


class Vitals(Horizontal):
    def __init__(self) -> None:
        super().__init__()
        self._panes = Pane("Accuracy", ACCURACY), Pane("Diversity", DIVERSITY), Pane("Moves", MOVES)
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield from self._panes

    def show(self, run: RunRow, overview: Overview, depth: int) -> None:
        if (shown := (run.run, overview.tallies, overview.answers, depth)) == self._shown:
            return
        self._shown = shown
        accuracy, diversity, moves = self._panes
        tallies, problems = overview.tallies, overview.counts["all"]
        pooled, rows = metrics.add(tallies), max(len(DIVERSITY), len(ACCURACY) + len(run.aggregators))
        course, reached = Course(depth=depth, rows=rows, empty="no population is complete yet"), ""
        if tallies:
            first, last, depth = tallies[0], tallies[-1], max(depth, len(tallies) - 1)
            size, empty = (
                max(1, first.particles / first.count),
                "" if depth else "this method has no iterations",
            )
            course = Course(tallies, depth, size, last, f" at t{last.iteration}", empty=empty, rows=rows)
            reached = f"{last.count:,} of {problems:,}{course.scope}" if last.count < problems else ""

        votes = [partial(_vote, total) for total in overview.answers]
        accuracy.show(replace(course, note=reached, more=votes, empty=course.empty or "nothing to grade by"))

        alpha = run.config.get("alpha") if pooled.weighed and "alpha" in run.traits.settings else None
        alpha = alpha if isinstance(alpha, int | float) else None
        note = "" if alpha is None else f"resamples below {alpha:g}"
        if flat := metrics.flat_rate(pooled):
            note = f"{percent(flat)} all zero" + ("" if alpha is None else f" · α {alpha:g}")
        diversity.show(replace(course, note=note, rule=alpha))

        accepted = metrics.acceptance_rate(pooled)
        note = "" if accepted is None else f"{percent(accepted)} accepted"
        most = max((share for counts in tallies for share in metrics.acceptance(counts) or ()), default=1)
        course = replace(course, scope=", whole run", summary=pooled, top=0.6 if most <= 0.6 else 1)
        moves.show(replace(course, note=note, empty=course.empty or "no proposal has had an acceptance test"))
