"""The replay cursor, and the bar that shows it."""

from textual import events
from textual.content import Content
from textual.timer import Timer

from prism_tui.analysis.population.replay import Moment
from prism_tui.app.widgets.base import Canvas
from prism_tui.app.widgets.text import ACCENT, MUTED, fit, safe

SPEEDS = (0.5, 1, 2, 4, 8, 16)  # phases a second
_LABEL, _HINT = 26, "  , . step"


class Player(Canvas):
    """`moment` is None at the present, where a live run is followed."""

    class Moved(events.Event):
        """The replay has gone to another moment."""

    def __init__(self) -> None:
        super().__init__(classes="-present")
        self.moments: list[Moment] = []
        self.moment: Moment | None = None
        self._speed = SPEEDS.index(2)
        self._timer: Timer | None = None

    def show(self, moments: list[Moment]) -> None:
        """Another run's moments may differ, so the cursor goes to the nearest earlier one."""
        self.moments = moments
        if (now := self.moment) and now not in moments:
            self.moment = next((m for m in reversed(moments[:-1]) if m.iteration <= now.iteration), None)
        self.set_class(self.moment is None, "-present")
        self.redraw()

    @property
    def index(self) -> int:
        return len(self.moments) - 1 if self.moment is None else self.moments.index(self.moment)

    def seek(self, index: int) -> None:
        index = max(0, index)
        self.moment = self.moments[index] if index < len(self.moments) - 1 else None
        if self.moment is None:
            self.pause()
        self.set_class(self.moment is None, "-present")
        self.redraw()
        self.post_message(self.Moved())

    def step(self, by: int) -> None:
        self.pause()
        self.seek(self.index + by)

    def seek_iteration(self, t: int) -> None:
        """Go to the last phase of iteration t."""
        self.pause()
        self.seek(sum(m.iteration <= t and m.phase != "vote" for m in self.moments) - 1)

    def step_iteration(self, by: int) -> None:
        if self.moments:
            t = self.moments[self.index].iteration + by
            self.seek_iteration(t) if t <= self.moments[-1].iteration else self.step(len(self.moments))

    def pause(self) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = None
        self.redraw()

    def _play(self) -> None:
        self.pause()
        self._timer = self.set_interval(1 / SPEEDS[self._speed], lambda: self.seek(self.index + 1))

    def toggle(self) -> None:
        if self._timer:
            self.pause()
        else:
            self._play()
            self.seek(0 if self.moment is None else self.index + 1)

    def change_speed(self, by: int) -> None:
        self._speed = max(0, min(self._speed + by, len(SPEEDS) - 1))
        self._play() if self._timer else self.redraw()

    def _track(self) -> int:
        return max(2, self.size.width - _LABEL - len(_HINT) - 7)

    def on_click(self, event: events.Click) -> None:
        if (x := event.x - self.gutter.left - _LABEL) < 0:
            self.toggle()
        else:
            self.pause()
            self.seek(round(x / (self._track() - 1) * (len(self.moments) - 1)))

    def draw(self, room: int, height: int) -> list[Content]:
        if not self.moments:
            return []
        (t, phase), width, steps = self.moments[self.index], self._track(), max(1, len(self.moments) - 1)
        sign = "▶" if self._timer else "‖" if self.moment else "■"
        label = f"{sign} t{t}/{self.moments[-1].iteration} · {phase}{'' if self.moment else ' (latest)'}"
        at = round(self.index / steps * (width - 1)) if len(self.moments) > 1 else width - 1
        ends = [k for k, m in enumerate(self.moments[:-1]) if self.moments[k + 1].iteration > m.iteration]
        ticks = {round(k / steps * (width - 1)) for k in ends if 3 * len(ends) < width}
        line = Content.assemble(
            fit(safe(label, f"bold {ACCENT}" if self.moment else MUTED), _LABEL),
            ("".join("┿" if x in ticks else "━" for x in range(at)) + "●", ACCENT if self.moment else MUTED),
            ("".join("┼" if x in ticks else "─" for x in range(at + 1, width)), MUTED),
            (f"{_HINT}{SPEEDS[self._speed]:>5g}/s", MUTED),
        )
        return [line]
