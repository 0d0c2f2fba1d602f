"""What a plain majority vote would score if it were given a method's tokens."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from operator import itemgetter

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from prism_tui.analysis import intervals
from prism_tui.analysis.intervals import Difference, Estimate, Floats
from prism_tui.analysis.outcomes import Outcomes, Step, averaged, correct
from prism_tui.analysis.report.grouping import ProblemSet
from prism_tui_storage.queries import outcomes as queries

DRAWS = 40_000  # votes simulated over all problems, which puts the standard error under 0.25 points
BLANK, RIGHT = 0, 1  # how a pool writes its samples; wrong answers are numbered from 2
_CELLS = 2**20  # shuffled at once
_SAMPLING = ("temperature", "top_p", "max_tokens", "stop", "reasoning_effort", "extra_body", "plain_roles")


class Matched(Struct, frozen=True):
    name: str
    aggregator: str
    samples: int  # that the method's tokens would buy
    available: int
    vote: Estimate | None  # None without enough samples
    difference: Difference | None  # the method, less that vote


class SamplePool:
    """The independent samples that some runs began with: all from one model, sampled in one way."""

    def __init__(self, runs: Iterable[Outcomes], count: int) -> None:
        by_size = sorted(runs, key=lambda run: (run.run.config["particles"], np.nansum(run.size[0])))
        self._runs = list({(run.run.config["seed"], run.run.repeat): run for run in by_size}.values())
        self._count = count
        self._votes: dict[int, Floats] = {}
        self.sizes = np.nansum([run.size[0] for run in self._runs], axis=0)

    @cached_property
    def tokens(self) -> Floats:
        """What a sample of each problem costs."""
        costs = []
        for run in self._runs:
            found, own = queries.sample_tokens(run.reader, run.run.run), np.full(self._count, np.nan)
            own[run.places[np.array(found["problem"], dtype=int)]] = np.array(found["tokens"], dtype=float)
            costs.append(own)
        return averaged(costs)

    @cached_property
    def _samples(self) -> list[list[int]]:
        """Groups are numbered within a run, so those of different repeats are joined by their texts."""
        samples: list[list[int]] = [[] for _ in range(self._count)]
        numbers: list[dict[str, int]] = [{} for _ in samples]
        for run in self._runs:
            found = queries.initial_answers(run.reader, run.run.run)
            places, counted = run.places.tolist(), (run.size[0] > 0).tolist()
            for problem, members in groupby(zip(*found.values(), strict=True), key=itemgetter(0)):
                if counted[place := places[problem]]:
                    samples[place] += _numbered(list(members), numbers[place])
        return samples

    def vote(self, k: int) -> Floats:
        if k not in self._votes:
            self._votes[k] = vote_accuracy(self._samples, k)
        return self._votes[k]


def _numbered(members: Sequence[tuple[int, int, str | None, bool]], known: dict[str, int]) -> list[int]:
    """One population's answers as BLANK, RIGHT or a number. New wrong answers are added to `known`."""
    joined = {group: known[answer] for _, group, answer, _ in members if answer in known}
    numbers = []
    for _, group, answer, right in members:
        if right or answer is None:
            numbers.append(RIGHT if right else BLANK)
        else:
            numbers.append(known.setdefault(answer, joined.setdefault(group, len(known) + 2)))
    return numbers


def vote_accuracy(samples: Sequence[Sequence[int]], k: int) -> Floats:
    """Each problem's chance that k of its samples vote right, a tie being a fair draw. It is simulated."""
    generator, chances = np.random.default_rng(0), np.full(len(samples), np.nan)
    sizes = np.array([len(each) for each in samples])
    rounds = -(-DRAWS // max(1, int((sizes >= k).sum())))
    for size in np.unique(sizes[sizes >= k]):
        problems = np.flatnonzero(sizes == size)
        pools = np.array([samples[problem] for problem in problems.tolist()], dtype=np.int32)
        rows = np.arange(len(pools)).repeat(1 if size == k else rounds)
        parts = np.array_split(rows, 1 + len(rows) * size // _CELLS)
        wins = [_wins(generator.permuted(pools[part], axis=1)[:, :k]) for part in parts if len(part)]
        chances[problems] = np.concatenate(wins).reshape(len(pools), -1).mean(axis=1)
    return chances


def _wins(ballots: NDArray[np.int32]) -> Floats:
    kinds = max(RIGHT, int(ballots.max())) + 1
    cells = ballots + kinds * np.arange(len(ballots))[:, None]
    votes = np.bincount(cells.ravel(), minlength=kinds * len(ballots)).reshape(-1, kinds)[:, RIGHT:]
    leading = votes == votes.max(axis=1, keepdims=True)
    return np.asarray(leading[:, 0] * (votes[:, 0] > 0) / leading.sum(axis=1))


def _sampler(run: Outcomes) -> str | None:
    """What its initial samples were drawn from, if they were drawn one by one."""
    config = run.run.config
    if config.get("creation") != "sample" or np.isnan(run.size[0]).all() or not config.get("temperature"):
        return None
    model = config.get("generator_model") or config.get("model")
    prompt = run.reader.experiment.templates.get("solve")
    return repr((model, prompt, [config.get(name) for name in _SAMPLING], config.get("thinking") or None))


def matched_votes(problems: ProblemSet, step: Step = lambda: None) -> list[Matched]:
    """For each method and aggregator that is not itself such a vote."""
    runs = [run for repeats in problems.methods.values() for run in repeats]
    samplers = [_sampler(run) for run in runs]
    pools: dict[tuple[int, ...], SamplePool] = {}
    matches = []
    for name, repeats in problems.methods.items():
        if (sampler := _sampler(repeats[0])) is None:
            continue
        alike = tuple(
            k
            for k, run in enumerate(runs)
            if samplers[k] == sampler and run.same_model(repeats[0], "generator")
        )
        if alike not in pools:
            pools[alike] = SamplePool((runs[k] for k in alike), problems.count)
        pool = pools[alike]
        for aggregator in repeats[0].picks:
            if aggregator == "majority" and len(repeats[0].right) == 1:
                continue
            if any(np.isnan(run.picks[aggregator].tokens[run.finished]).any() for run in repeats):
                continue
            spent = averaged(run.picks[aggregator].tokens for run in repeats)
            if match := _matched(name, aggregator, correct(repeats, aggregator), spent, pool):
                matches.append(match)
            step()
    return matches


def _matched(name: str, aggregator: str, own: Floats, spent: Floats, pool: SamplePool) -> Matched | None:
    """Every problem must have enough samples, since those that finish first are the easy ones."""
    if np.isnan(own + spent).all() or not (usable := ~np.isnan(own + spent) & (pool.tokens > 0)).any():
        return None
    k = max(1, int(round(spent[usable].sum() / pool.tokens[usable].sum(), 9)))
    if k > (available := int(pool.sizes[usable].min())):
        return Matched(name, aggregator, k, available, None, None)
    vote = np.where(usable, pool.vote(k), np.nan)
    return Matched(
        name, aggregator, k, available, intervals.proportion(vote, available / k), intervals.paired(own, vote)
    )
