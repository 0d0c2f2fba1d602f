"""The paper's figures, sized for a page's width. Shape as well as colour tells methods apart."""

import colorsys
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter

from prism_tui.analysis.intervals import Estimate
from prism_tui.analysis.report.build import Dataset, Report
from prism_tui.analysis.report.dynamics import bin_label, binned, evolving
from prism_tui.analysis.report.scaling.curves import ORACLE
from prism_tui.analysis.report.scaling.lines import Line, scaling_lines
from prism_tui.text.formats import plain
from prism_tui.text.words import counted

WIDTH = 5.5  # inches: the text of a one-column paper
COLOURS = (  # Okabe and Ito's, and then Paul Tol's
    "#D55E00", "#999999", "#000000", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#E69F00",
    "#332288", "#882255", "#999933", "#663333", "#AA4499", "#225522", "#EE99AA", "#DDCC77",
)  # fmt: skip
MARKERS = "osD^vP<X>h*"
STYLE: Any = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "savefig.dpi": 200,
    "text.parse_math": False,  # a name is never a formula
    "text.usetex": False,
}
_GOLDEN = (5**0.5 - 1) / 2  # steps of this part of the circle never meet a hue again
_LONGEST = 40


def stem_of(name: str, dataset: int, datasets: int) -> str:
    return f"{name}-{dataset}" if datasets > 1 else name


def save_figures(report: Report, folder: Path) -> Iterator[Path]:
    """As PDF and as PNG. A figure with nothing to show is left out."""
    for k, dataset in enumerate(report.datasets, 1):
        for name, draw in FIGURES.items():
            with matplotlib.rc_context(STYLE), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                figure = Figure(figsize=(WIDTH, 2.8), layout="constrained")
                draw(axes := figure.add_subplot(), dataset)
                if not axes.has_data():
                    continue
                stem = stem_of(name, k, len(report.datasets))
                figure.savefig(folder / f"{stem}.pdf", metadata={"CreationDate": None})
                figure.savefig(folder / f"{stem}.png")
            yield folder / f"{stem}.png"


def _label(name: str) -> str:
    name = plain(name)
    return name if len(name) <= _LONGEST else f"{name[: _LONGEST // 2]}…{name[1 - _LONGEST // 2 :]}"


def method_colour(k: int) -> str:
    """None comes twice, since in the frontier only colour tells methods apart."""
    if k < len(COLOURS):
        return COLOURS[k]
    return to_hex(colorsys.hsv_to_rgb(k * _GOLDEN % 1, 0.9, 0.55 + 0.2 * (k % 3)))


def _look(dataset: Dataset, name: str) -> dict[str, Any]:
    k = [method.name for method in dataset.methods].index(name)
    return {"color": method_colour(k), "marker": MARKERS[k % len(MARKERS)]}


def _whiskers(estimates: Sequence[Estimate], scale: float = 100) -> list[list[float]]:
    return [
        [0 if each.low is None else scale * (each.mean - each.low) for each in estimates],
        [0 if each.high is None else scale * (each.high - each.mean) for each in estimates],
    ]


def _rows(axes: Axes, labels: Sequence[str]) -> None:
    """One row for each label, the first on top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(1, len(labels)) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    if isinstance(figure := axes.figure, Figure):
        figure.set_figheight(min(100, 0.8 + 0.19 * len(labels)))


def _legend(axes: Axes, entries: Sequence[tuple[str, dict[str, Any]]]) -> None:
    handles, labels = [Line2D([], [], **look) for _, look in entries], [_label(name) for name, _ in entries]
    axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
    if isinstance(figure := axes.figure, Figure):
        figure.set_figheight(min(100, max(2.8, 0.6 + 0.17 * len(labels))))


def _log_axis(axes: Axes, unit: str) -> None:
    axes.set(xscale="log", xlabel=f"{unit.capitalize()} per problem")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid()


def accuracy(axes: Axes, dataset: Dataset) -> None:
    rows = [(m.name, r.aggregator, r.accuracy) for m in dataset.methods for r in m.results if r.accuracy]
    for k, (name, _, estimate) in enumerate(rows):
        axes.errorbar(
            100 * estimate.mean, k, xerr=_whiskers([estimate]), clip_on=False, **_look(dataset, name)
        )
    _rows(axes, [f"{_label(name)}, {_label(aggregator)}" for name, aggregator, _ in rows])
    axes.set_xlabel(f"Accuracy on {_label(dataset.name)} (%), with 95% intervals")
    axes.grid(axis="x")


def frontier(axes: Axes, dataset: Dataset) -> None:
    """Figure 3: colour is the method, and shape the aggregator."""
    points = [point for point in dataset.frontier if point.unit == dataset.frontier[0].unit]
    if len(points) < 2:
        return
    shapes = dict(zip(dict.fromkeys(point.aggregator for point in points), itertools.cycle(MARKERS)))
    best = [point for point in points if point.on_frontier]
    edge: dict[str, Any] = {"color": "0.4", "linestyle": "--", "linewidth": 0.8}
    axes.plot([p.compute for p in best], [100 * p.accuracy for p in best], **edge)
    for point in points:
        place, colour = (point.compute, 100 * point.accuracy), _look(dataset, point.name)["color"]
        whiskers = _whiskers([point.estimate])
        axes.errorbar(*place, yerr=whiskers, color=colour, alpha=0.3, linewidth=0.8)
        axes.plot(*place, color=colour, marker=shapes[point.aggregator], markersize=5, zorder=3)
    _log_axis(axes, points[0].unit)
    shared = points[0].estimate.problems
    part = f"{counted(shared, 'problem')} of " if shared < dataset.problems else ""
    axes.set_ylabel(f"Accuracy on {part}{_label(dataset.name)} (%)")
    names = [method.name for method in dataset.methods if any(p.name == method.name for p in points)]
    entries = [(name, {"color": _look(dataset, name)["color"], "linewidth": 5}) for name in names]
    entries += [
        (name, {"marker": shape, "color": "0.3", "linestyle": "", "fillstyle": "none"})
        for name, shape in shapes.items()
    ]
    _legend(axes, [*entries, ("frontier", edge)])


def depth(axes: Axes, dataset: Dataset) -> None:
    """Figure 4."""
    methods = [method for method in dataset.methods if sum(map(bool, method.pop_acc)) > 1]
    for method in methods:
        known = {t: each for t, each in enumerate(method.pop_acc) if each}
        means, look = np.array([100 * each.mean for each in known.values()]), _look(dataset, method.name)
        below, above = _whiskers(list(known.values()))
        axes.fill_between(
            list(known), means - below, means + above, color=look["color"], alpha=0.08, linewidth=0
        )
        axes.plot(list(known), means, markevery=max(1, len(means) // 10), **look)
    axes.set(xlabel="Iteration", ylabel=f"Population accuracy on {_label(dataset.name)} (%)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y")
    _legend(axes, [(method.name, _look(dataset, method.name)) for method in methods])


def net_flip(axes: Axes, dataset: Dataset) -> None:
    """Figure 5."""
    rows = [(m.name, m.net_flip.net) for m in dataset.methods if m.net_flip and len(m.pop_acc) > 1]
    for k, (name, net) in enumerate(rows):
        whiskers, colour = _whiskers([net], 1), _look(dataset, name)["color"]
        axes.barh(
            k, net.mean, 0.65, xerr=whiskers, color=colour, error_kw={"linewidth": 0.8, "ecolor": "0.25"}
        )
    if rows:
        axes.axvline(0, color="black", linewidth=0.8)
    _rows(axes, [_label(name) for name, _ in rows])
    axes.set_xlabel(f"NetFlip per problem on {_label(dataset.name)}, with 95% intervals")
    axes.grid(axis="x")


def by_initial(axes: Axes, dataset: Dataset) -> None:
    """Figure 6, for the commonest population size."""
    if not (sizes := binned(evolving(dataset))):
        return
    _, methods, bins = sizes[0]
    grid, cases = np.full((len(methods), len(bins)), np.nan), [set[int]() for _ in bins]
    for row, method in enumerate(methods):
        for each in method.by_initial:
            column = bins.index((each.least, each.most))
            grid[row, column] = 100 * each.accuracy
            cases[column].add(each.cases)
            ink = "white" if each.accuracy > 0.6 else "black"
            axes.text(column, row, f"{100 * each.accuracy:.0f}", ha="center", va="center", color=ink)
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    counts = [f"n{'=' if len(each) == 1 else '≥'}{min(each)}" for each in cases]
    axes.set_xticks(
        range(len(bins)), [f"{bin_label(*k)}\n{n}" for k, n in zip(bins, counts, strict=True)], fontsize=7
    )
    _rows(axes, [_label(method.name) for method in methods])
    axes.set_xlabel(f"Final accuracy on {_label(dataset.name)} (%), by the initial number of right particles")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def losses(axes: Axes, dataset: Dataset) -> None:
    rows = [
        (m.name, r.aggregator, r.accuracy.mean, r.loss)
        for m in evolving(dataset).methods
        for r in m.results
        if r.accuracy and r.loss
    ]
    if not rows:
        return
    shares = 100 * np.array(
        [[right, x.selection_error, x.pool_damage or 0, x.never_found] for *_, right, x in rows]
    )
    parts = {
        "right": "#0072B2",
        "selection error": "#E69F00",
        "pool damage": "#D55E00",
        "never found": "0.85",
    }
    for k, (part, colour) in enumerate(parts.items()):
        axes.barh(
            range(len(rows)), shares[:, k], 0.7, left=shares[:, :k].sum(axis=1), color=colour, label=part
        )
    _rows(axes, [f"{_label(name)}, {_label(aggregator)}" for name, aggregator, *_ in rows])
    axes.set(xlim=(0, 100), xlabel=f"Problems of {_label(dataset.name)} (%)")
    axes.figure.legend(loc="outside upper right", ncols=4, columnspacing=1, handlelength=1)


def scaling(axes: Axes, dataset: Dataset, unit: str) -> None:
    """Against `tokens` or `samples`. Of several pools, only the vote and adaptive-vote are drawn."""
    lines = [
        line
        for line in scaling_lines(dataset.scaling, dataset.methods, dataset.savings)
        if all(getattr(mark, unit) for mark in line.marks)
        and (len(dataset.pools) == 1 or line.rule in ("", "majority", "adaptive-vote"))
    ]
    if not any(line.rule and len(line.marks) > 1 for line in lines):
        return
    entries = [(line.name, _scaling_line(axes, line, unit, k)) for k, line in enumerate(lines)]
    if any(mark.short for line in lines for mark in line.marks):
        entries.append(
            ("ran out of samples", {"color": "0.3", "marker": "o", "mfc": "white", "linestyle": ""})
        )
    _log_axis(axes, unit)
    axes.set_ylabel(f"Accuracy on {_label(dataset.name)} (%)")
    _legend(axes, entries)


def _scaling_line(axes: Axes, line: Line, unit: str, k: int) -> dict[str, Any]:
    """The vote's 95% intervals are a band, and those of a method that was run are whiskers."""
    estimates = [mark.accuracy for mark in line.marks]
    x, y = np.array([getattr(mark, unit) for mark in line.marks]), np.array([100 * e.mean for e in estimates])
    colour, (below, above) = method_colour({0: 2, 1: 0, 2: 1}.get(k, k)), _whiskers(estimates)
    look: dict[str, Any] = {"color": colour, "marker": MARKERS[k % len(MARKERS)], "markersize": 3}
    if line.rule == "majority":
        axes.fill_between(x, y - below, y + above, color=colour, alpha=0.07, linewidth=0)
    elif not line.rule:
        axes.errorbar(x, y, yerr=[below, above], color=colour, alpha=0.3, linewidth=0.8, linestyle="")
        look |= {"markersize": 5.5, "linestyle": "--" if len(x) > 1 else "", "zorder": 4}
    elif line.rule != "adaptive-vote":
        look |= {"linewidth": 0.8, "linestyle": ":" if line.rule == ORACLE else "-", "zorder": 1.9}
    axes.plot(x, y, **look)
    short = [mark.short for mark in line.marks]
    axes.plot(x[short], y[short], **look)[0].set(linestyle="", markerfacecolor="white")
    return look


FIGURES: dict[str, Callable[[Axes, Dataset], None]] = {
    "accuracy": accuracy,
    "frontier": frontier,
    "depth": depth,
    "net-flip": net_flip,
    "by-initial": by_initial,
    "losses": losses,
    "scaling-tokens": partial(scaling, unit="tokens"),
    "scaling-samples": partial(scaling, unit="samples"),
}
