"""Ranking a population's answers, for the votes and for arbitration."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from prism_tui_engine.core.smc import ROUNDING


class Standing(NamedTuple):
    """One answer's support."""

    group: int
    votes: int
    total: float  # Eq. 4
    best: float
    best_slot: int
    first_slot: int


def ranking(
    groups: Sequence[int | None], scores: Sequence[float], by: Callable[[Standing], float]
) -> list[Standing]:
    """Best first. Ties go to the best single score, then the count, then the lowest slot."""
    slots: dict[int, list[int]] = {}
    for slot, group in enumerate(groups):
        if group is not None:
            slots.setdefault(group, []).append(slot)
    standings = []
    for group, held in slots.items():
        best = max(held, key=scores.__getitem__)
        total = math.fsum([scores[slot] for slot in held])
        standings.append(Standing(group, len(held), total, scores[best], best, held[0]))
    return sorted(standings, key=lambda s: (-round(by(s), 9), -round(s.best, 9), -s.votes, s.first_slot))


RULES: dict[str, Callable[[Standing], float]] = {
    "majority": lambda standing: standing.votes,
    "prm-vote": lambda standing: standing.total,
    "best-score": lambda standing: standing.best,
}
"""What each voting aggregator ranks by."""


def contenders(
    groups: Sequence[int | None], scores: Sequence[float], clamp: float, near_tie: float
) -> tuple[Standing, Standing] | None:
    """The two answers to arbitrate, if both beat the clamp and they are in a near tie (C.1)."""
    if len({g for g, score in zip(groups, scores, strict=True) if score > clamp + ROUNDING} - {None}) < 2:
        return None
    first, second, *_ = ranking(groups, scores, RULES["best-score"])
    return (first, second) if first.best - second.best <= near_tie + ROUNDING else None


def clamped(
    groups: Sequence[int | None], scores: Sequence[float], a: int, b: int, verdict: str, clamp: float
) -> list[float]:
    """Scores after slots `a` and `b` were compared: all that hold a losing answer are held to the clamp."""
    losers = {groups[slot] for slot, name in ((a, "A"), (b, "B")) if name != verdict}
    return [min(score, clamp) if g in losers else score for g, score in zip(groups, scores, strict=True)]
