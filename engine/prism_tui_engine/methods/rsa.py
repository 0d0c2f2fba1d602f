"""Recursive Self-Aggregation (Venkatraman et al., 2025): each new solution merges a random few."""

from prism_tui_engine.core.moves import answered, listed, replaced
from prism_tui_engine.core.particles import Move, Particle, Population, Position
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.core.templates import Messages


@method("rsa", settings=("rsa_subset",), look_ahead=True)
async def rsa(search: Search, t: int, slot: int, population: Population) -> Move:
    pool = answered(population) or [slot]
    size = min(search.settings.rsa_subset, len(pool))
    subset = search.dice.generator(Position(t, slot, "subset")).sample(pool, size)
    proposal = await search.propose(Position(t, slot, "refine"), merge, *(population[k] for k in subset))
    return replaced(slot, population, proposal, subset)


def merge(search: Search, *subset: Particle) -> Messages:
    return search.prompt("merge", solutions=listed(subset))
