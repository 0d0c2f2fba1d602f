"""The baselines that refine nothing."""

from prism_tui_engine.core.particles import Population
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.methods.creation import sample


@method("zero-shot", roles=("generator",), table_aggregators=(), single=True)
async def zero_shot(search: Search) -> Population:
    """Slot 0 of the shared population, unless that was not sampled on its own."""
    if search.settings.creation == "verbalized":
        return await sample(search, 1)
    return await search.initial_population(1)


@method("vote", roles=("generator",), table_aggregators=("prm-vote",))
async def vote(search: Search) -> Population:
    return await search.initial_population()
