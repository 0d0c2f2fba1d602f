"""What a PRISM run would have cost and scored had it stopped sooner.

Draws are keyed, so a problem that stops after iteration t has exactly the stored population t.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct

from prism_tui.analysis import intervals
from prism_tui.analysis.intervals import Difference, Estimate, Floats
from prism_tui.analysis.outcomes import Outcomes, Repeats, Step, fitting
from prism_tui.analysis.report.grouping import ProblemSet
from prism_tui_engine.core import votes
from prism_tui_engine.core.settling import Poll, may_stop, poll
from prism_tui_engine.settings.parse import BUILT_IN
from prism_tui_storage.queries import outcomes as queries
from prism_tui_storage.records import MoveRow

MOST_PROBLEMS = 2_000  # of a larger file, evenly spaced ones are replayed
TOLERANCE = 0.02  # a rule holds if its interval rules out a larger loss of accuracy
_SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)

Rule = tuple[str, Any]  # a setting and its value
Verdict = Literal["holds", "loses", "too few problems to tell"]


class Saving(Struct, frozen=True):
    """One rule's results."""

    setting: str
    value: float
    flags: str
    accuracy: Estimate | None
    difference: Difference | None  # the rule, less the run as it was
    tokens: float  # mean per problem
    share: float  # of the run's tokens


class Choice(Struct, frozen=True):
    """The cheapest rule that lost nothing on half of the problems, and how it did on the others."""

    chosen_on: int
    tested: Saving
    verdict: Verdict


class Savings(Struct, frozen=True):
    """Tokens are charged ones, as means per problem."""

    name: str
    aggregator: str
    problems: int  # that were replayed
    finished: int
    accuracy: Estimate | None
    tokens: float
    by_role: dict[str, float]
    by_iteration: list[float]
    by_problem: dict[str, float]
    after_last_change: float  # spent on iterations that left the answer as it ended
    rules: list[Saving]
    choice: Choice | None


class _Course(NamedTuple):
    """One repeat of one problem. The lists are by iteration."""

    name: str
    polls: list[Poll]
    stopped: list[tuple[int | None, float]]  # the picked group and whether it is right, after an early stop
    ended: list[tuple[int | None, float]]  # and as the last iteration, whose clamps a setting may carry
    tokens: list[float]
    by_role: Counter[str]

    def under(self, setting: str, value: Any) -> tuple[float, float]:
        """Whether it is right, and its tokens."""
        last = value if setting == "depth" else len(self.polls) - 1
        for t in range(0 if setting == "depth" else last):
            if may_stop(self.polls[: t + 1], **{setting: value}):
                return self.stopped[t][1], sum(self.tokens[: t + 1])
        return self.ended[last][1], sum(self.tokens[: last + 1])

    @property
    def after_last_change(self) -> float:
        changed = [t + 1 for t, pick in enumerate(self.ended) if pick[0] != self.ended[-1][0]]
        return sum(self.tokens[max(changed, default=0) + 1 :])


def savings(problems: ProblemSet, step: Step = lambda: None) -> list[Savings]:
    """Of each PRISM that iterated, ended in a vote, and whose token counts are all known."""
    found = []
    for name, repeats in problems.methods.items():
        run = repeats[0].run
        aggregator = next((each for each in run.aggregators if each in votes.RULES), None)
        if run.method == "prism" and not run.source and run.config["depth"] and aggregator:
            with fitting(repeats[0].reader):
                found.append(_savings(name, repeats, aggregator))
            step()
    return [each for each in found if each]


def _savings(name: str, repeats: Repeats, aggregator: str) -> Savings | None:
    courses = [dict(_courses(run, aggregator)) for run in repeats]
    by_place: dict[int, list[_Course]] = defaultdict(list)
    for own in courses:
        for place, course in own.items():
            by_place[place].append(course)
    problems = [by_place[place] for place in sorted(by_place)]
    if not problems or any(math.isnan(sum(course.tokens)) for own in problems for course in own):
        return None

    def means(value: Any) -> Floats:
        """By problem, over its repeats."""
        values = np.array([value(course) for own in problems for course in own], dtype=float)
        sizes = np.array([len(own) for own in problems])
        return np.asarray((np.add.reduceat(values, sizes.cumsum() - sizes).T / sizes).T)

    config = repeats[0].run.config
    right, tokens = means(lambda course: course.under("depth", config["depth"])).T
    results = {rule: means(lambda course, rule=rule: course.under(*rule)).T for rule in _rules(config)}

    def saving(rule: Rule, among: Any = slice(None)) -> Saving:
        own_right, own_tokens = results[rule][:, among]
        return Saving(
            *rule,
            flags=f"{BUILT_IN[rule[0]].flag} {rule[1]:g}",
            accuracy=intervals.proportion(own_right, len(repeats)),
            difference=intervals.paired(own_right, right[among], len(repeats)),
            tokens=float(own_tokens.mean()),
            share=float(own_tokens.sum() / tokens[among].sum()) if tokens[among].any() else 1.0,
        )

    graded = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(right)))
    choosing, testing = graded[::2], graded[1::2]
    tried = [saving(rule, choosing) for rule in results] if len(testing) else []
    lossless = (each for each in tried if each.share < 1 and each.difference and each.difference.mean >= 0)
    best = min(lossless, key=lambda each: each.tokens, default=None)
    roles = sorted({role for own in problems for course in own for role in course.by_role})
    by_role = means(lambda course: [course.by_role[role] for role in roles]).mean(axis=0)
    return Savings(
        name=name,
        aggregator=aggregator,
        problems=len(problems),
        finished=int(np.any([run.finished for run in repeats], axis=0).sum()),
        accuracy=intervals.proportion(right, len(repeats)),
        tokens=float(tokens.mean()),
        by_role=dict(zip(roles, by_role.tolist(), strict=True)),
        by_iteration=means(lambda course: course.tokens).mean(axis=0).tolist(),
        by_problem=dict(zip((own[0].name for own in problems), tokens.tolist(), strict=True)),
        after_last_change=float(means(lambda course: course.after_last_change).mean()),
        rules=[saving(rule) for rule in results],
        choice=_choice(len(choosing), saving((best.setting, best.value), testing)) if best else None,
    )


def _choice(chosen_on: int, tested: Saving) -> Choice:
    if (gap := tested.difference) and gap.clear and gap.mean < 0:
        return Choice(chosen_on, tested, "loses")
    holds = gap and gap.low is not None and gap.low >= -TOLERANCE
    return Choice(chosen_on, tested, "holds" if holds else "too few problems to tell")


def _rules(config: dict[str, Any]) -> list[Rule]:
    """A rule that the run itself had can only be tightened, since what it skipped is not stored."""
    depth = config["depth"]
    values = {"depth": range(depth), "stop_settled": _SHARES, "stop_held": range(1, min(depth, 5))}
    values["stop_agreed"] = _SHARES
    return [(name, v) for name, own in values.items() for v in own if v < (config.get(name) or math.inf)]


def _courses(run: Outcomes, aggregator: str) -> Iterator[tuple[int, _Course]]:
    """Of its finished problems, with their places."""
    reader, number, by = run.reader, run.run.run, votes.RULES[aggregator]
    every = math.ceil(reader.problem_count / MOST_PROBLEMS)
    carried = run.run.config.get("vote_clamped") and aggregator == "prm-vote"
    with reader.snapshot():
        members, charges = queries.members(reader, number, every), queries.charges(reader, number, every)
        moves, names = reader.rows(MoveRow, run=number) if carried else [], queries.problem_names(reader)
    clamps = {
        (m.problem, m.iteration, m.slot): m.score for m in moves if m.score is not None and not m.accepted
    }
    costs = {key: list(rows) for key, rows in groupby(zip(*charges.values(), strict=True), itemgetter(0))}
    for problem, rows in groupby(members, itemgetter(0)):
        if not run.finished[place := int(run.places[problem])]:
            continue
        course = _Course(names[problem], [], [], [], [], Counter())
        for t, population in groupby(rows, itemgetter(1)):
            _, _, groups, scores, texts, correct = zip(*population, strict=True)
            course.polls.append(poll(groups, scores, texts))
            course.stopped.append(pick := _pick(votes.ranking(groups, scores, by), correct))
            if clamps:
                clamped = [clamps.get((problem, t, slot), score) for slot, score in enumerate(scores)]
                pick = _pick(votes.ranking(groups, clamped, by), correct)
            course.ended.append(pick)
            course.tokens.append(0.0)
        for _, t, role, tokens in costs.get(problem, ()):
            course.tokens[t] += math.nan if tokens is None else tokens
            course.by_role[role] += tokens or 0
        yield place, course


def _pick(ranked: list[votes.Standing], correct: tuple[bool | None, ...]) -> tuple[int | None, float]:
    if correct[0] is None:
        return (ranked[0].group if ranked else None), math.nan
    return (ranked[0].group, float(bool(correct[ranked[0].best_slot]))) if ranked else (None, 0.0)
