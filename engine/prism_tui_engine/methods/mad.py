"""MAD Conformist and MAD Follower (Choi et al., 2025): revision, anchored to the majority."""

import math
from collections.abc import Awaitable

from prism_tui_engine.core.moves import kept, replaced
from prism_tui_engine.core.particles import Move, Particle, Population, Position
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.core.smc import ROUNDING
from prism_tui_engine.core.templates import Messages
from prism_tui_engine.methods.aggregators import winner
from prism_tui_engine.methods.debate import debate
from prism_tui_storage.records import NO_SLOT


@method("mad-conformist", settings=("mad_debates",), look_ahead=True)
async def conformist(search: Search, t: int, population: Population) -> Population:
    """Those who agree with the majority stay as they are."""
    leader = winner("majority", population).slot

    def move(slot: int) -> Move | Awaitable[Move]:
        agrees = leader is not None and population[slot].group == population[leader].group
        return kept(slot, population) if agrees else revised(search, t, slot, population)

    return await search.settle(t, map(move, range(len(population))))


@method("mad-follower", settings=("follower_ratio", "mad_debates"), look_ahead=True)
async def follower(search: Search, t: int, population: Population) -> Population:
    """Some slots, drawn afresh each time, take a copy of the majority's solution."""
    leader, slots = winner("majority", population).slot, range(len(population))
    count = math.floor(search.settings.follower_ratio * len(population) + ROUNDING)
    followers = set(search.dice.generator(Position(t, NO_SLOT, "followers")).sample(slots, count))

    def move(slot: int) -> Move | Awaitable[Move]:
        if leader is not None and slot in followers:
            return kept(leader, population)
        return revised(search, t, slot, population)

    return await search.settle(t, map(move, slots))


async def revised(search: Search, t: int, slot: int, population: Population) -> Move:
    if search.settings.mad_debates:
        return await debate(search, t, slot, population)
    proposal = await search.propose(Position(t, slot, "refine"), revise, population[slot])
    return replaced(slot, population, proposal)


def revise(search: Search, own: Particle) -> Messages:
    return search.prompt("revise", attempt=own.trace.text)
