"""Noticing a model that ought to think, and does not."""

from collections import Counter

from prism_tui_engine.core.calls import Reply, Request
from prism_tui_engine.settings.models import usually_thinks

_ENOUGH = 4  # replies without a thought, and none with one


def did_not_think(request: Request, reply: Reply) -> bool | None:
    """None if the call tells nothing: it was not to think, or could not have."""
    sampling = request.sampling
    expected = usually_thinks(sampling.model) if sampling.thinking is None else sampling.thinking
    hindered = sampling.regex or sampling.extra.get("plain") or request.messages[-1].role == "assistant"
    if not expected or hindered or not (reply.content or reply.reasoning):
        return None
    # Some servers keep the reasoning to themselves, and only count it.
    return not reply.reasoning.strip() and (reply.completion_tokens or 0) <= len(reply.content) + 8


def advice(request: Request) -> str:
    role = request.role
    if request.sampling.thinking:
        return f"It was told to; check its chat template, or pass --thinking {role}=off."
    return f"Pass --thinking {role}=on to make it, or --thinking {role}=off if that is meant."


class ThinkingWatch:
    def __init__(self) -> None:
        self._unthought: Counter[tuple[str, str, bool | None]] = Counter()
        self._settled: set[tuple[str, str, bool | None]] = set()

    def warning(self, request: Request, reply: Reply) -> str:
        """Blank, but for once for each role of each model."""
        key = (request.role, request.sampling.model, request.sampling.thinking)
        if key in self._settled or (unthought := did_not_think(request, reply)) is None:
            return ""
        self._unthought[key] += 1
        if unthought and self._unthought[key] < _ENOUGH:
            return ""
        self._settled.add(key)
        return (
            f"The {key[0]} ({key[1]}) is not thinking before it replies. {advice(request)}"
            if unthought
            else ""
        )
