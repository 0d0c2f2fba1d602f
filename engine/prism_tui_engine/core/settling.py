"""When refining a problem may stop. A run and a replay of its savings both decide by this."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from prism_tui_engine.core import votes
from prism_tui_engine.core.smc import ROUNDING


class Poll(NamedTuple):
    """How one population stands."""

    settled: float  # the leading answer's summed score per slot
    agreed: float  # the share of slots that hold the commonest answer
    leader: int | None  # the group that is ahead on summed score, both with clones and without


def poll(groups: Sequence[int | None], scores: Sequence[float], texts: Sequence[Hashable]) -> Poll:
    ranked = votes.ranking(groups, scores, votes.RULES["prm-vote"])
    if not ranked:
        return Poll(0.0, 0.0, None)
    leader, originals = _ahead(ranked), list({text: slot for slot, text in enumerate(texts)}.values())
    if len(ranked) > 1 and len(originals) < len(texts):
        own = [groups[slot] for slot in originals], [scores[slot] for slot in originals]
        leader = leader if leader == _ahead(votes.ranking(*own, votes.RULES["prm-vote"])) else None
    return Poll(ranked[0].total / len(groups), max(each.votes for each in ranked) / len(groups), leader)


def _ahead(ranked: Sequence[votes.Standing]) -> int | None:
    totals = [*(standing.total for standing in ranked), 0.0, 0.0]
    return ranked[0].group if totals[0] > totals[1] + ROUNDING else None


def may_stop(
    polls: Sequence[Poll],
    stop_settled: float | None = None,
    stop_held: int | None = None,
    stop_agreed: float | None = None,
) -> bool:
    """`polls` are of each population so far. Only the first holds independent votes."""
    if stop_settled is not None and polls[-1].settled >= stop_settled - ROUNDING:
        return True
    if stop_agreed is not None and polls[0].agreed >= stop_agreed - ROUNDING:
        return True
    if stop_held is None or len(polls) <= stop_held or polls[-1].leader is None:
        return False
    return all(each.leader == polls[-1].leader for each in polls[-1 - stop_held :])
