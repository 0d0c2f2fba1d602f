"""Reading one run's work on one problem, and keeping it fresh."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from prism_tui.analysis.population.fates import flaws
from prism_tui.analysis.population.moments import Moment, as_of, timeline
from prism_tui.analysis.population.shares import Answer, distinct_answers, holders
from prism_tui.analysis.why.case import ProblemView
from prism_tui_storage.errors import BadInput
from prism_tui_storage.queries.growth import caught_up
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import ProblemRow, ProgressRow, ReadingRow

_AT_ONCE = 700  # particles


@dataclass(frozen=True)
class Loaded:
    """The present, and what stays the same wherever the replay cursor is."""

    case: ProblemView
    progress: ProgressRow | None  # None until the run has begun on this problem
    answers: dict[str, Answer]
    moments: list[Moment]
    held: list[Counter[Answer]]  # by each population

    def at(self, moment: Moment | None) -> ProblemView:
        return self.case if moment is None else replace(self.case, history=as_of(self.case.history, moment))


def is_small(reader: Reader, run: int) -> bool:
    """Whether one of its problems can be read between two paints."""
    config = reader.runs[run - 1].config
    size, depth = config.get("particles"), config.get("depth")
    return isinstance(size, int) and isinstance(depth, int) and size * (depth + 1) <= _AT_ONCE


def load_case(reader: Reader, run: int, problem: int) -> ProblemView:
    if not 1 <= run <= len(reader.runs) or not (found := reader.rows(ProblemRow, problem=problem)):
        raise BadInput(f"{reader.path} has no run {run} on a problem at position {problem}")

    @cache
    def fault(call: int) -> str:
        return "".join(row.kind for row in reader.rows(ReadingRow, problem=problem, call=call))

    return ProblemView(
        reader.runs[run - 1], found[0], reader.history(run, problem), lru_cache(32)(reader.text), fault
    )


def load(reader: Reader, run: int, problem: int, old: Loaded | None = None) -> Loaded:
    """`old` is returned as it is if nothing has changed."""
    with reader.snapshot():
        progress = next(iter(reader.rows(ProgressRow, run=run, problem=problem)), None)
        if old is None:
            case = load_case(reader, run, problem)
        elif progress == old.progress and (progress is None or progress.phase == "finished"):
            return old
        else:
            case = replace(old.case, history=caught_up(reader, old.case.history))
    if old and (progress, case.history) == (old.progress, old.case.history):
        return old
    if flaw := next(flaws(case.history), None):
        raise BadInput(f"{reader.path} is damaged: in problem {case.problem.name}, {flaw}")
    answers = distinct_answers(case.history)
    held = [holders(case.history, answers, t) for t in range(case.lineage.last + 1)]
    return Loaded(case, progress, answers, timeline(case.history), held)
