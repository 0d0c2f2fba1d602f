"""Beam search over steps, as in Snell et al. (arXiv 2408.03314)."""

import math

from prism_tui_engine.core.particles import Population
from prism_tui_engine.core.search import Search
from prism_tui_engine.methods.stepping import STEP_SETTINGS, search_by_steps, stepwise_method


@stepwise_method("beam", aggregators=("prm-vote", "best-score"), settings=("branching", *STEP_SETTINGS))
async def beam(search: Search) -> Population:
    return await search_by_steps(
        search, lambda t, population: search.select(t, kept(population, search.settings.branching))
    )


def kept(population: Population, branching: int) -> list[int]:
    """A trace with an answer keeps its slot. The best 1/M of as many as the other slots share those."""
    done = [slot for slot, p in enumerate(population) if p.trace.answer is not None]
    growing = [slot for slot, p in enumerate(population) if p.trace.partial]
    places = len(population) - len(done)
    best = sorted(growing, key=lambda slot: -population[slot].score)[: math.ceil(places / branching)]
    return done + [best[k % len(best)] for k in range(places)]
