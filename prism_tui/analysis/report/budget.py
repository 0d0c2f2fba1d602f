"""What a plain majority vote would score if it were given a method's tokens."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from prism_tui.analysis import intervals
from prism_tui.analysis.intervals import Difference, Estimate, Floats
from prism_tui.analysis.outcomes import Step, averaged, correct
from prism_tui.analysis.report.grouping import ProblemSet
from prism_tui.analysis.report.scaling.pools import SamplePool
from prism_tui_engine.core.stopping import Vote


class Matched(Struct, frozen=True):
    name: str
    aggregator: str
    samples: int  # that the method's tokens would buy
    available: int
    vote: Estimate | None  # None without enough samples
    difference: Difference | None  # the method, less that vote


def matched_votes(
    problems: ProblemSet, pools: Mapping[str, SamplePool], step: Step = lambda: None
) -> list[Matched]:
    """For each method and aggregator that is not itself such a vote."""
    matches = []
    for name, pool in pools.items():
        repeats = problems.methods[name]
        for aggregator in repeats[0].picks:
            if aggregator == "majority" and len(repeats[0].right) == 1 and not repeats[0].run.traits.adaptive:
                continue
            if any(np.isnan(run.picks[aggregator].tokens[run.finished]).any() for run in repeats):
                continue
            spent = averaged(run.picks[aggregator].tokens for run in repeats)
            if match := _matched(name, aggregator, correct(repeats, aggregator), spent, pool):
                matches.append(match)
            step()
    return matches


def _matched(name: str, aggregator: str, own: Floats, spent: Floats, pool: SamplePool) -> Matched | None:
    """Every problem must have enough samples, since those that finish first are the easy ones."""
    tokens = pool.spread(pool.tokens)
    if not (usable := ~np.isnan(own + spent) & (tokens > 0)).any():
        return None
    k = max(1, int(round(spent[usable].sum() / tokens[usable].sum(), 9)))
    if k > (available := int(pool.sizes[usable].min())):
        return Matched(name, aggregator, k, available, None, None)
    vote = np.where(usable, pool.spread(pool.vote(Vote(k)).correct), np.nan)
    return Matched(
        name, aggregator, k, available, intervals.proportion(vote, available / k), intervals.paired(own, vote)
    )
