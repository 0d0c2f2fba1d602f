"""A state's tokens filling in, step by step, alone or beside another branch."""

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content

from prism_tui.app.base import Page
from prism_tui.app.widgets.base import Lines, pane
from prism_tui.app.widgets.text import ACCENT, FAILED, MUTED, clean, joined, percent, safe
from prism_tui.app.widgets.textview import TextView
from prism_tui_engine.diffusion.states import MASK, State

_NEW, _UNLIKE = f"bold reverse {ACCENT}", f"bold underline {FAILED}"
_SECONDS = 6  # to play all the steps


class DenoisingScreen(Page):
    HELP = """
    How a diffusion model wrote this trace. ░ is a token that is still masked, and those that the step in
    view revealed are highlighted. Beside another branch, a token is underlined where both have revealed
    that position, differently.
    """
    BINDINGS = [
        Binding("space", "play", "play", tooltip="Or pause"),
        Binding("left,h", "step(-1)", "step back", priority=True),
        Binding("right,l", "step(1)", "step on", priority=True),
        Binding("0", "seek(0)", "fully masked", show=False),
        Binding("dollar_sign", "seek(-1)", "last step", show=False),
        Binding("p", "parting", "parting", tooltip="The first step at which the two branches differ"),
    ]

    def __init__(self, state: State, other: State | None) -> None:
        super().__init__("denoising")
        self._states = [state, other] if other else [state]
        self._last = self._step = max(each.step for each in self._states)
        self._parting = state.parting(other) if other else None
        self._playing = False

    def body(self) -> ComposeResult:
        yield Lines(id="steps")
        yield Horizontal(*(pane(TextView()) for _ in self._states))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "parting" or self._parting is not None

    def on_mount(self) -> None:
        self.set_interval(min(0.5, max(0.03, _SECONDS / (self._last or 1))), self._tick)
        self._draw()

    def action_play(self) -> None:
        if not self._playing and self._step == self._last:
            self._step = 0
        self._playing = not self._playing
        self._draw()

    def action_step(self, by: int) -> None:
        self.action_seek(max(0, min(self._last, self._step + by)))

    def action_seek(self, step: int) -> None:
        self._step, self._playing = self._last if step < 0 else step, False
        self._draw()

    def action_parting(self) -> None:
        self.action_seek(self._parting or 0)

    def _tick(self) -> None:
        if self._playing:
            self._step = min(self._last, self._step + 1)
            self._playing = self._step < self._last
            self._draw()

    @on(events.Resize)
    def _draw(self) -> None:
        step, (first, *others) = self._step, self._states
        unlike = {place for other in others for place in first.unlike(other, step)}
        width = max(1, self.size.width - 2)
        done = round(width * step / (self._last or 1))
        parting = "the branches " + (f"part at step {self._parting}" if self._parting else "do not part")
        compared = (parting, f"unlike tokens: {len(unlike)}") if others else ()
        self.query_one(Lines).show(
            joined(f"{'▶' if self._playing else '‖'} step {step} of {self._last}", *compared),
            safe("━" * done, ACCENT) + safe("─" * (width - done), MUTED),
        )
        for view, state in zip(self.query(TextView), self._states, strict=True):
            stopped = f", as left at step {state.step}" if step > state.step else ""
            view.border_title = safe(f"{percent(state.mask_ratio_at(step))} masked{stopped}")
            view.show(_tokens(state, step, unlike), keep_place=True)


def _tokens(state: State, step: int, unlike: set[int]) -> Content:
    parts = []
    for place, (piece, when) in enumerate(zip(state.pieces, state.revealed, strict=True)):
        style = f"{_NEW if when == step else ''} {_UNLIKE if place in unlike else ''}".strip()
        parts.append((clean(piece), style) if 0 < when <= step else (MASK, MUTED))
    return Content.assemble(*parts)
