"""Populations that were sampled elsewhere: rows that hold a problem, and one solution or a list of them."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from prism_tui_engine.core.endings import early_end
from prism_tui_engine.core.thinking import is_thought
from prism_tui_engine.problems.choices import Entry
from prism_tui_engine.problems.columns import Columns, names_for
from prism_tui_engine.problems.files import read_rows
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.problems.repeats import Identity, distinct_problems, read_until
from prism_tui_engine.problems.responses import read_response
from prism_tui_engine.problems.rows import InputRow
from prism_tui_storage.errors import BadInput

MAX_SOLUTIONS = 4096
UNKNOWN_QUESTION = "(The source does not give this problem's text.)"

_TEXTS = ("completions", "responses", "solutions", "samples", "generations", "outputs")
_ONE_TEXT = ("response", "completion", "generation", "output")  # one solution, or a list of them
_ANSWERS = ("final_answers", "final_answers_trace", "all_answers")  # from sources that keep no text
_SCORES = ("scores", "rewards", "pred_score")
_LENGTHS = ("completion_tokens",)
_ENDINGS = ("finish_reasons", "finish_reason")


class Solution(Struct, frozen=True):
    text: str
    answer: str | None = None  # where the source gives it apart from the text; blank for none
    score: float | None = None  # on the source's own scale
    step_scores: tuple[float, ...] = ()
    whole: bool = True  # unless its finish reason says otherwise, and then it has no answer
    tokens: int | None = None  # that the model wrote for it
    finish_reason: str | None = None


class SourcePopulation(Struct, frozen=True):
    problem: Problem
    solutions: tuple[Solution, ...]


def read_populations(
    path: Path, columns: Columns | None = None, limit: int | None = None
) -> list[SourcePopulation]:
    columns = columns or Columns()
    if not (populations := populations_in(read_rows(path, columns.known), columns, limit)):
        raise BadInput(f"{path} holds no rows")
    return populations


def populations_in(
    rows: Iterable[InputRow], columns: Columns, limit: int | None = None
) -> list[SourcePopulation]:
    """The rows of one problem pool their solutions."""
    solutions: list[tuple[Solution, ...]] = []

    def read(row: InputRow) -> tuple[Identity, Entry]:
        solutions.append(_solutions(row))
        id, textless = columns.id_of(row), row.column(_ANSWERS) and not row.column(columns.question)
        question = UNKNOWN_QUESTION if textless else columns.question_of(row)
        others = columns.others(row, *_TEXTS, *_ONE_TEXT, *_ANSWERS, *_SCORES, *_ENDINGS, *_LENGTHS)
        entry = Entry.of(Problem("", question, columns.gold_of(row), columns=others), row, columns)
        return Identity(id, (id or row.where, entry.content) if textless else entry.content), entry

    found = read_until(columns.checked(rows), read, limit)
    populations = []
    for problem, places in distinct_problems(found, limit):
        pooled = tuple(solution for place in places for solution in solutions[place])
        if len(pooled) > MAX_SOLUTIONS:
            raise found[places[-1]][1].row.fault(
                f"its problem has {len(pooled):,} solutions, and the limit is {MAX_SOLUTIONS:,}"
            )
        populations.append(SourcePopulation(problem, pooled))
    return populations


def rows_apart(path: Path, columns: Columns) -> list[SourcePopulation]:
    """Each row by the text in its question's column alone, which is how format 1 knew a problem."""
    ids, found = [], []
    for row in columns.checked(read_rows(path, columns.known)):
        column = row.column(columns.question)
        question = row.text(column) if isinstance(row.value(column), str) else None
        ids.append(columns.id_of(row))
        found.append((question or UNKNOWN_QUESTION, _solutions(row)))
    named = zip(names_for(ids), found, strict=True)
    return [SourcePopulation(Problem(name, question), own) for name, (question, own) in named]


def _solutions(row: InputRow) -> tuple[Solution, ...]:
    column = row.column((*_TEXTS, "response", *_ANSWERS, *_ONE_TEXT))
    by_system = [v for v in row.fields.values() if isinstance(v, dict) and "solution" in v]  # as GSM8K's are
    if column is None and not by_system:
        raise row.fault(f"there is no 'completions' column; the columns are {row.columns()}")
    items = row.value(column) if column else by_system
    if column in _ONE_TEXT and _is_one_reply(items):
        items = [items]
        if not isinstance(score := row.value(row.column(_SCORES)), list):
            row = replace(row, fields=row.fields | {"scores": [None if score == "" else score]})
    if not isinstance(items, list) or not items:
        raise row.fault(f"{column!r} must be a list of one or more solutions")
    solutions = []
    for item, ending, length in zip(items, _endings(row, len(items)), _lengths(row, len(items)), strict=True):
        if column in _ANSWERS:
            given, *rest = item if isinstance(item, list) and item else [item]
            text = row.as_text(given, column).strip()
            solution, beside = Solution(text, text, whole=not early_end(ending)), next(iter(rest), None)
        else:
            text, reply = read_response(row, column, item, ending)
            solution, beside = Solution(text, whole=not early_end(reply.finish_reason)), None
            if isinstance(item, dict):
                beside, ending = (
                    item.get("completion_tokens"),
                    reply.finish_reason if item.get("finish_reason") else ending,
                )
        solutions.append(replace(solution, tokens=length or _length(beside), finish_reason=ending or None))
    return tuple(_scored(row, solutions))


def _lengths(row: InputRow, count: int) -> list[int | None]:
    """Some programs write a total or a placeholder in this column, and then the lengths are unknown."""
    given = row.value(row.column(_LENGTHS))
    given = given if isinstance(given, list) else [given]
    return list(map(_length, given)) if len(given) == count else [None] * count


def _length(value: Any) -> int | None:
    whole = re.fullmatch(r"([0-9]{1,9})(\.0*)?", str(value).strip())
    return (int(whole[1]) or None) if whole else None


def _is_one_reply(value: Any) -> bool:
    """A table's cell that holds a list, written out as text, is not."""
    if isinstance(value, list):
        return any(map(is_thought, value))
    return not (isinstance(value, str) and re.fullmatch(r"""\[\s*["'].*["']\s*\]""", value.strip(), re.S))


def _endings(row: InputRow, count: int) -> list[str]:
    column = row.column(_ENDINGS)
    given = (
        [row.value(column)] * count if isinstance(row.value(column), str) else _one_each(row, column, count)
    )
    return [row.as_text(ending, column) for ending in given]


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
