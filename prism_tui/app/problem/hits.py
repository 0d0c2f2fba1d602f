"""From a search hit to the screens that show it."""

from collections.abc import Iterator

from textual.screen import Screen

from prism_tui.analysis.population.fates import GridPosition
from prism_tui.analysis.why.case import ProblemView
from prism_tui.app.problem.call import CallScreen
from prism_tui.app.problem.loading import load_case
from prism_tui.app.problem.screen import ProblemScreen
from prism_tui.app.problem.shown import Shown, proposal_at, shown_at
from prism_tui.app.problem.trace import TraceScreen
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import CallRow, ProblemRow, TraceRow, UseRow, VerificationRow


def screens_at(
    reader: Reader, problem: int, text: int, find: str = "", run: int | None = None
) -> list[Screen[None]]:
    """To be pushed in order. `run` is tried first, since runs share traces."""
    runs = sorted((each.run for each in reader.runs), key=lambda number: number != run)
    calls = reader.rows(CallRow, problem=problem, reasoning=text)
    thought = {call.id for call in calls}
    traces = {t.trace for t in reader.rows(TraceRow, problem=problem) if t.text == text or t.call in thought}
    checks = {check.verification for check in reader.rows(VerificationRow, problem=problem, notes_text=text)}
    for number in runs if traces or checks else ():
        if shown := next(_holding(load_case(reader, number, problem), traces, checks), None):
            passages = (shown.text, *shown.notes) if not thought else (reader.text(text),)
            if any(find.lower() in passage.lower() for passage in passages):
                trace = TraceScreen(reader, shown, find, unfolded=bool(thought))
                return [ProblemScreen(reader, number, problem, *shown.spot), trace]
    calls = calls or reader.rows(CallRow, problem=problem, reply=text) or _quoting(reader, problem, text)
    if not calls:
        return [ProblemScreen(reader, runs[0], problem)]
    uses = sorted(reader.rows(UseRow, problem=problem, call=calls[0].id), key=lambda use: use.run != run)
    place = (
        (uses[0].run, problem, uses[0].iteration, uses[0].slot) if uses else (runs[0], problem, None, None)
    )
    return [ProblemScreen(reader, *place), CallScreen(reader, calls[0].id, find)]


def _holding(case: ProblemView, traces: set[int], checks: set[int]) -> Iterator[Shown | None]:
    for t in range(case.lineage.last + 1):
        for slot, move in sorted(case.history.moves.get(t, {}).items()):
            if move.proposal in traces or move.proposal_verification in checks:
                yield proposal_at(case, GridPosition(t, slot))
        for member in case.history.population(t):
            if member.trace in traces or member.verification in checks:
                yield shown_at(case, GridPosition(t, member.slot))


def _quoting(reader: Reader, problem: int, text: int) -> list[CallRow]:
    """Every prompt quotes the problem, whose own screen is the place for a hit in it."""
    if reader.rows(ProblemRow, problem=problem, text=text):
        return []
    return [call for call in reader.rows(CallRow, problem=problem) if any(text in p for _, p in call.prompt)]
