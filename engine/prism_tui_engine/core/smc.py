"""The arithmetic of Algorithm 1, as pure functions."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate

EPSILON = 1e-6  # the floor under a score (appendix A.2)
ROUNDING = 1e-9  # differences this small come from floating point, and decide nothing


def weight(score: float, t_smc: float) -> float:
    """Eq. 1."""
    return math.pow(max(score, EPSILON), 1 / t_smc)


def ess(weights: Sequence[float]) -> float:
    """Eq. 2."""
    if not 1e-100 < (largest := max(weights)) < 1e100:  # their squares would leave the range of a float
        weights = [weight / largest for weight in weights]
    return math.fsum(weights) ** 2 / math.fsum([w * w for w in weights])


def degenerate(effective: float, size: int, alpha: float) -> bool:
    """ESS < αN."""
    return effective < alpha * size - ROUNDING


def acceptance(score: float, proposal_score: float, t_smc: float) -> float:
    """Eq. 3, capped at 1."""
    return min(1.0, weight(proposal_score, t_smc) / weight(score, t_smc))


def _locate(weights: Sequence[float], positions: Sequence[float]) -> list[int]:
    """For each position in [0, 1), the index whose share of the weight covers it."""
    edges = list(accumulate(weights))
    last = edges.index(edges[-1])
    return [min(bisect_right(edges, position * edges[-1]), last) for position in positions]


def systematic(weights: Sequence[float], u: float) -> list[int]:
    """The slots drawn at positions (u + k)/N."""
    size = len(weights)
    return _locate(weights, [(u + k) / size for k in range(size)])


def clone_cap(size: int, kappa: float) -> int:
    """⌈κN⌉."""
    return math.ceil(kappa * size - ROUNDING)


def cap_copies(
    drawn: Sequence[int],
    texts: Sequence[Hashable],
    weights: Sequence[float],
    cap: int,
    draw: Callable[[int], float],
) -> tuple[list[int], list[float]]:
    """Hold each text to `cap` slots. Returns the slots kept, and the draws that refilled the rest."""
    copies = Counter(drawn)
    held: Counter[Hashable] = Counter()
    kept: list[int] = []
    # Every slot's first copy goes before any second one, so that the cap ends no lineage needlessly.
    for _, slot in sorted((copy, slot) for slot, count in copies.items() for copy in range(count)):
        if held[texts[slot]] < cap:
            held[texts[slot]] += 1
            kept.append(slot)
    draws = [draw(k) for k in range(len(drawn) - len(kept))]
    for u in draws:
        open_weights = [w if held[text] < cap else 0.0 for w, text in zip(weights, texts, strict=True)]
        [slot] = _locate(open_weights if any(open_weights) else weights, [u])
        held[texts[slot]] += 1
        kept.append(slot)
    return kept, draws


def seat(chosen: Sequence[int]) -> list[int]:
    """Ancestors by new slot: a survivor keeps its own slot, and copies take the dead ones in order."""
    survivors = set(chosen)
    copies = (Counter(sorted(chosen)) - Counter(survivors)).elements()
    return [slot if slot in survivors else next(copies) for slot in range(len(chosen))]
