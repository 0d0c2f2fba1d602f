"""Reading the log-probabilities of a completion, or of one event of a stream."""

from typing import Any

import msgspec
from msgspec import Struct

from prism_tui_engine.core.logprobs import LogprobTally
from prism_tui_storage.pieces import storable


class _Token(Struct):
    token: str = ""
    logprob: float | None = None


class _Place(Struct):
    top_logprobs: list[_Token] | None = None


class _Logprobs(Struct):
    content: list[_Place] | None = None  # of /chat/completions
    top_logprobs: list[dict[str, float | None] | None] | None = None  # of /completions


def add_logprobs(tally: LogprobTally, field: Any) -> None:
    """`field` is a choice's `logprobs`. In a shape that is not known, it counts as absent."""
    try:
        found = msgspec.convert(field or {}, _Logprobs)
    except (msgspec.ValidationError, RecursionError):
        return
    places = [
        [(each.token, each.logprob) for each in place.top_logprobs or ()] for place in found.content or ()
    ]
    for place in places or [list(each.items()) for each in found.top_logprobs or () if each]:
        tally.add([logprob for _, logprob in place], [storable(token) for token, _ in place])
