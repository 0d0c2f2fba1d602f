"""The diagnosis as pictures."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from textual.content import Content

from prism_tui.analysis.diffusion.diagnosis import Diagnosis, Signal
from prism_tui.analysis.diffusion.pools import FinalPool
from prism_tui.app.widgets.chart import Chart, Series
from prism_tui.app.widgets.text import FAILED, MUTED, RIGHT, WRONG, fit, joined, percent, safe

_PARTS = (
    ("█", RIGHT, "right"),
    ("▒", FAILED, "selection error"),
    ("×", WRONG, "pool damage"),
    ("·", MUTED, "never right"),
)


def show_passes(chart: Chart, diagnosis: Diagnosis) -> None:
    series = []
    for pool in diagnosis.pools:
        own = [p for p in diagnosis.points if (p.name, p.aggregator) == (pool.name, pool.aggregator)]
        series.append(Series(pool.name, [p.accuracy.mean for p in own], [p.passes for p in own]))
    chart.title = "Accuracy by passes"
    most = max((point.passes for point in diagnosis.points), default=1)
    least = min((point.accuracy.mean for point in diagnosis.points), default=0)
    chart.show(*series, x=(0, most), y=(min(0.8, int(least * 5) / 5), 1), y_label=percent)


def show_auc(chart: Chart, signal: Signal) -> None:
    ratios = [band.mask_ratio for band in signal.prm]
    chart.title = "ROC-AUC by mask ratio"
    chart.show(
        Series("PRM", [band.auc for band in signal.prm], ratios),
        Series("within a problem", [band.within_auc for band in signal.prm], ratios),
        Series("final scorer", [band.auc for band in signal.final_scorer], [0.0]),
        x=(0, 1),
        y=(min(0.4, *(auc for band in signal.prm for auc in (band.auc or 0.5, band.within_auc or 0.5))), 1),
        rule=0.5,
        x_label=percent,
    )


def show_cuts(chart: Chart, signal: Signal) -> None:
    series = []
    for keep in dict.fromkeys(cut.keep for cut in signal.cuts):
        own = [cut for cut in signal.cuts if cut.keep == keep]
        series.append(Series(f"top-{keep}", [cut.risk for cut in own], [cut.mask_ratio for cut in own]))
    chart.title = "Risk of a cut, by mask ratio"
    chart.show(*series, x=(0, 1), x_label=percent, y_label=percent)


def pool_bars(pools: Sequence[FinalPool], width: int) -> list[Content]:
    """Each method's problems, by what became of them."""
    label = min(width // 3, max(len(pool.name) for pool in pools) + 1)
    lines = [joined(*(safe(f"{sign} {meaning}", style) for sign, style, meaning in _PARTS), by="  ")]
    for pool in pools:
        if pool.accuracy and pool.selection_error:
            damage = max(0.0, pool.pool_damage.mean) if pool.pool_damage else 0.0
            shares = accumulate((0, pool.accuracy.mean, pool.selection_error.mean, damage, 1))
            edges = [round(min(1, share) * (width - label)) for share in shares]
            runs = [
                (sign * (b - a), style)
                for (a, b), (sign, style, _) in zip(pairwise(edges), _PARTS, strict=True)
            ]
            lines.append(fit(safe(pool.name), label) + Content.assemble(*runs))
    return [*lines, Content()]
