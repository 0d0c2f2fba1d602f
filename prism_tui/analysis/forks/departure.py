"""Where a fork first departs from its parent."""

from collections.abc import Iterator
from typing import NamedTuple

from prism_tui.analysis.forks.changes import change
from prism_tui.analysis.forks.decisions import DecisionKey, Fields, facts, first_difference
from prism_tui_storage.errors import BadInput
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import ProblemRow, ProgressRow


class Departure(NamedTuple):
    run: int
    problem: int
    name: str  # the problem's
    place: DecisionKey
    sentence: str


def parent_of(reader: Reader) -> Reader | None:
    """None if this is no fork, or the parent is no longer where it was."""
    if reader.experiment.parent is None:
        return None
    try:
        parent = Reader(reader.path.parent / reader.experiment.parent)
    except BadInput:
        return None
    return parent if parent.experiment.created == reader.experiment.parent_created else None


def _facts(reader: Reader, run: int, problem: int) -> dict[DecisionKey, Fields]:
    history = reader.history(run, problem)
    texts = reader.texts(trace.text for trace in history.traces.values())
    return {place: row for place, row in facts(history, texts.__getitem__).items() if place.kind != "tally"}


def departure(reader: Reader, parent: Reader, run: int, problem: int) -> Departure | None:
    """None if all is the same so far, or if the parent has no such run or problem."""
    mine, name = reader.runs[run - 1], reader.rows(ProblemRow, problem=problem)[0].name
    twins = [each for each in parent.runs if (each.name, each.repeat) == (mine.name, mine.repeat)]
    if not twins or not (same := parent.rows(ProblemRow, name=name)):
        return None
    finished = reader.rows(ProgressRow, run=run, problem=problem, phase="finished")
    ours, theirs = _facts(reader, run, problem), _facts(parent, twins[0].run, same[0].problem)
    if not finished:
        theirs = {place: row for place, row in theirs.items() if place in ours}
        for place in (place for place in theirs if place.kind == "particle"):  # still being filled in
            theirs[place] = {field: theirs[place].get(field) for field in ours[place]} | {"group": None}
            ours[place] |= {"group": None}
    if (found := first_difference(ours, theirs)) is None:
        return None
    what = change(found, ours.get(found.place, {}), theirs.get(found.place, {}))
    return Departure(run, problem, name, found.place, f"{found.place}: {what}")


def departures(reader: Reader, parent: Reader) -> Iterator[Departure]:
    """Lazily, by problem and then by run."""
    for problem in range(reader.problem_count):
        for run in reader.runs:
            if found := departure(reader, parent, run.run, problem):
                yield found
