"""Updating a live history by reading only its newest rows."""

from collections import defaultdict
from dataclasses import replace

from prism_tui_storage import records as r
from prism_tui_storage import schema
from prism_tui_storage.history import History
from prism_tui_storage.reader import Reader


def caught_up(reader: Reader, old: History) -> History:
    """A new history, equal to `reader.history` but for the traces of the problem's other runs."""
    place = {"problem": old.problem, "run": old.run}
    with reader.snapshot():
        # After the answers, older populations may still be given scores for display.
        if not old.tallies or reader.rows(r.AnswerRow, **place):
            return reader.history(old.run, old.problem)
        since = max(old.tallies)  # this population gets its weights from the next iteration
        rows: list[r.Row] = []
        for record in (r.ParticleRow, r.MoveRow, r.ArbitrationRow, r.ResampleRow, r.TallyRow):
            rows += reader.rows(record, schema.TABLES[record].c.iteration >= since, **place)
        held = [(row.trace, row.verification) for row in rows if isinstance(row, r.ParticleRow)]
        made = [(row.proposal, row.proposal_verification) for row in rows if isinstance(row, r.MoveRow)]
        traces = {id for id, _ in (*held, *made) if id is not None} - old.traces.keys()
        checks = {id for _, id in (*held, *made) if id is not None} - old.verifications.keys()
        rows[:0] = [
            *reader.rows(r.TraceRow, schema.traces.c.trace.in_(traces), problem=old.problem),
            *reader.rows(
                r.VerificationRow, schema.verifications.c.verification.in_(checks), problem=old.problem
            ),
        ]
    new = replace(
        old,
        traces=dict(old.traces),
        verifications=dict(old.verifications),
        particles=defaultdict(dict, {t: slots for t, slots in old.particles.items() if t < since}),
        moves=defaultdict(dict, {t: slots for t, slots in old.moves.items() if t < since}),
        arbitrations=dict(old.arbitrations),
        resamples=dict(old.resamples),
        tallies=dict(old.tallies),
        failures=set(old.failures),
    )
    for row in rows:
        if new.lacks(row):  # a full reading names the damage
            return reader.history(old.run, old.problem)
        new.add(row)
    return new
