"""The phases of a run, and its history cut off after any one of them, for replaying it."""

from collections import defaultdict
from dataclasses import replace as replace_fields
from typing import Literal, NamedTuple

from msgspec.structs import replace

from prism_tui_storage.history import History
from prism_tui_storage.records import MoveRow

Phase = Literal["sample", "arbitrate", "resample", "propose", "score", "accept", "vote"]


class Moment(NamedTuple):
    """Just after this phase of this iteration."""

    iteration: int
    phase: Phase


def last_iteration(history: History) -> int:
    """The last iteration that has begun."""
    begun = [t for rows in (history.particles, history.moves) for t, slots in rows.items() if slots]
    return max([history.begun, *begun, *history.resamples, *history.arbitrations])


def _phases(history: History, t: int) -> list[Phase]:
    members = history.particles.get(t, {}).values()
    if t == 0:
        return ["sample", "score"] if any(p.verification is not None for p in members) else ["sample"]
    tested = any(move.probability is not None for move in history.moves.get(t, {}).values())
    happened: dict[Phase, bool] = {
        "arbitrate": t in history.arbitrations,
        "resample": t in history.resamples,
        "propose": bool(members),
        "score": tested,
        "accept": tested,
    }
    return [phase for phase, did in happened.items() if did]


def timeline(history: History) -> list[Moment]:
    last = last_iteration(history)
    moments = [Moment(t, phase) for t in range(last + 1) for phase in _phases(history, t)]
    return [*moments, Moment(last, "vote")] if history.answers else moments


def as_of(history: History, moment: Moment) -> History:
    t, phase = moment
    if phase == "vote":
        return history
    phases = _phases(history, t)
    whole = t + (phase == phases[-1])  # iterations before this one are shown as stored
    past = replace_fields(
        history,
        particles=defaultdict(dict, {k: v for k, v in history.particles.items() if k < whole}),
        moves=defaultdict(dict, {k: v for k, v in history.moves.items() if k < whole}),
        tallies={k: v for k, v in history.tallies.items() if k < whole},
        arbitrations={k: v for k, v in history.arbitrations.items() if k <= t},
        resamples={k: v for k, v in history.resamples.items() if k < t + (phase != "arbitrate")},
        answers={},
        begun=0,
    )
    if t == 0 or whole > t:
        unknown = {"clamped_score": None, "weight": None} | ({"verification": None} if whole == 0 else {})
        past.particles[t] = {p.slot: replace(p, **unknown) for p in history.population(t)}
    elif phase in ("propose", "score"):
        past.moves[t] = {slot: _undecided(move, phase) for slot, move in history.moves[t].items()}
    return past


def _undecided(move: MoveRow, phase: Phase) -> MoveRow:
    move = replace(move, u=None, accepted=False)
    if phase == "score":
        return move
    return replace(move, proposal_verification=None, proposal_score=None, probability=None)
