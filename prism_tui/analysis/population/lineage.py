"""A run's family tree: each particle's parent, offspring and move."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from prism_tui.analysis.population.replay import last_iteration
from prism_tui_engine.core.smc import ROUNDING
from prism_tui_storage.history import History
from prism_tui_storage.records import MoveRow, ParticleRow
from prism_tui_storage.summaries import slope


class ScoredTrace(NamedTuple):
    """A trace and its verification, as a particle or a proposal holds them."""

    trace: int
    verification: int | None


class GridPosition(NamedTuple):
    """A particle; with NO_SLOT, a whole iteration; past the last iteration, the vote."""

    iteration: int
    slot: int


class Cell(Struct, frozen=True):
    """One slot of one population."""

    iteration: int
    slot: int
    particle: ParticleRow | None  # None while it is awaited
    parent: int | None
    move: MoveRow | None
    offspring: tuple[int, ...] | None  # None until the next iteration has chosen its parents
    capped: int  # the copies that it drew and the clone cap took away
    clamp: float | None  # the score to which the next iteration held it

    @property
    def position(self) -> GridPosition:
        return GridPosition(self.iteration, self.slot)

    @property
    def cloned(self) -> bool:
        return self.parent not in (None, self.slot)

    @property
    def dropped(self) -> bool:
        return self.offspring == ()

    @property
    def held(self) -> ScoredTrace | None:
        return ScoredTrace(self.particle.trace, self.particle.verification) if self.particle else None

    @property
    def proposal(self) -> ScoredTrace | None:
        if self.move is None or self.move.proposal is None:
            return None
        return ScoredTrace(self.move.proposal, self.move.proposal_verification)

    @property
    def outcome(self) -> str | None:
        """Of its move: one of `summaries.slope`'s names, or `undecided`. None without a proposal."""
        if self.move is None or self.move.proposal is None:
            return None
        return slope(self.move) if self.particle else "undecided"


class Lineage:
    """A history's family tree, by first parents. Each iteration is worked out when first asked for."""

    def __init__(self, history: History, expected: int = 0) -> None:
        """`expected` is the size that an initial population will have once it is complete."""
        self.history = history
        self.last = last_iteration(history)
        self.sizes: list[int] = []
        for t in range(self.last + 1):
            if t in history.resamples:
                expected = len(history.resamples[t].ancestors)
            seen = max(history.particles.get(t, ()), default=-1) + 1
            expected = seen if t in history.tallies else max(seen, expected)
            self.sizes.append(expected)
        self._parents: dict[int, dict[int, int]] = {}
        self._children: dict[int, dict[int, list[int]]] = {}

    def parents(self, t: int) -> dict[int, int]:
        """By slot of population t, those that are known."""
        if t not in self._parents:
            resample, members = self.history.resamples.get(t), self.history.particles.get(t, {})
            known = {slot: p.parent_slot for slot, p in members.items() if p.parent_slot is not None}
            self._parents[t] = dict(enumerate(resample.ancestors if resample else ())) | known
        return self._parents[t]

    def _parent_of(self, t: int, slot: int) -> int | None:
        member = self.history.particles.get(t, {}).get(slot)
        return member.parent_slot if member else self.parents(t).get(slot)

    def children(self, t: int, slot: int) -> tuple[int, ...]:
        if t not in self._children:
            self._children[t] = defaultdict(list)
            for child, parent in sorted(self.parents(t + 1).items()):
                self._children[t][parent].append(child)
        return tuple(self._children[t].get(slot, ()))

    def cell(self, t: int, slot: int) -> Cell:
        history = self.history
        particle = history.particles.get(t, {}).get(slot)
        chosen = t < self.last and 0 < self.sizes[t + 1] == len(self.parents(t + 1))
        children = self.children(t, slot)
        resample = history.resamples.get(t + 1)
        clamp = particle.clamped_score if particle else None
        if particle and clamp is not None and clamp > (history.score(particle) or 0.0) - ROUNDING:
            clamp = None
        return Cell(
            iteration=t,
            slot=slot,
            particle=particle,
            parent=self._parent_of(t, slot),
            move=history.moves.get(t, {}).get(slot),
            offspring=children if chosen else None,
            capped=max(0, resample.drawn.count(slot) - len(children)) if resample else 0,
            clamp=clamp,
        )

    def parent(self, cell: Cell) -> Cell | None:
        return None if cell.parent is None else self.cell(cell.iteration - 1, cell.parent)

    def ancestors(self, t: int, slot: int) -> list[tuple[int, int]]:
        """Iterations and slots, from this one back as far as parents are known."""
        line = [(t, slot)]
        while t > 0 and (parent := self._parent_of(t, slot)) is not None:
            t, slot = t - 1, parent
            line.append((t, slot))
        return line

    def family(self, t: int, slot: int) -> dict[int, set[int]]:
        """By iteration, the slots of a particle's ancestors, itself and its descendants."""
        family = {k: {ancestor} for k, ancestor in self.ancestors(t, slot)}
        for k in range(t, self.last):
            if not (next_slots := {child for member in family[k] for child in self.children(k, member)}):
                break
            family[k + 1] = next_slots
        return family

    def birth(self, t: int, slot: int) -> Cell:
        """The cell in which a slot's trace was written and verified."""
        for place in self.ancestors(t, slot):
            move = self.history.moves.get(place[0], {}).get(place[1])
            if move and move.accepted and move.proposal is not None:
                break
        return self.cell(*place)

    def expected_copies(self, t: int, slot: int) -> float | None:
        """N times its share of the weight, in the resample that follows population t."""
        weights = {p.slot: p.weight or 0.0 for p in self.history.population(t)}
        if not (total := sum(weights.values())):
            return None
        return self.sizes[min(t + 1, self.last)] * weights[slot] / total


_MOST_SLOTS = 100_000


def flaws(history: History) -> Iterator[str]:
    """Ways in which its populations do not fit together, as only a damaged file has."""
    last = last_iteration(history)
    for t in range(last + 1):
        members, before = history.particles.get(t, {}), history.particles.get(t - 1, {})
        complete = t < last or t in history.tallies or bool(history.answers)
        whole = t in history.tallies and members and members.keys() == set(range(len(members)))
        if complete and not whole:
            yield f"population {t} is not whole"
        if not all(0 <= slot < _MOST_SLOTS for slot in members):
            yield f"population {t} has a slot out of range"
        used = {member.parent_slot for member in members.values()} - {None}
        if resample := history.resamples.get(t):
            used.update(resample.ancestors)
        if arbitration := history.arbitrations.get(t):
            used.update((arbitration.slot_a, arbitration.slot_b))
        if not before.keys() >= used:
            yield f"iteration {t} uses a slot that the population before it lacks"
    if not all(0 <= t <= last for t in (*history.tallies, *history.particles)):
        yield "there are rows for an iteration that never began"
    if any(pick.slot not in (None, *history.particles.get(last, ())) for pick in history.answers.values()):
        yield "an answer comes from a slot that the last population lacks"
