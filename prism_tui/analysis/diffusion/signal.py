"""What a PRM can tell from snapshots of independent samples, whose endings are known."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from msgspec import Struct

from prism_tui.analysis.metrics import mean_auc, roc_auc
from prism_tui_engine.diffusion.samples import Rated
from prism_tui_engine.diffusion.schedule import best_slots

BANDS = 10


class Band(Struct, frozen=True):
    mask_ratio: float  # the mean of its snapshots
    snapshots: int
    auc: float | None
    within_auc: float | None  # among the samples of one problem, which is all that a cut compares


class Cut(Struct, frozen=True):
    """How often keeping the best `keep` leaves no lineage that ends right, where there was one."""

    mask_ratio: float
    keep: int
    problems: int
    risk: float
    blind_risk: float  # of keeping as many at random


def auc_by_mask_ratio(snapshots: Iterable[Rated]) -> list[Band]:
    """The most masked first. Finished states have a band of their own."""
    bands: dict[int, list[Rated]] = defaultdict(list)
    for snapshot in snapshots:
        bands[math.ceil(round(snapshot.mask_ratio * BANDS, 6))].append(snapshot)
    return [_band(bands[index]) for index in sorted(bands, reverse=True)]


def _band(snapshots: Sequence[Rated]) -> Band:
    pools: dict[int, list[tuple[float, bool]]] = defaultdict(list)
    for snapshot in snapshots:
        pools[snapshot.pool].append((snapshot.logit, snapshot.correct))
    pooled = roc_auc(pair for pool in pools.values() for pair in pool)
    within = mean_auc(map(roc_auc, pools.values()))
    return Band(fmean(s.mask_ratio for s in snapshots), len(snapshots), pooled, within)


def cut_risks(stage: Iterable[Sequence[Rated]], keeps: Iterable[int]) -> list[Cut]:
    """`stage` holds each problem's snapshots at one step, in slot order."""
    if not (pools := [pool for pool in stage if any(snapshot.correct for snapshot in pool)]):
        return []
    ratio = fmean(snapshot.mask_ratio for pool in pools for snapshot in pool)
    return [
        Cut(ratio, k, len(pools), fmean(_lost(p, k) for p in pools), fmean(_blind(p, k) for p in pools))
        for k in keeps
    ]


def _lost(pool: Sequence[Rated], keep: int) -> bool:
    return not any(pool[slot].correct for slot in best_slots([snapshot.logit for snapshot in pool], keep))


def _blind(pool: Sequence[Rated], keep: int) -> float:
    return math.comb(sum(not snapshot.correct for snapshot in pool), keep) / math.comb(len(pool), keep)
