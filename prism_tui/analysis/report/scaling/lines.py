"""What a chart of accuracy against tokens shows, in a figure and on the screen alike."""

from collections.abc import Sequence
from typing import NamedTuple

from prism_tui.analysis.intervals import Estimate
from prism_tui.analysis.report.scaling.curves import ScalingPoint
from prism_tui.analysis.report.scaling.savings import Savings
from prism_tui.analysis.report.summary import Summary
from prism_tui.text.words import counted


class Mark(NamedTuple):
    setting: str  # such as N=8 or T=3
    samples: float | None  # mean per problem
    tokens: float | None
    accuracy: Estimate
    short: bool = False  # the rule ran out of samples


class Line(NamedTuple):
    name: str
    marks: list[Mark]
    rule: str = ""  # these two are of a replayed curve
    pool: str = ""
    method: str = ""  # the label of one that was run


def scaling_lines(
    points: Sequence[ScalingPoint], methods: Sequence[Summary], savings: Sequence[Savings]
) -> list[Line]:
    """The rules' curves; then each method's outcome, which for PRISM ends a curve over its depths."""
    several, curves = len({point.pool for point in points}) > 1, dict[tuple[str, str], Line]()
    for p in points:
        name = f"{p.rule}, {p.pool}" if several else p.rule
        line = curves.setdefault((p.rule, p.pool), Line(name, [], p.rule, p.pool))
        line.marks.append(Mark(f"N={p.samples}", p.drawn, p.tokens, p.estimate, p.ran_out > 0))
    lines, replayed = list(curves.values()), {each.name: each for each in savings}
    for method in methods:
        if own := replayed.get(method.name):
            depths = [(r.tokens, r.accuracy) for r in own.rules if r.setting == "depth"]
            steps = enumerate([*depths, (own.tokens, own.accuracy)])
            marks = [Mark(f"T={t}", None, tokens, accuracy) for t, (tokens, accuracy) in steps if accuracy]
        else:
            priced = (r for r in method.results[:1] if r.tokens and not (r.partial or r.passes))
            marks = [Mark("", None, r.tokens, r.accuracy) for r in priced if r.accuracy]
        if marks:
            count = marks[0].accuracy.problems
            alike = all(point.problems == count for point in points)
            name = f"{method.name}, {'as run' if alike else counted(count, 'problem')}"
            lines.append(Line(name, marks, method=method.name))
    return lines
