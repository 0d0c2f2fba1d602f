"""Reading any reply: its hidden reasoning, and whether it is whole."""

from prism_tui_engine.core.calls import Reply
from prism_tui_engine.core.endings import early_end

_OPEN, _CLOSE = "<think>", "</think>"


def split_reasoning(text: str) -> tuple[str, str]:
    """Return (reasoning, visible). The opening tag may be in the prompt, or never be closed."""
    reasoning, closed, visible = text.rpartition(_CLOSE)
    visible, _, unfinished = visible.partition(_OPEN)
    reasoning = reasoning.lstrip().removeprefix(_OPEN) + unfinished
    return reasoning, visible.lstrip() if closed else visible


def fault(reply: Reply) -> str:
    """The kind of failure, or blank."""
    kind = early_end(reply.finish_reason)
    if reply.content.strip() or kind not in ("", "cut-off"):
        return kind
    return "all-reasoning" if reply.reasoning.strip() else kind or "empty"
