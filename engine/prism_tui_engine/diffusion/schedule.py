"""Where a run's segments end, what it costs in forward passes, and who survives a cut."""

from collections.abc import Sequence

from prism_tui_engine.core import smc
from prism_tui_engine.settings import Settings

ESS_FLOOR, ESS_THRESHOLD = 0.5, 0.75  # of the population: the paper's 4 and 6 of 8
_POWERS = [k / 20 for k in range(20, -1, -1)]


def segment_ends(settings: Settings) -> list[int]:
    steps = settings.denoising_steps
    every = settings.branch_every or -(-steps // 2)
    return [*(end for end in range(every, steps, every) if end >= settings.guide_from), steps]


def snapshot_steps(settings: Settings) -> list[int]:
    steps = settings.denoising_steps
    every = settings.snapshot_every or -(-steps // 8)
    return [*range(every, steps, every), steps]


def width_for(budget: int, passes_each: int) -> int:
    """The nearest match, as in the paper, which sets 1,040 passes beside 1,032."""
    return (2 * budget + passes_each) // (2 * passes_each)


def best_slots(scores: Sequence[float], keep: int) -> list[int]:
    """Best first. A tie goes to the lower slot."""
    return sorted(range(len(scores)), key=lambda slot: -scores[slot])[:keep]


def top_m(scores: Sequence[float], keep: int) -> list[int]:
    """The slots drawn when each survivor gets K/M children. Any remainder goes to the best."""
    survivors = best_slots(scores, keep)
    return sorted(survivors[child % len(survivors)] for child in range(len(scores)))


def tempered(scores: Sequence[float], carried: Sequence[float]) -> list[float]:
    """h^β, for the largest β of the grid that keeps the weights' ESS at its floor; failing that, β is 0."""
    for power in _POWERS:
        potentials = [max(score, smc.EPSILON) ** power for score in scores]
        weights = [a * b for a, b in zip(carried, potentials, strict=True)]
        if not smc.degenerate(smc.ess(weights), len(scores), ESS_FLOOR):
            break
    return potentials
