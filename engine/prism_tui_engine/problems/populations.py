"""Populations that were sampled elsewhere: one row for each problem, with a list of solutions."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from prism_tui_engine.problems.columns import Columns, completed
from prism_tui_engine.problems.files import read_rows
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.problems.rows import InputRow
from prism_tui_storage.errors import BadInput

MAX_SOLUTIONS = 4096
UNKNOWN_QUESTION = "(The source does not give this problem's text.)"

_TEXTS = ("completions", "responses", "solutions", "samples", "generations", "outputs", "response")
_ANSWERS = ("final_answers", "final_answers_trace", "all_answers")  # from sources that keep no text
_SCORES = ("scores", "rewards", "pred_score")
_ITEM_TEXT = ("text", "completion", "solution", "response", "generations", "content")


class Solution(Struct, frozen=True):
    text: str
    answer: str | None = None  # where the source gives it apart from the text; blank for none
    score: float | None = None  # on the source's own scale
    step_scores: tuple[float, ...] = ()


class SourcePopulation(Struct, frozen=True):
    problem: Problem
    solutions: tuple[Solution, ...]


def read_populations(path: Path, columns: Columns | None = None) -> list[SourcePopulation]:
    columns = columns or Columns()
    if not (populations := populations_in(read_rows(path, columns.known), columns)):
        raise BadInput(f"{path} holds no rows")
    return populations


def populations_in(rows: Iterable[InputRow], columns: Columns) -> list[SourcePopulation]:
    ids, problems, found = [], [], []
    for row in columns.checked(rows):
        solutions = _solutions(row)
        textless = row.column(_ANSWERS) and not row.column(columns.question)
        ids.append(columns.id_of(row))
        question = UNKNOWN_QUESTION if textless else columns.question_of(row)
        problems.append(
            Problem(
                "", question, columns.gold_of(row), columns=columns.others(row, *_TEXTS, *_ANSWERS, *_SCORES)
            )
        )
        found.append(solutions)
    return list(map(SourcePopulation, completed(problems, ids), found))


def _solutions(row: InputRow) -> tuple[Solution, ...]:
    column = row.column(_TEXTS + _ANSWERS)
    by_system = [v for v in row.fields.values() if isinstance(v, dict) and "solution" in v]  # as GSM8K's are
    if column is None and not by_system:
        raise row.fault(f"there is no 'completions' column; the columns are {row.columns()}")
    items = row.value(column) if column else by_system
    if not isinstance(items, list) or not items:
        raise row.fault(f"{column!r} must be a list of one or more solutions")
    if len(items) > MAX_SOLUTIONS:
        raise row.fault(f"it has {len(items):,} solutions, and the limit is {MAX_SOLUTIONS:,}")
    if column in _ANSWERS:
        answers = (row.as_text(a[0] if isinstance(a, list) and a else a, column).strip() for a in items)
        solutions = [Solution(answer, answer) for answer in answers]
    else:
        solutions = [Solution(_text(row, item, column)) for item in items]
    return tuple(_scored(row, solutions))


def _text(row: InputRow, item: Any, column: str | None) -> str:
    if isinstance(item, dict):
        if (key := next((key for key in _ITEM_TEXT if key in item), None)) is None:
            raise row.fault(f"a solution in {column!r} is an object with no 'text'")
        item = item[key]
    return row.as_text(item, column)


def _scored(row: InputRow, solutions: list[Solution]) -> Iterable[Solution]:
    """A list scores the steps; then the solution's score is search-and-learn's `agg_scores`, or the last."""
    scores = _one_each(row, row.column(_SCORES), len(solutions))
    totals = _one_each(row, "agg_scores", len(solutions))
    for solution, given, total in zip(solutions, scores, totals, strict=True):
        steps = tuple(_number(row, step) for step in given) if isinstance(given, list) else ()
        score = total if total is not None else (steps[-1] if steps else given)
        yield (
            solution
            if score in (None, [])
            else replace(solution, score=_number(row, score), step_scores=steps)
        )


def _one_each(row: InputRow, column: str | None, count: int) -> list[Any]:
    values = row.value(column)
    if values is None or values == []:
        return [None] * count
    if not isinstance(values, list) or len(values) != count:
        raise row.fault(f"{column!r} must be a list with one entry for each of the {count} solutions")
    return values


def _number(row: InputRow, value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise row.fault(f"the score {str(value)[:40]!r} is not a finite number; write null for an unknown one")
