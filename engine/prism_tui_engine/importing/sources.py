"""Reading a file of results, of whichever kind it is."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from prism_tui_engine.importing import authors
from prism_tui_engine.importing.results import Attempt, Results, SourceRun
from prism_tui_engine.problems.columns import Columns
from prism_tui_engine.problems.files import read_rows
from prism_tui_engine.problems.populations import Solution, SourcePopulation, populations_in
from prism_tui_engine.problems.rows import InputRow
from prism_tui_storage.errors import BadInput


def read_results(
    path: Path, columns: Columns, count: Callable[[], None], no_answer: Collection[str] = ()
) -> Results:
    """`no_answer` are the source's marks for a solution that gave none."""

    def counted(row: InputRow) -> InputRow:
        count()
        return row

    rows = map(counted, read_rows(path, (*columns.known, *authors.COLUMNS)))
    if (first := next(rows, None)) is None:
        raise BadInput(f"{path} holds no rows")
    if first.column(("chain_id", "raw_answer")):
        results = authors.read(chain([first], rows))
    else:
        results = _plain(populations_in(chain([first], rows), columns))
    return _unmarked(results, {mark.strip() for mark in no_answer}) if no_answer else results


def _unmarked(results: Results, marks: set[str]) -> Results:
    found = Counter[str]()

    def unmarked(solution: Solution) -> Solution:
        if (said := (solution.text if solution.answer is None else solution.answer).strip()) not in marks:
            return solution
        found[said] += 1
        return replace(solution, text="") if solution.answer is None else replace(solution, answer="")

    def attempt(own: Attempt) -> Attempt:
        blank = own.outcome and (own.outcome.answer or "").strip() in marks
        outcome = replace(own.outcome, answer=None) if own.outcome and blank else own.outcome
        return Attempt([tuple(map(unmarked, each)) for each in own.populations], outcome)

    runs = [
        replace(run, attempts={k: attempt(own) for k, own in run.attempts.items()}) for run in results.runs
    ]
    notes = [f"Solutions marked {mark!r}, which have no answer: {found[mark]:,}." for mark in sorted(marks)]
    return Results(results.problems, runs, results.notes + notes)


def _plain(populations: Sequence[SourcePopulation]) -> Results:
    solutions = [solution for population in populations for solution in population.solutions]
    scores = [score for s in solutions if s.score is not None for score in (s.score, *s.step_scores)]
    low, high = min(scores, default=0.0), max(scores, default=0.0)
    scale, how = _scale(low, high)
    notes = [f"Scores run from {low:g} to {high:g}, so they were {how}."] if how else []
    if scores and (unscored := sum(solution.score is None for solution in solutions)):
        notes.append(f"Solutions that have no score, and add nothing to a vote by score: {unscored:,}.")
    if 0 < (uncounted := sum(solution.tokens is None for solution in solutions)) < len(solutions):
        notes.append(f"Solutions that have no usable length in tokens: {uncounted:,}.")

    def scaled(solution: Solution) -> Solution:
        if solution.score is None:
            return solution
        return replace(
            solution, score=scale(solution.score), step_scores=tuple(map(scale, solution.step_scores))
        )

    attempts = {place: Attempt([tuple(map(scaled, p.solutions))]) for place, p in enumerate(populations)}
    config: dict[str, Any] = {
        "particles": max(len(population.solutions) for population in populations),
        "depth": 0,
    }
    if cut_off := sum(not solution.whole for solution in solutions):
        config["cut_off"] = cut_off
        notes.append(f"Solutions that have no answer, since they did not end in a normal stop: {cut_off:,}.")
    run = SourceRun("imported", config | ({"rescaled": how} if how else {}), attempts)
    return Results([population.problem for population in populations], [run], notes)


def _scale(low: float, high: float) -> tuple[Callable[[float], float], str]:
    """Scores must lie between 0 and 1. Both ways of bringing them there keep their order."""
    if low < 0:
        return _logistic, "passed through the logistic function, as logits"
    if high > 1:
        return lambda score: score / high, f"divided by {high:g}"
    return float, ""


def _logistic(logit: float) -> float:
    return math.exp(min(logit, 0)) / (1 + math.exp(-abs(logit)))
