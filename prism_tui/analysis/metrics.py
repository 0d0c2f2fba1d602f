"""The rates that the dashboard and the report both show, from counts that add up; and ROC-AUC.

Most rates take one problem's `TallyRow`, a run's `TallyTotal`, or any sum of them from `add`. Tally t
counts population t and the iteration that made it. None means unknown, and is never a zero.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from prism_tui_storage.records import AnswerTotal, Counts, TallyTotal


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def add(counts: Iterable[Counts]) -> Counts:
    """Pool iterations, problems or repeats."""
    rows = list(counts)
    return Counts(**{name: sum(getattr(row, name) for row in rows) for name in Counts.__struct_fields__})


def accuracy(*answers: AnswerTotal) -> float | None:
    """Of one run, or of several repeats pooled."""
    return ratio(sum(each.correct for each in answers), sum(each.graded for each in answers))


def pop_acc(counts: Counts) -> float | None:
    """Eq. 5: the share of right particles, averaged over problems."""
    return ratio(counts.right_share, counts.graded_problems)


def oracle(counts: Counts) -> float | None:
    """The share of problems with any right particle."""
    return ratio(counts.any_right, counts.graded_problems)


def mean_score(counts: Counts) -> float | None:
    return ratio(counts.score_sum, counts.scored)


def failure_rate(counts: Counts) -> float | None:
    """The share of verified particles whose verifier reply could not be read."""
    return ratio(counts.failed, counts.scored)


def unanswered_rate(counts: Counts) -> float | None:
    return ratio(counts.unanswered, counts.particles)


def distinct_answers(*totals: TallyTotal) -> float | None:
    """The mean number in a population."""
    return ratio(sum(total.answers for total in totals), sum(total.count for total in totals))


def founders(total: TallyTotal) -> float | None:
    """The mean number of initial particles that still have descendants in a population."""
    return ratio(total.founders, total.count)


def ess_share(counts: Counts) -> float | None:
    """ESS/N of the population that the iteration began with. Table 2's t is one less than ours."""
    return ratio(counts.ess_share, counts.weighed)


def flat_rate(counts: Counts) -> float | None:
    """How often every score was zero, which makes ESS look perfect."""
    return ratio(counts.flat, counts.weighed)


def resampling_rate(counts: Counts) -> float | None:
    return ratio(counts.resampled, counts.weighed)


def dominance(counts: Counts) -> float | None:
    """Table 2's P(max > 0.3): the share of resamples in which, before the cap, one slot drew over 30%."""
    return ratio(counts.dominated, counts.resampled)


def takeover(counts: Counts) -> float | None:
    """Table 2's P(max = 1)."""
    return ratio(counts.taken_over, counts.resampled)


class ProposalShares(NamedTuple):
    """What came of the proposals, as shares that add up to 1. The first three were accepted."""

    uphill: float
    tie: float
    downhill: float
    rejected: float
    no_op: float


def acceptance(counts: Counts) -> ProposalShares | None:
    """None for a method that has no acceptance test."""
    parts = (counts.uphill, counts.tie, counts.downhill, counts.rejected, counts.no_ops)
    if counts.rewritten or not any(parts):
        return None
    return ProposalShares(*(part / sum(parts) for part in parts))


def acceptance_rate(counts: Counts) -> float | None:
    """Of the proposals that had an answer, and so were tested."""
    return ratio(_accepted(counts), _accepted(counts) + counts.rejected)


def no_op_rate(counts: Counts) -> float | None:
    """The share of any method's proposals that had no answer."""
    return ratio(counts.no_ops, counts.no_ops + counts.rewritten + counts.rejected + _accepted(counts))


def downhill_acceptance(counts: Counts) -> float | None:
    """Table 3's P(accept | r < 1). Only a proposal with a lower score can be rejected."""
    return ratio(counts.downhill, counts.downhill + counts.rejected)


def accepted_score(counts: Counts) -> float | None:
    return ratio(counts.accepted_score_sum, _accepted(counts))


def rejected_score(counts: Counts) -> float | None:
    return ratio(counts.rejected_score_sum, counts.rejected)


def _accepted(counts: Counts) -> int:
    return counts.uphill + counts.tie + counts.downhill


def why_wrong(tallies: Sequence[Counts]) -> str:
    """Of one problem that ended wrong, from its tallies in order."""
    if tallies and tallies[-1].right:
        return "selection error"
    return "pool damage" if any(tally.right for tally in tallies) else "never found"


def roc_auc(scored: Iterable[tuple[float, bool]]) -> float | None:
    """The chance that a right trace outscores a wrong one, a tie counting a half. None unless both occur."""
    return counted_auc((score, right, count) for (score, right), count in Counter(scored).items())


def counted_auc(counted: Iterable[tuple[float, bool, int]]) -> float | None:
    """`roc_auc` of (score, right, how many)."""
    wins, rights, wrongs, tied, last = 0.0, 0, 0, 0, None
    for score, right, count in sorted(counted):  # at one score, the wrong ones come first
        tied, last = tied if score == last else 0, score
        if right:
            wins, rights = wins + count * (wrongs - tied / 2), rights + count
        else:
            wrongs, tied = wrongs + count, tied + count
    return wins / (rights * wrongs) if rights and wrongs else None


def mean_auc(problems: Iterable[float | None]) -> float | None:
    """The AUC within problems: the mean of those that have one, since selection compares only within one."""
    aucs = [auc for auc in problems if auc is not None]
    return ratio(sum(aucs), len(aucs))
