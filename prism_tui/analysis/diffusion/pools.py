"""Each method's last pool: what it cost, what pruning took from it, and what the final choice missed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from prism_tui.analysis import metrics
from prism_tui.analysis.intervals import Difference, Estimate, Floats, known, paired, proportion
from prism_tui.analysis.outcomes import Outcomes, averaged
from prism_tui_engine.diffusion.states import PROBE, rollout_step
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import CallRow, RunRow, UseRow

Repeats = Sequence[Outcomes]

_SAMPLER = (
    "model", "max_tokens", "denoising_steps", "temperature", "top_p", "unmasking", "order_temperature",
    "block_length",
)  # fmt: skip


class Pool(Struct, frozen=True):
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


def pools(reader: Reader, methods: Mapping[str, Repeats]) -> list[Pool]:
    seconds = _seconds(reader)
    return [_pool(repeats, _reference(repeats, methods), seconds) for repeats in methods.values()]


def is_independent(run: RunRow) -> bool:
    """Whether its pool is several samples that nothing pruned."""
    return not (run.traits.stepwise or run.traits.single)


def _pool(repeats: Repeats, reference: Repeats | None, seconds: Mapping[tuple[int, int], float]) -> Pool:
    run, count = repeats[0].run, len(repeats)
    right, oracle = _right(repeats), _oracle(repeats)
    lasts = [each.totals[-1] for each in repeats if each.totals]
    done = [(each.run.run, int(problem)) for each in repeats for problem in np.flatnonzero(each.finished)]
    pruned = run.traits.stepwise
    return Pool(
        name=run.name,
        aggregator=run.aggregators[0],
        width=run.config["particles"],
        passes=mean_passes(repeats, run.aggregators[0]),
        seconds=metrics.ratio(sum(seconds.get(place, 0.0) for place in done), len(done)),
        accuracy=proportion(right, count),
        oracle=proportion(oracle, count),
        distinct_answers=metrics.ratio(
            sum(last.answers for last in lasts), sum(last.count for last in lasts)
        ),
        selection_error=proportion(oracle - right, count),
        against=reference[0].run.name if reference else None,
        pool_damage=paired(_oracle(reference), oracle, count) if reference and pruned else None,
        lead=paired(right, _right(reference), count) if reference else None,
    )


def mean_passes(repeats: Repeats, aggregator: str) -> float | None:
    passes = known(averaged(each.picks[aggregator].passes for each in repeats))
    return metrics.ratio(float(passes.sum()), len(passes))


def _right(repeats: Repeats) -> Floats:
    return averaged(each.picks[each.run.aggregators[0]].correct for each in repeats)


def _oracle(repeats: Repeats) -> Floats:
    return averaged(np.minimum(each.last_right, 1) for each in repeats)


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
