"""Boiling a reply's log-probabilities down to what is kept of them."""

from array import array
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean
from typing import Any

from prism_tui_engine.settings.models import TOP_LOGPROBS
from prism_tui_storage.records import Logprobs

WINDOW = 2048  # tokens, as in DeepConf (arXiv 2508.15260)
ONE_TOKEN: dict[str, Any] = {"max_tokens": 1, "logprobs": TOP_LOGPROBS, "thinking": False}
FLOOR = -100.0  # servers write a chance of 0 as -9999, as null or as -Infinity


def floored(logprob: float | None) -> float:
    return min(0.0, logprob) if logprob is not None and logprob > FLOOR else FLOOR


class LogprobTally:
    """A token's confidence is minus the mean log-probability of the likeliest tokens at its place."""

    def __init__(self) -> None:
        self._first: tuple[tuple[str, float], ...] = ()
        self._confidences = array("d")

    def add(self, logprobs: Sequence[float | None], tokens: Sequence[str] = ()) -> None:
        """One place's likeliest tokens. Only the first place needs their texts."""
        if values := [floored(each) for each in logprobs]:
            if not self._confidences:
                self._first = tuple(zip(tokens, (round(value, 5) for value in values), strict=False))
            self._confidences.append(-fmean(values))

    def summary(self) -> Logprobs | None:
        if not self._confidences:
            return None
        size, sums = min(WINDOW, len(self._confidences)), [0.0, *accumulate(self._confidences)]
        windows = [(end - start) / size for start, end in zip(sums, sums[size:], strict=False)]
        mean, tail, lowest = (
            round(each, 5) for each in (fmean(self._confidences), windows[-1], min(windows))
        )
        return Logprobs(mean, tail, lowest, self._first if len(self._confidences) == 1 else ())
