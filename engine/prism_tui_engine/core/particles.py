"""The values that methods, verifiers and aggregators pass around. None holds a gold answer."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from msgspec import Struct

from prism_tui_engine.core import scoring
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Span
from prism_tui_storage.records import Verdict


class Position(NamedTuple):
    """Where in a run a call or a draw belongs. `slot` is NO_SLOT for a whole population."""

    iteration: int
    slot: int
    purpose: str


class Trace(Struct, frozen=True):
    text: str
    steps: tuple[Span, ...]
    answer: str | None  # None when cut off or answerless
    call: int | None = None
    partial: bool = False  # not yet finished: it can be scored, but is neither right nor wrong
    state: str = ""  # what a diffusion model goes on from
    tokens: int = 0  # written for it so far, if step by step


class Feedback(Struct, frozen=True):
    verdict: Verdict
    score: float = 0.0
    labels: tuple[int, ...] = ()
    notes: tuple[Span, ...] = ()  # all of one text
    step_scores: tuple[float, ...] = ()
    kind: str = ""  # of failure, when the verdict is `failed`
    call: int | None = None

    @classmethod
    def labelled(
        cls, labels: Sequence[int], verdict: Verdict, notes: Sequence[Span] = (), call: int | None = None
    ) -> Self:
        """Feedback scored by appendix A.3."""
        return cls(verdict, scoring.score(labels, verdict), tuple(labels), tuple(notes), call=call)


def as_notes(notes: Sequence[str]) -> tuple[Span, ...]:
    """For a verifier whose notes are not parts of a reply."""
    text, start, spans = "\n".join(notes), 0, []
    for note in notes:
        spans.append(Span(text, start, start + len(note)))
        start += len(note) + 1
    return tuple(spans)


class Particle(Struct, frozen=True):
    trace: Trace
    feedback: Feedback | None = None  # None until it is verified
    group: int | None = None  # equivalent answers share it; set when its population settles
    copy: bool = False  # of a finished trace that an earlier slot holds, and so without a vote or a group

    @property
    def score(self) -> float:
        if self.feedback is None:
            raise BadInput("this particle has no score: register the method or aggregator with scored=True")
        return self.feedback.score


Population = tuple[Particle, ...]


class Move(Struct, frozen=True):
    """How a slot of the next population gets its particle."""

    kind: str  # `skipped` and `no-op` keep the parent; any other kind names the proposal
    parent_slot: int
    parent: Particle
    proposal: Particle | None = None
    accepted: bool = False
    sources: tuple[int, ...] = ()  # other slots that the proposal saw
    score: float | None = None  # the parent's, as the acceptance test used it
    probability: float | None = None
    u: float | None = None
    explore_u: float | None = None

    @property
    def particle(self) -> Particle:
        return self.proposal if self.accepted and self.proposal else self.parent


class Resample(NamedTuple):
    """Which slots of one population go on into the next."""

    ess: float | None
    resampled: bool
    u: float | None
    drawn: tuple[int, ...]  # before the clone cap
    refills: tuple[float, ...]  # the draws that replaced the cap's overflow
    ancestors: tuple[int, ...]
    flat: bool = False  # every score was zero


class Pick(Struct, frozen=True):
    """An aggregator's choice: a slot's answer, or that of a call."""

    answer: str | None
    slot: int | None = None
    call: int | None = None
