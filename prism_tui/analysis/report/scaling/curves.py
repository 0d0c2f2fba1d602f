"""Each rule's accuracy and tokens at each number of samples."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from msgspec import Struct

from prism_tui.analysis import intervals
from prism_tui.analysis.intervals import Estimate, Floats
from prism_tui.analysis.outcomes import Step
from prism_tui.analysis.report.scaling.pools import SamplePool
from prism_tui.analysis.report.scaling.replay import Replayed
from prism_tui.analysis.report.summary import pass_at, sample_counts
from prism_tui_engine.core.stopping import RULES, Lead, Vote

STOPPING = {"adaptive-vote" if rule is Lead else name: rule for name, rule in RULES.items()}
ORACLE = "pass@k"


class ScalingPoint(Struct, frozen=True):
    """Scripts depend on these names."""

    dataset: str
    pool: str
    rule: str
    samples: int  # for a stopping rule, the size of the vote that it aims at
    accuracy: float
    low: float | None
    high: float | None
    problems: int
    tokens: float | None  # mean per problem
    drawn: float  # samples, likewise
    ran_out: float  # the share of replays in which the rule wanted more samples than there are
    tokens_estimated: bool

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.accuracy, self.low, self.high, self.problems)


class PoolSummary(Struct, frozen=True):
    name: str  # that of the first of its methods
    methods: list[str]
    samples: int  # that every problem has
    wanted: int  # for no rule to run out, and for a vote to match every method's tokens
    fork: str | None  # the command that draws the difference


def scaling_curves(
    dataset: str,
    pools: Mapping[str, SamplePool],
    wanted: Sequence[tuple[str, int]],
    step: Step = lambda: None,
) -> tuple[list[PoolSummary], list[ScalingPoint]]:
    """`wanted` are the samples that other parts of the report would need, by method."""
    summaries, points = [], []
    for pool in dict.fromkeys(pools.values()):
        methods = [name for name, own in pools.items() if own is pool]
        own = list(_points(dataset, methods[0], pool))
        short = (STOPPING[point.rule](point.samples).most for point in own if point.ran_out)
        available = int(pool.samples.sizes.min())
        most = max([available, pool.most_drawn, *short, *(size for name, size in wanted if name in methods)])
        summaries.append(PoolSummary(methods[0], methods, available, most, pool.fork_command(most)))
        points += own
        step()
    return summaries, points


def _points(dataset: str, name: str, pool: SamplePool) -> Iterator[ScalingPoint]:
    for rule, own, k, found in _replays(pool):
        trials = int(own.samples.sizes.min()) / k
        if estimate := intervals.proportion(found.correct, trials):
            tokens = None if np.isnan(found.tokens).any() else float(found.tokens.mean())
            yield ScalingPoint(
                *(dataset, name, rule, k),
                *(estimate.mean, estimate.low, estimate.high, estimate.problems),
                *(tokens, float(found.drawn.mean()), float(found.ran_out.mean())),
                tokens_estimated=tokens is not None and own.estimated,
            )


def _replays(pool: SamplePool) -> Iterator[tuple[str, SamplePool, int, Replayed]]:
    sizes, chance = pool.samples.sizes, cache(pass_at)
    counts = sample_counts(int(sizes.min()))
    for name, rule in ({"majority": Vote} | STOPPING).items():
        yield from ((name, pool, k, pool.vote(rule(k))) for k in counts)
    for k in counts:
        chances = [
            chance(size, int(right), k) for size, right in zip(sizes.tolist(), pool.right, strict=True)
        ]
        yield ORACLE, pool, k, _of_fixed_size(pool, k, np.array(chances))
    if scored := pool.scored():
        for name in ("prm-vote", "best-score"):
            for k in sample_counts(int(scored.samples.sizes.min())):
                exact = scored.right / scored.samples.sizes
                correct = exact if k == 1 else scored.replay.by_score(k, summed=name == "prm-vote")
                yield name, scored, k, _of_fixed_size(scored, k, correct)


def _of_fixed_size(pool: SamplePool, k: int, correct: Floats) -> Replayed:
    return Replayed(correct, k * pool.tokens, np.full(len(correct), float(k)), np.zeros(len(correct)))
