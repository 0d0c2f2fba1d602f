"""95% intervals and a paired test, with problems as the unit.

Each takes one value for each problem, already averaged over its repeats. NaN is unknown, and left out.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from prism_tui.text.table import UNKNOWN, number

Floats = NDArray[np.float64]

LEVEL = 0.05
Z = NormalDist().inv_cdf(1 - LEVEL / 2)
_Z_POWER = NormalDist().inv_cdf(0.8)
_EXACT_UP_TO = 4000  # the sum of the differences' sizes, in whole units; beyond it, the normal curve fits


class Estimate(Struct, frozen=True):
    mean: float
    low: float | None
    high: float | None
    problems: int


class Difference(Estimate, frozen=True):
    """The first of a pair, less the second."""

    wins: int
    losses: int
    p: float
    needed: int | None  # problems at which a true difference of this size would show four times in five

    @property
    def clear(self) -> bool:
        """Whether the test and the interval both say that the two differ."""
        return self.p < LEVEL and (self.low or 0) * (self.high or 0) > 0


def known(values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=float)
    return np.extract(~np.isnan(array), array)


def interval(estimate: Estimate | None, form: str = ".1f", scale: float = 100) -> str:
    """Such as `76.7 [59.1, 88.2]`."""
    if estimate is None:
        return UNKNOWN
    middle, low, high = (v if v is None else scale * v for v in (estimate.mean, estimate.low, estimate.high))
    return number(middle, form) + ("" if low is None else f" [{number(low, form)}, {number(high, form)}]")


def proportion(values: ArrayLike, trials: float = 1) -> Estimate | None:
    """Wilson's interval, for shares that are each the mean of up to `trials` yes-or-no results.

    Repeats narrow it only as far as they make problems look alike: its sample size is the effective
    one, which lies between the number of problems and the number of results.
    """
    if not (count := len(shares := known(values))):
        return None
    share, variance = float(shares.mean()), float(shares.var())
    spread = share * (1 - share)
    size = count * (max(1.0, spread / max(variance, spread / float(trials))) if spread > 0 else 1.0)
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * math.sqrt(spread / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return Estimate(share, max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half)), count)


def mean(values: ArrayLike) -> Estimate | None:
    """Student's interval, for a quantity that is not a share. It needs four problems."""
    if not (count := len(numbers := known(values))):
        return None
    centre = float(numbers.mean())
    if count < 4:
        return Estimate(centre, None, None, count)
    half = _student(count - 1) * float(numbers.std(ddof=1)) / math.sqrt(count)
    return Estimate(centre, centre - half, centre + half, count)


def _student(degrees: int) -> float:
    """Abramowitz and Stegun 26.7.5: within 0.2% from three degrees of freedom on."""
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return math.fsum(term / degrees**k for k, term in enumerate(terms))


def paired(first: ArrayLike, second: ArrayLike, repeats: int = 1) -> Difference | None:
    """Of two accuracies, on the problems where both are known.

    The interval is Bonett and Price's: it adds one win and one loss, so that a few problems on which
    two methods agree never look like proof that they are equal. With repeats, those two are as large
    as the largest difference seen, and at least one repeat's worth.
    """
    gaps = known(np.asarray(first, dtype=float) - np.asarray(second, dtype=float)).round(12)
    if not (count := len(gaps)):
        return None
    pad = max(1 / repeats, float(np.abs(gaps).max())) if gaps.any() else 1.0
    padded, gap = np.append(gaps, (pad, -pad)), float(gaps.mean().round(12))
    centre, deviation = float(padded.mean()), float(padded.std())
    half = Z * deviation / math.sqrt(count + 2)
    return Difference(
        mean=gap,
        low=max(-1.0, min(gap, centre - half)),
        high=min(1.0, max(gap, centre + half)),
        problems=count,
        wins=int((gaps > 0).sum()),
        losses=int((gaps < 0).sum()),
        p=sign_flip(gaps),
        needed=math.ceil(((Z + _Z_POWER) * deviation / gap) ** 2) if gap else None,
    )


def sign_flip(gaps: Floats) -> float:
    """The two-sided chance of a sum this far from 0 if each sign were a coin's.

    With one repeat this is McNemar's exact test.
    """
    if not len(gaps := gaps[gaps != 0]):
        return 1.0
    for scale in range(1, int(_EXACT_UP_TO / max(1.0, np.abs(gaps).sum())) + 1):
        if np.abs((units := (gaps * scale).round()) - gaps * scale).max() < 1e-6:
            lesser = int(min(units[units > 0].sum(), -units[units < 0].sum()))
            chances = np.zeros(lesser + 1)  # of each total up to that, which the positive ones may have
            chances[0] = 1
            for size in np.abs(units).astype(int).tolist():
                chances[size:] += chances[:-size]
                chances /= 2
            return min(1.0, 2 * float(chances.sum()))
    return math.erfc(abs(gaps.sum()) / math.sqrt(2 * (gaps**2).sum()))


def holm(ps: Sequence[float]) -> list[float]:
    """p-values corrected for having made several comparisons."""
    corrected, floor = [1.0] * len(ps), 0.0
    for rank, index in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        corrected[index] = floor = max(floor, min(1.0, (len(ps) - rank) * ps[index]))
    return corrected


def auc_interval(rights: ArrayLike, wrongs: ArrayLike) -> tuple[float, float] | None:
    """DeLong's, on the logit scale, for independent scores. None if they are too few, or do not overlap."""
    right, wrong = np.sort(known(rights)), np.sort(known(wrongs))
    if min(len(right), len(wrong)) < 2:
        return None
    beats, beaten = (
        (others.searchsorted(own, "left") + others.searchsorted(own, "right")) / (2 * len(others))
        for own, others in ((right, wrong), (wrong, right))
    )
    auc, error = float(beats.mean()), math.sqrt(sum(each.var(ddof=1) / len(each) for each in (beats, beaten)))
    if not error:
        return None
    odds, factor = auc / (1 - auc), math.exp(Z * error / (auc * (1 - auc)))
    return odds / (odds + factor), odds * factor / (odds * factor + 1)


def harmonic_interval(*shares: tuple[int, int]) -> tuple[float, float]:
    """For the harmonic mean of shares that are each (hits, trials): seeded draws from Jeffreys' betas."""
    random = np.random.default_rng(0)
    inverses = [1 / random.beta(hits + 0.5, trials - hits + 0.5, 20_000) for hits, trials in shares]
    low, high = np.quantile(1 / np.mean(inverses, axis=0), [LEVEL / 2, 1 - LEVEL / 2])
    none, every = any(not hits for hits, _ in shares), all(hits == trials for hits, trials in shares)
    return 0.0 if none else float(low), 1.0 if every else float(high)
