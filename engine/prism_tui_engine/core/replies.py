"""Reading any reply, from a server or from a file: its hidden reasoning, and whether it is whole."""

from typing import Any

from msgspec.structs import replace

from prism_tui_engine.core.calls import Reply
from prism_tui_engine.core.endings import early_end, with_plain_ending
from prism_tui_engine.core.thinking import split_parts, split_reasoning
from prism_tui_storage.pieces import storable


def as_reply(content: Any, finish_reason: str = "stop", reasoning: str = "") -> Reply:
    """`content` is a text or a list of typed parts, and `reasoning` what a server has set apart itself."""
    thoughts, visible = split_parts(content)
    if reasoning := reasoning + thoughts:  # then a mark that is left is the model's own text
        visible = visible.lstrip("\n")
    else:
        reasoning, visible = split_reasoning(visible)
    return Reply(storable(visible), storable(reasoning), storable(finish_reason))


def read_again(reply: Reply, limit: int | None) -> Reply:
    """One that an earlier version stored may still hold its reasoning, or pass for whole."""
    if not reply.reasoning:
        reasoning, visible = split_reasoning(reply.content)
        reply = replace(reply, reasoning=reasoning, content=visible)
    return with_plain_ending(reply, limit)


def fault(reply: Reply) -> str:
    """The kind of failure, or blank."""
    kind = early_end(reply.finish_reason)
    if reply.content.strip() or kind not in ("", "cut-off"):
        return kind
    return "all-reasoning" if reply.reasoning.strip() else kind or "empty"
