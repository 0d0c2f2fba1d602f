"""What a method that prunes loses by pruning, and what by its last choice."""

from typing import NamedTuple

from prism_tui.analysis.intervals import Estimate, Floats, paired, proportion


class LossSplit(NamedTuple):
    """Accuracy is the oracle with no pruning, less the pool damage, less the selection error."""

    accuracy: Estimate | None
    oracle: Estimate | None
    pool_damage: Estimate | None
    selection_error: Estimate | None


def split_loss(
    right: Floats, oracle: Floats, unpruned: Floats | None, repeats: int, *, nested: bool = False
) -> LossSplit:
    """By problem: whether the pick was right, the last pool held a right answer, and an unpruned one did.

    If the last pool is `nested` in the unpruned one, the damage is a share, and cannot be negative.
    """
    damage: Estimate | None = None
    if unpruned is not None:
        damage = proportion(unpruned - oracle, repeats) if nested else paired(unpruned, oracle, repeats)
    return LossSplit(
        accuracy=proportion(right, repeats),
        oracle=proportion(oracle, repeats),
        pool_damage=damage,
        selection_error=proportion(oracle - right, repeats),
    )
