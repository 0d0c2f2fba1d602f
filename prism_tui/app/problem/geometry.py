"""Where the grid's columns stand, and the lanes in which copies travel from one to the next."""

from dataclasses import dataclass
from itertools import accumulate, product
from typing import NamedTuple

from rich.cells import cell_len

from prism_tui.analysis.population.lineage import Lineage
from prism_tui.analysis.population.shares import Answer
from prism_tui.app.widgets.text import clean
from prism_tui.text.latex import readable_answer

VOTE_WIDTH = 6
_LONGEST_ANSWER = 9  # past this, or when room is short, answers go by letter
_MOST_LANES = 6


class Branch(NamedTuple):
    """A parent whose copies went to other slots."""

    parent: int
    copies: tuple[int, ...]
    low: int
    high: int
    lane: int


def branches(lineage: Lineage, t: int) -> list[Branch]:
    """The branches into population t, each in a lane where it overlaps no other."""
    copies: dict[int, list[int]] = {}
    for slot, parent in lineage.parents(t).items():
        if parent != slot:
            copies.setdefault(parent, []).append(slot)
    found, ends = [], list[int]()
    for low, high, parent in sorted((min(p, *c), max(p, *c), p) for p, c in copies.items()):
        lane = next((k for k, end in enumerate(ends) if end < low), len(ends))
        ends[lane : lane + 1] = [high]
        found.append(Branch(parent, tuple(copies[parent]), low, high, lane))
    return found


@dataclass(frozen=True)
class Geometry:
    names: dict[str, str]  # what stands for each answer in a cell
    lettered: bool
    name_width: int
    digits: int  # of a slot's number
    lanes: list[int]  # before each population
    scored: bool
    roomy: bool = False
    zoomed_out: bool = False

    @property
    def margin(self) -> int:
        return self.digits + 2

    @property
    def cell_width(self) -> int:
        return 2 if self.zoomed_out else self.name_width + 3 + self.scored * (4 + 2 * self.roomy)

    def gutter_width(self, t: int) -> int:
        if t == 0 or self.zoomed_out:
            return 0
        return 2 + self.roomy + (self.lanes[t] and self.lanes[t] + self.digits)

    @property
    def edges(self) -> list[int]:
        """Where each column begins, the vote being the last, and where that ends."""
        widths = [self.gutter_width(t) + self.cell_width for t in range(len(self.lanes))]
        return [0, *accumulate([*widths, VOTE_WIDTH])]


def geometry(lineage: Lineage, answers: dict[str, Answer], width: int) -> Geometry:
    """The most detailed layout that fits the width. If none does, a compact one, to be scrolled."""
    needed = [max((b.lane + 1 for b in branches(lineage, t)), default=0) for t in range(lineage.last + 1)]
    digits = len(str(max(max(lineage.sizes) - 1, 0)))
    scored = any(p.verification is not None for t in lineage.history.particles.values() for p in t.values())
    letters = {text: answer.letter for text, answer in answers.items()}
    written = {text: clean(readable_answer(a.text[: 10 * _LONGEST_ANSWER])) for text, a in answers.items()}
    longest = {
        lettered: max([1, *map(cell_len, n.values())]) for lettered, n in enumerate((written, letters))
    }

    def made(lettered: bool, most: int, roomy: bool) -> Geometry:
        lanes = [count if count <= most else 1 for count in needed]
        names = letters if lettered else written
        return Geometry(names, lettered, longest[lettered], digits, lanes, scored, roomy)

    namings = (False, True) if longest[False] <= _LONGEST_ANSWER else (True,)
    for choice in product(namings, (_MOST_LANES, 3, 1), (True, False)):
        if (each := made(*choice)).margin + each.edges[-1] <= width:
            return each
    return made(longest[False] > 5, 3, False)
