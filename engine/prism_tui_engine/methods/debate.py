"""Agentic Debate (Wang et al., 2025): each solution is revised in sight of all the others."""

from prism_tui_engine.core.moves import answered, listed, replaced
from prism_tui_engine.core.particles import Move, Particle, Population, Position
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.core.templates import Messages


@method("debate")  # no look-ahead: each prompt waits for the whole population
async def debate(search: Search, t: int, slot: int, population: Population) -> Move:
    panel = answered(population)
    parents = [population[each] for each in (slot, *panel)]
    proposal = await search.propose(Position(t, slot, "refine"), reconsider, *parents)
    return replaced(slot, population, proposal, [slot, *panel])


def reconsider(search: Search, own: Particle, *panel: Particle) -> Messages:
    """The panel comes first and is the same for every slot, so a server reads it once."""
    return search.prompt("debate", solutions=listed(panel), attempt=own.trace.text)
