"""SciMaster (Chai et al., 2025): each solution is criticised, then rewritten, on its own."""

from prism_tui_engine.core.moves import replaced
from prism_tui_engine.core.particles import Move, Particle, Population, Position, Trace
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.core.templates import Messages


@method("scimaster", look_ahead=True)
async def scimaster(search: Search, t: int, slot: int, population: Population) -> Move:
    call = await search.consult(Position(t, slot, "critique"), "iterator", critique, population[slot])
    review = Particle(Trace(call.reply.content, (), None, call.id))  # look-ahead follows only particles
    proposal = await search.propose(Position(t, slot, "refine"), rewrite, population[slot], review)
    return replaced(slot, population, proposal)


def critique(search: Search, parent: Particle) -> Messages:
    return search.prompt("critique", attempt=parent.trace.text)


def rewrite(search: Search, parent: Particle, review: Particle) -> Messages:
    return search.prompt("rewrite", attempt=parent.trace.text, critique=review.trace.text)
