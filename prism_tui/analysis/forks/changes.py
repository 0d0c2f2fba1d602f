"""How a fork's decision differs from its parent's, in plain words."""

from typing import Any

from prism_tui.analysis.forks.decisions import Fields, Mismatch
from prism_tui.text import words
from prism_tui_engine.core import scoring

_YES_OR_NO = {
    "accepted": ("the proposal is now accepted", "the proposal is now rejected"),
    "resampled": ("the population is now resampled", "the population is no longer resampled"),
    "flat": ("every score is now 0", "the scores are no longer all 0"),
    "correct": ("{whose} answer is now right", "{whose} answer is no longer right"),
    "suspect": ("{whose} text now holds the gold answer", "{whose} text no longer holds the gold answer"),
    "partial": ("{whose} text is now unfinished", "{whose} text is now finished"),
}
_VALUES = {
    "answer": "{whose} answer",
    "score": "{whose} score",
    "proposal_score": "the proposal's score",
    "clamped_score": "its score after any clamp",
    "weight": "it",
    "ess": "ESS",
    "probability": "the chance of acceptance",
    "u": "the draw u",
    "explore_u": "the draw for a fresh attempt",
    "parent_slot": "its parent's slot",
    "slot": "the winning slot",
    "calls": "its cost in calls",
    "prompt_tokens": "its cost in prompt tokens",
    "completion_tokens": "its cost in completion tokens",
    "passes": "its cost in forward passes",
    "estimated": "its count of calls with estimated tokens",
}
_OTHERS = {
    "steps": "{whose} text is split into other steps",
    "labels": "{whose} steps have other labels",
    "step_scores": "{whose} steps have other scores",
    "notes": "{whose} steps have other notes",
    "kind": "{whose} verification failed in another way",
    "group": "its answer is grouped with other ones",
    "sources": "the proposal saw other slots",
    "call": "it comes from another call",
    **dict.fromkeys(("slot_a", "slot_b"), "it is between other slots"),
    **dict.fromkeys(("drawn", "ancestors"), "other slots are copied"),
    "refills": "the clone cap draws again in another way",
}
_VERDICTS = {name: words.LABELS[label] for label, name in scoring.FINAL.items()}
_VERDICTS |= {"missing": "absent", "failed": "unreadable"}
_MOVES = {
    "skipped": "left alone",
    "refine": "a refinement",
    "explore": "a fresh attempt",
    "no-op": "a proposal with no answer",
}


def change(found: Mismatch, ours: Fields, theirs: Fields) -> str:
    """A clause to follow the place's name. `ours` and `theirs` are all the fields there."""
    if not found.field:
        return "the parent has none" if found.ours else "only the parent has one"
    kind, field = found.place.kind, found.field.removeprefix("proposal ")
    proposed = field != found.field
    owners = {"move": "the parent particle's", "answer": "the"}
    whose = "the proposal's" if proposed else owners.get(kind, "its")
    if ours.get(text := "proposal text" if proposed else "text") != theirs.get(text):
        return f"the {'proposal' if proposed else 'trace'} is another"
    now, was = found.ours, found.theirs
    if (kind, found.field) == ("move", "kind"):
        return _now("it", *(_MOVES.get(each, f"of the kind {each}") for each in (now, was)))
    if (kind, field) == ("arbitration", "verdict"):
        sides = {"A": f"slot {ours['slot_a']}", "B": f"slot {ours['slot_b']}"}
        return f"it now goes to {sides.get(now, 'neither')}, and went to {sides.get(was, 'neither')}"
    if field == "verdict":
        return _now(f"{whose} final check", *(_VERDICTS.get(each, "not made") for each in (now, was)))
    if field in _YES_OR_NO:
        return _YES_OR_NO[field][not now].format(whose=whose)
    if field in _VALUES:
        return _now(_VALUES[field].format(whose=whose), _value(now, was), _value(was, now))
    return _OTHERS.get(field, "it differs").format(whose=whose)


def _now(subject: str, now: str, was: str) -> str:
    return f"{subject} is now {now}, and was {was}"


def _value(value: Any, other: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, float):
        return words.number(value, other if isinstance(other, float) else 1.0)
    return f"{value:,}" if isinstance(value, int) else words.shortened(value, 40)
