"""Particle filtering over steps (arXiv 2502.01618), with entropic annealing (arXiv 2510.05825)."""

from collections.abc import Sequence
from dataclasses import replace

from prism_tui_engine.core import smc
from prism_tui_engine.core.particles import Population
from prism_tui_engine.core.search import Search
from prism_tui_engine.methods.stepping import STEP_SETTINGS, prepare, search_by_steps, stepwise_method
from prism_tui_engine.settings import Settings

_ANNEALED_BELOW = 0.5  # both ESS/N and t/T


def _prepare(settings: Settings, questions: Sequence[str]) -> Settings:
    """Incremental weights estimate a distribution, and the weighted vote is its likeliest answer."""
    own = ("weighted-vote", "best-score") if settings.incremental_weights else ()
    return replace(prepare(settings, questions), aggregator=settings.aggregator or own)


@stepwise_method(
    "particle-filter",
    aggregators=("best-score", "prm-vote"),
    weighted=True,
    settings=("ess_threshold", "incremental_weights", "annealing", *STEP_SETTINGS),
    prepare=_prepare,
)
async def particle_filter(search: Search) -> Population:
    settings = search.settings

    def resample(t: int, population: Population) -> Sequence[int]:
        scores = [max(particle.score, smc.EPSILON) for particle in population]
        if settings.incremental_weights:
            weights = [a * b for a, b in zip(search.weights or [1.0] * len(scores), scores, strict=True)]
        else:
            weights = [score / max(1 - score, smc.EPSILON) for score in scores]
        used = annealed(weights, t / settings.max_steps) if settings.annealing else weights
        ancestors = search.resample(t, used, alpha=settings.ess_threshold, carry=settings.incremental_weights)
        if settings.incremental_weights:  # a slot takes along what the draw left of its weight, per score
            left = [
                weight / drawn / score for weight, drawn, score in zip(weights, used, scores, strict=True)
            ]
            search.weights = [carried * left[a] for carried, a in zip(search.weights, ancestors, strict=True)]
        return ancestors

    return await search_by_steps(search, resample)


def annealed(weights: list[float], progress: float) -> list[float]:
    share = smc.ess(weights) / len(weights)
    if max(share, progress) >= _ANNEALED_BELOW:
        return weights
    return [weight ** min(1.0, share / (1 - progress)) for weight in weights]
