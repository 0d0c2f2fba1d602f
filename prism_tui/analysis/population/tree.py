"""A search by steps as a tree, in which a beginning that several slots share is one node."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from prism_tui.analysis.population.lineage import GridPosition, Lineage
from prism_tui_storage.records import NO_SLOT, ParticleRow, TraceRow

Fate = Literal[
    "awaited",  # it is still being written or scored
    "open",  # partial, and not yet kept or cut
    "kept",
    "cut",  # partial, and never gone on with
    "finished",
    "dropped",  # finished, but gone before the vote
]


@dataclass(slots=True, eq=False)
class Step:
    position: GridPosition  # a slot that wrote it; one that went on, if any did
    parent: "Step | None" = None
    member: ParticleRow | None = None
    last: int = 0  # the last iteration in which a slot holds it
    writers: int = 0  # the slots that wrote this very text
    size: int = 1  # of its subtree
    level: int = 0  # how many times its path leaves a main line
    fate: Fate = "kept"
    children: list["Step"] = field(default_factory=list)  # the main line is the last


class Tree:
    def __init__(self, lineage: Lineage, winner: int | None) -> None:
        """`winner` is a slot of the last population."""
        self._lineage, self._history = lineage, lineage.history
        self.root = Step(GridPosition(0, NO_SLOT))
        self.at: dict[tuple[int, int], Step] = {}  # by iteration and slot
        steps = [step for t in range(lineage.last + 1) for step in self._grow(t)]
        self.winner = None if winner is None else self.at.get((lineage.last, winner))
        won = set(path_to(self.winner))
        for step in reversed([self.root, *steps]):
            if len(step.children) > 1:
                step.children.sort(key=lambda child: (child in won, child.size, self.score(child)))
            if step.parent:
                step.parent.size += step.size
                step.fate = self._fate(step)
        self.cut = [step for step in steps if step.fate == "cut"]

    def _grow(self, t: int) -> list[Step]:
        """The steps that were written for population t."""
        parents, members = self._lineage.parents(t), self._history.particles.get(t, {})
        made: dict[tuple[Step, int], Step] = {}
        for slot in range(self._lineage.sizes[t]):
            member = members.get(slot)
            if (parent := self.at.get((t - 1, parents.get(slot, NO_SLOT))) if t else self.root) is None:
                continue
            held = self.trace(parent)
            if held and (member.trace == held.trace if member else not held.partial):
                self.at[t, slot], parent.last = parent, t
                continue
            if (step := made.get(key := (parent, member.trace if member else -1 - slot))) is None:
                step = made[key] = Step(GridPosition(t, slot), parent, member, t)
                if t and not parent.children:
                    parent.position = GridPosition(t - 1, parents[slot])
                parent.children.append(step)
            step.writers += 1
            self.at[t, slot] = step
        return list(made.values())

    def _fate(self, step: Step) -> Fate:
        if step.children:
            return "kept"
        if (trace := self.trace(step)) is None:
            return "awaited"
        lineage, t = self._lineage, step.last + 1
        ended = t <= lineage.last and 0 < lineage.sizes[t] == len(lineage.parents(t))
        if trace.partial:
            return "cut" if ended else "open"
        return "dropped" if ended else "finished"

    def trace(self, step: Step) -> TraceRow | None:
        return self._history.traces[step.member.trace] if step.member else None

    def score(self, step: Step) -> float:
        return (step.member and self._history.score(step.member)) or 0.0

    def rollout(self, step: Step) -> TraceRow | None:
        """How a branch that was cut ended, where it was finished after the vote."""
        row = self._history.rollouts.get(step.position)
        return self._history.traces[row.trace] if row else None

    @cached_property
    def trunk(self) -> list[Step]:
        """The winner's path; with no winner, the path through the largest subtrees."""
        step = self.root
        while step.children:
            step = step.children[-1]
        return path_to(step)

    @cached_property
    def outline(self) -> list[Step]:
        """Each step, then its side branches a level further in, and then its main line."""
        ordered, waiting = [], [self.root]
        while waiting:
            ordered.append(step := waiting.pop())
            for child in reversed(step.children):
                child.level = step.level + (child is not step.children[-1])
                waiting.append(child)
        return ordered


def path_to(step: Step | None) -> list[Step]:
    """From the first step, and so without the root."""
    path = []
    while step and step.parent:
        path.append(step)
        step = step.parent
    return path[::-1]
