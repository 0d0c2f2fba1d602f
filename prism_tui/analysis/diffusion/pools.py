"""Each method's last pool: its accuracy for its passes, and what pruning and the final choice lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from prism_tui.analysis import metrics
from prism_tui.analysis.intervals import Difference, Estimate, Floats, paired, proportion
from prism_tui.analysis.outcomes import Repeats, any_right, averaged, correct, overall_mean
from prism_tui_engine.core import votes
from prism_tui_engine.diffusion.samples import Sample
from prism_tui_engine.diffusion.states import PROBE, rollout_step
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import CallRow, RunRow, UseRow

_SAMPLER = (
    "model", "max_tokens", "denoising_steps", "temperature", "top_p", "unmasking", "order_temperature",
    "block_length",
)  # fmt: skip


class FinalPool(Struct, frozen=True):
    """Accuracy is the oracle of independent samples, less the pool damage, less the selection error."""

    name: str
    aggregator: str
    width: int
    passes: float | None  # these two are per problem
    seconds: float | None
    accuracy: Estimate | None
    oracle: Estimate | None
    distinct_answers: float | None
    selection_error: Estimate | None
    against: str | None  # the rerank run with the same sampler and the nearest cost
    pool_damage: Difference | None
    lead: Difference | None  # its accuracy, less that run's


def pools(reader: Reader, methods: Mapping[str, Repeats]) -> list[FinalPool]:
    seconds = _seconds(reader)
    return [_pool(repeats, _reference(repeats, methods), seconds) for repeats in methods.values()]


def is_independent(run: RunRow) -> bool:
    """Whether its pool is several samples that nothing pruned."""
    return not (run.traits.stepwise or run.traits.single)


def _pool(repeats: Repeats, reference: Repeats | None, seconds: Mapping[tuple[int, int], float]) -> FinalPool:
    run, count = repeats[0].run, len(repeats)
    right, oracle = correct(repeats, run.aggregators[0]), any_right(repeats)

    done = [(each.run.run, int(problem)) for each in repeats for problem in np.flatnonzero(each.finished)]

    return FinalPool(
        name=run.name,
        aggregator=run.aggregators[0],
        width=run.config["particles"],
        passes=overall_mean(each.picks[run.aggregators[0]].passes for each in repeats),
        seconds=metrics.ratio(sum(seconds.get(place, 0.0) for place in done), len(done)),
        accuracy=proportion(right, count),
        oracle=proportion(oracle, count),
        distinct_answers=metrics.distinct_answers(*(each.totals[-1] for each in repeats if each.totals)),
        selection_error=proportion(oracle - right, count),
        against=reference[0].run.name if reference else None,
        pool_damage=paired(any_right(reference), oracle, count)
        if reference and run.traits.stepwise
        else None,
        lead=paired(right, correct(reference, reference[0].run.aggregators[0]), count) if reference else None,
    )


def _reference(repeats: Repeats, methods: Mapping[str, Repeats]) -> Repeats | None:
    def sampler(each: Repeats) -> list[object]:
        return [each[0].run.config.get(name) for name in _SAMPLER]

    def distance(each: Repeats) -> int:
        return abs(int(each[0].run.config["particles"] - repeats[0].run.config["particles"]))

    alike = [
        each for each in methods.values() if is_independent(each[0].run) and sampler(each) == sampler(repeats)
    ]
    nearest = min(alike, key=distance, default=None)
    return None if nearest is repeats else nearest


def _seconds(reader: Reader) -> dict[tuple[int, int], float]:
    """By run and problem: the charged calls' shares of their batches' wall-clock time."""
    took = {call.id: call.seconds or 0.0 for call in reader.rows(CallRow)}
    seconds: dict[tuple[int, int], float] = defaultdict(float)
    for use in reader.rows(UseRow):
        if use.purpose != PROBE and rollout_step(use.purpose) is None:
            seconds[use.run, use.problem] += took.get(use.call, 0.0)
    return seconds


Samples = Mapping[int, Sequence[Sample]]  # by problem


class PassesPoint(Struct, frozen=True):
    name: str
    aggregator: str
    width: int
    passes: float
    accuracy: Estimate


def points(repeats: Repeats, samples: Sequence[Samples]) -> list[PassesPoint]:
    """Accuracy against passes. Each repeat's independent `samples` also give every narrower width."""
    run, problems = repeats[0].run, len(repeats[0].finished)
    width, found = run.config["particles"], []
    for aggregator in run.aggregators:
        if (passes := overall_mean(each.picks[aggregator].passes for each in repeats)) is None:
            continue
        recount = samples and aggregator in votes.RULES
        narrower = [2**k for k in range((width - 1).bit_length())] if recount else []
        rights = {n: averaged(_first(each, n, aggregator, problems) for each in samples) for n in narrower}
        rights[width] = correct(repeats, aggregator)
        for n, right in rights.items():
            if accuracy := proportion(right, len(repeats)):
                found.append(PassesPoint(run.name, aggregator, n, passes * n / width, accuracy))
    return found


def _first(samples: Samples, count: int, rule: str, problems: int) -> Floats:
    right = np.full(problems, np.nan)
    for problem, pool in samples.items():
        groups = [sample.particle.group for sample in pool[:count]]
        scores = [0.0 if rule == "majority" else sample.score or 0.0 for sample in pool[:count]]
        ranked = votes.ranking(groups, scores, votes.RULES[rule])
        right[problem] = bool(ranked) and pool[ranked[0].best_slot].correct
    return right
