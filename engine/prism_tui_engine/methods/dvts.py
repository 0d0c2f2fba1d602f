"""Diverse verifier tree search (Beeching et al., 2024): separate trees, each greedy."""

from prism_tui_engine.core.particles import Population
from prism_tui_engine.core.search import Search
from prism_tui_engine.methods.stepping import STEP_SETTINGS, search_by_steps, stepwise_method


@stepwise_method("dvts", aggregators=("prm-vote", "best-score"), settings=("branching", *STEP_SETTINGS))
async def dvts(search: Search) -> Population:
    return await search_by_steps(
        search, lambda t, population: search.select(t, kept(population, search.settings.branching))
    )


def kept(population: Population, branching: int) -> list[int]:
    """A tree has M slots in a row. It ends when its best has an answer, and keeps its other answers then."""
    drawn = []
    for first in range(0, len(population), branching):
        tree = range(len(population))[first : first + branching]
        done = [slot for slot in tree if population[slot].trace.answer is not None]
        viable = [slot for slot in tree if slot in done or population[slot].trace.partial]
        best = max(viable or tree, key=lambda slot: population[slot].score)
        drawn += [slot if best in done and slot in done else best for slot in tree]
    return drawn
