"""Accuracy against forward passes. A rerank run also gives every narrower width, from its first samples."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from prism_tui.analysis.diffusion.pools import Repeats, mean_passes
from prism_tui.analysis.intervals import Estimate, Floats, proportion
from prism_tui.analysis.outcomes import averaged
from prism_tui_engine.core import votes
from prism_tui_engine.diffusion.samples import Sample

Samples = Mapping[int, Sequence[Sample]]  # by problem


class Point(Struct, frozen=True):
    name: str
    aggregator: str
    width: int
    passes: float
    accuracy: Estimate


def points(repeats: Repeats, samples: Sequence[Samples]) -> list[Point]:
    """`samples` are those of each repeat, where the method is rerank."""
    run, problems = repeats[0].run, len(repeats[0].finished)
    width, found = run.config["particles"], []
    for aggregator in run.aggregators:
        if (passes := mean_passes(repeats, aggregator)) is None:
            continue
        narrower = (
            [2**k for k in range((width - 1).bit_length())] if samples and aggregator in votes.RULES else []
        )
        rights = {n: averaged(_first(each, n, aggregator, problems) for each in samples) for n in narrower}
        rights[width] = averaged(each.picks[aggregator].correct for each in repeats)
        for n, right in rights.items():
            if accuracy := proportion(right, len(repeats)):
                found.append(Point(run.name, aggregator, n, passes * n / width, accuracy))
    return found


def _first(samples: Samples, count: int, rule: str, problems: int) -> Floats:
    right = np.full(problems, np.nan)
    for problem, pool in samples.items():
        groups = [sample.particle.group for sample in pool[:count]]
        scores = [0.0 if rule == "majority" else sample.score or 0.0 for sample in pool[:count]]
        ranked = votes.ranking(groups, scores, votes.RULES[rule])
        right[problem] = bool(ranked) and pool[ranked[0].best_slot].correct
    return right
