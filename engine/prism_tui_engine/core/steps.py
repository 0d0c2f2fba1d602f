"""StepwiseNormalize: cutting a visible reply into steps, with its wording untouched."""

import re
from collections.abc import Iterable

from prism_tui_storage.pieces import Span

TAG = re.compile(r"<(/?)step(?:\s[^<>]{0,200})?>", re.IGNORECASE)
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_LINE_END = re.compile(r"\n")


def split_steps(text: str, *, partial: bool = False) -> tuple[Span, ...]:
    """By the reply's own tags if it has them, else at blank lines, else at line ends."""
    if tagged := _tagged(text):
        return tagged
    whole = _trimmed(text, 0, len(text))
    end = len(text) if partial else whole.end  # a first step may end in its blank line
    breaks = _BLANK_LINE if _BLANK_LINE.search(text, whole.start, end) else _LINE_END
    edges = [0, *(edge for found in breaks.finditer(text) for edge in found.span()), len(text)]
    return _spans(text, zip(edges[::2], edges[1::2], strict=True))


def _tagged(text: str) -> tuple[Span, ...]:
    """A step runs from its opening tag to the next tag of either kind."""
    tags = list(TAG.finditer(text))
    ends = [*(tag.start() for tag in tags[1:]), len(text)]
    return _spans(text, ((tag.end(), end) for tag, end in zip(tags, ends, strict=False) if not tag[1]))


def _spans(text: str, bounds: Iterable[tuple[int, int]]) -> tuple[Span, ...]:
    spans = (_trimmed(text, start, end) for start, end in bounds)
    return tuple(span for span in spans if span.start < span.end)


def _trimmed(text: str, start: int, end: int) -> Span:
    part = text[start:end].lstrip()
    start = end - len(part)
    return Span(text, start, start + len(part.rstrip()))
