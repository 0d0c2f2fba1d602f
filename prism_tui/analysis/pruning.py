"""What a method that prunes loses by pruning, and what by its last choice."""

from typing import NamedTuple

from prism_tui.analysis.intervals import Difference, Estimate, Floats, paired, proportion


class LossSplit(NamedTuple):
    """Accuracy is the oracle with no pruning, less the pool damage, less the selection error."""

    accuracy: Estimate | None
    oracle: Estimate | None
    pool_damage: Difference | None
    selection_error: Estimate | None


def split_loss(right: Floats, oracle: Floats, unpruned: Floats | None, repeats: int) -> LossSplit:
    """By problem: whether the pick was right, the last pool held a right answer, and an unpruned one did."""
    return LossSplit(
        accuracy=proportion(right, repeats),
        oracle=proportion(oracle, repeats),
        pool_damage=None if unpruned is None else paired(unpruned, oracle, repeats),
        selection_error=proportion(oracle - right, repeats),
    )
