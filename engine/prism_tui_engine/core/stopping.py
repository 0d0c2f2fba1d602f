"""When a vote has drawn enough independent samples. A run and a replay both decide by these rules."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np

from prism_tui_engine.settings.search import StopRule


class Tally(NamedTuple):
    """A vote so far. In a replay the last three are arrays, with one entry for each of many votes."""

    drawn: int  # samples, with an answer or without
    first: Any  # votes for the leading answer
    second: Any  # for the runner-up
    streak: Any  # how many of the latest samples have one and the same answer


@dataclass(frozen=True)
class Vote:
    """The plain vote of `size` samples. Each rule below aims at its accuracy."""

    size: int

    @property
    def most(self) -> int:
        return self.size

    def decided(self, tally: Tally) -> Any:
        return False

    def stops(self, tally: Tally) -> Any:
        return self.decided(tally) | (tally.drawn >= self.most)

    def wanted(self, groups: Sequence[int | None]) -> int:
        """The fewest samples in all at which it could stop, so that none of a wave is drawn in vain.

        `groups` are those of the samples so far, and None is no answer.
        """
        votes = Counter(group for group in groups if group is not None)
        first, second, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
        streak = len(list(takewhile(lambda group: group is not None and group == groups[-1], groups[::-1])))
        hopes = (Tally(len(groups) + more, first + more, second, streak + more) for more in count())
        return next(hope.drawn for hope in hopes if hope.drawn and self.stops(hope))


@dataclass(frozen=True)
class Lead(Vote):
    """Stop once the leader's z-score over the runner-up reaches a bar that falls as samples are spent.

    That is the shape of the boundary which dynamic programming finds on real pools.
    tests/benchmarks/scaling.py fits the two constants. Stored runs are audited and resumed by them, so
    other constants need a rule of another name.
    """

    slope: float = 0.59
    growth: float = 1.25

    @property
    def most(self) -> int:
        return 2 * self.size - 1

    def decided(self, tally: Tally) -> Any:
        bar = self.slope * max(0.0, math.log(self.size**self.growth / tally.drawn))
        lead = tally.first - tally.second
        return (lead > 0) & (lead * lead >= bar * bar * (tally.first + tally.second))


@dataclass(frozen=True)
class AdaptiveConsistency(Vote):
    """Aggarwal et al. (2023): stop once a Beta posterior gives the leader 95% against the runner-up."""

    def decided(self, tally: Tally) -> Any:
        return tally.first >= _convincing(self.size // 2)[tally.second]


@cache
def _convincing(most: int) -> Any:
    """The votes that the leader needs against each count of the runner-up's, up to `most`.

    The posterior's doubt is the chance of at most `second` heads in first + second + 1 tosses of a coin.
    """
    needed, first, ways = [], 0, 1
    for second in range(most + 1):
        while 20 * ways >= 2 ** (first + second + 1):
            ways, first = 2 * ways - math.comb(first + second + 1, second), first + 1
        needed.append(first)
        ways = 2 * ways + math.comb(first + second + 1, second + 1)
    return np.array(needed)


@dataclass(frozen=True)
class EarlyStopping(Vote):
    """Li et al. (2024): sample a window at a time, and stop after one whose answers all agree."""

    window: int = 5

    def decided(self, tally: Tally) -> Any:
        return (tally.streak >= self.window) & (tally.drawn % self.window == 0)


RULES: dict[StopRule, type[Vote]] = {
    "lead": Lead,
    "adaptive-consistency": AdaptiveConsistency,
    "early-stopping": EarlyStopping,
}
