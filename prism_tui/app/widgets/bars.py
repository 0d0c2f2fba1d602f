"""Bars of one line: a screen's title, its keys, and a choice among tabs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from textual.binding import ActiveBinding, Binding
from textual.content import Content
from textual.screen import Screen

from prism_tui.app.widgets.base import Canvas
from prism_tui.app.widgets.text import ACCENT, MUTED, fit, joined, one_line


class TitleBar(Canvas):
    """Breadcrumbs on the left, and a status on the right."""

    _crumbs: Sequence[str | Content] = ()
    _status = Content()

    def show(self, crumbs: Sequence[str | Content], status: Content) -> None:
        if crumbs != self._crumbs or status != self._status:
            self._crumbs, self._status = crumbs, status
            self.redraw()

    def draw(self, width: int, height: int) -> list[Content]:
        crumbs = [one_line(crumb) if isinstance(crumb, str) else crumb for crumb in self._crumbs]
        crumbs[-1:] = [crumb.stylize_before("bold") for crumb in crumbs[-1:]]
        room = width - self._status.cell_length - 1
        while joined(*crumbs, by=" › ").cell_length > room and len(crumbs) > 1:
            del crumbs[0]
        return [fit(joined(*crumbs, by=" › "), room) + " " + self._status]


def bindings_of(screen: Screen[Any]) -> list[ActiveBinding]:
    """The focused widget's, then the screen's, each as declared, with what a class inherits last."""
    actives = [active for active in screen.active_bindings.values() if active.enabled]
    nodes = list(dict.fromkeys(active.node for active in actives))
    declared = [
        (node, getattr(binding, "action", None))
        for node in nodes
        for owner in type(node).__mro__
        for binding in vars(owner).get("BINDINGS", ())
    ]
    ranks = {key: rank for rank, key in reversed(list(enumerate(declared)))}
    return sorted(actives, key=lambda active: ranks.get((active.node, active.binding.action), len(declared)))


class KeyBar(Canvas):
    """As many of the shown bindings as fit, and always the way to the rest. Each can be clicked.

    Textual's Footer mounts a widget for each key whenever the focus moves, which takes too long.
    """

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def _label(self, binding: Binding) -> Content:
        key = self.app.get_key_display(binding)
        return Content.assemble((key, f"bold {ACCENT}"), (f" {binding.description}  ", MUTED))

    def draw(self, width: int, height: int) -> list[Content]:
        shown: dict[str, Binding] = {}
        for active in bindings_of(self.screen):
            if active.binding.show:
                shown.setdefault(active.binding.action, active.binding)
        last = [shown.pop(action) for action in ("back", "help") if action in shown]
        room = width + 2 - sum(self._label(binding).cell_length for binding in last)
        line, self.buttons = Content(), []
        for binding in (*shown.values(), *last):
            label = self._label(binding)
            if binding in last:
                line = fit(line, max(room, line.cell_length))
            elif line.cell_length + label.cell_length > room:
                continue
            cells = range(line.cell_length, line.cell_length + label.cell_length)
            self.buttons.append((cells, partial(self.app.simulate_key, binding.key)))
            line += label
        return [line.rstrip()]


class Choices(Canvas):
    """A row of tabs that can be clicked. The screen binds any keys."""

    def __init__(self, choose: Callable[[int], object]) -> None:
        super().__init__()
        self._choose, self._current = choose, 0
        self._labels: Sequence[Content] = ()

    def show(self, labels: Sequence[Content], current: int) -> None:
        if (labels, current) != (self._labels, self._current):
            self._labels, self._current = labels, current
            self.redraw()

    def draw(self, width: int, height: int) -> list[Content]:
        first, gap = 0, int(self._width(0, len(self._labels), 1) <= width)
        while first < self._current and self._width(first, self._current + 1, gap) + 2 > width:
            first += 1
        line, self.buttons = Content("…" if first else ""), []
        for index, label in enumerate(self._labels[first:], first):
            start = line.cell_length
            if index == self._current:
                line += Content.styled(f"▸{label.plain} ", f"bold reverse {ACCENT}")
            else:
                line += label.pad_left(1).pad_right(gap)
            self.buttons.append((range(start, line.cell_length), partial(self._choose, index)))
        return [line]

    def _width(self, start: int, stop: int, gap: int) -> int:
        return sum(label.cell_length + 1 + gap for label in self._labels[start:stop])
