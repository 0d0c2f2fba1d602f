"""Reading any reply: its hidden reasoning, and whether it is whole."""

from prism_tui_engine.core.calls import CUT_OFF, OVERFLOW, Reply

_OPEN, _CLOSE = "<think>", "</think>"


def split_reasoning(text: str) -> tuple[str, str]:
    """Return (reasoning, visible). The opening tag may be in the prompt, or never be closed."""
    reasoning, closed, visible = text.rpartition(_CLOSE)
    visible, _, unfinished = visible.partition(_OPEN)
    reasoning = reasoning.lstrip().removeprefix(_OPEN) + unfinished
    return reasoning, visible.lstrip() if closed else visible


def fault(reply: Reply) -> str:
    """The kind of failure, or blank."""
    if reply.finish_reason == OVERFLOW:
        return "prompt-too-long"
    if not reply.content.strip() and reply.reasoning.strip():
        return "all-reasoning"
    if reply.finish_reason == CUT_OFF:
        return "cut-off"
    return "" if reply.content.strip() else "empty"
