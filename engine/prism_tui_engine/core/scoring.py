"""From a verifier's labels to a score (appendix A.3)."""

import math
from collections.abc import Callable, Sequence

from prism_tui_storage.records import Verdict

FINAL: dict[int, Verdict] = {1: "correct", 0: "neutral", -1: "incorrect"}  # by the final check's label
AFFINE: dict[Verdict, tuple[float, float]] = {
    "correct": (0.5, 0.5),
    "incorrect": (0.0, 0.3),
    "neutral": (0.0, 0.6),
    "missing": (0.0, 0.8),
    "failed": (0.0, 0.0),
    "unanswered": (0.0, 0.0),
}
OVER_STEPS: dict[str, Callable[[Sequence[float]], float]] = {
    "last": lambda scores: scores[-1],
    "min": min,
    "mean": lambda scores: math.fsum(scores) / len(scores),
    "product": math.prod,
}
"""The usual ways to score a trace from real-valued step scores."""


def sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)  # in this form it cannot overflow


def step_ratio(labels: Sequence[int]) -> float:
    """A sound step counts 1, a neutral one a half and a wrong one nothing."""
    return (len(labels) + sum(labels)) / (2 * len(labels)) if labels else 0.0


def score(labels: Sequence[int], verdict: Verdict) -> float:
    floor, slope = AFFINE[verdict]
    return floor + slope * step_ratio(labels)
