"""The moves of methods that have no acceptance test, and lists of solutions for their prompts."""

from collections.abc import Iterable, Sequence

from prism_tui_engine.core.particles import Move, Particle, Population
from prism_tui_storage.pieces import Piece, SharedText


def replaced(slot: int, population: Population, proposal: Particle, shown: Sequence[int] = ()) -> Move:
    """The move that puts a proposal in `slot`, unless the proposal has no answer.

    `shown` are the slots that it was written from, by default just its own. If its own is not among
    them, the first is its parent.
    """
    answerless = proposal.trace.answer is None
    parent = slot if answerless or not shown or slot in shown else shown[0]
    sources = tuple(other for other in shown if other != parent)
    kind = "no-op" if answerless else "refine"
    return Move(kind, parent, population[parent], proposal, not answerless, sources)


def kept(slot: int, population: Population) -> Move:
    """The move that carries over, or copies, the particle in `slot`."""
    return Move("skipped", slot, population[slot])


def answered(population: Population) -> list[int]:
    """The slots worth showing to others. One runaway solution would overflow every prompt that quoted it."""
    return [slot for slot, particle in enumerate(population) if particle.trace.answer is not None]


def listed(particles: Iterable[Particle]) -> list[Piece]:
    """Numbered solutions for a prompt, in pieces, so that no trace is stored again."""
    pieces: list[Piece] = []
    for k, particle in enumerate(particles):
        pieces += [SharedText(("\n\n" if k else "") + f"Solution {k + 1}:\n"), particle.trace.text]
    return pieces
