"""Telling a model's reasoning from its visible reply, however its family marks the two."""

import re
from typing import Any

MARKS = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),  # EXAONE
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),  # Mistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|channel>", "<channel|>"),  # Gemma
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
)
_TURN = r"<\|end\|>\s?<\|start\|>assistant"
# gpt-oss writes channels. Without their special tokens, the channels' names run into the text.
_OPENS = (
    r"<\|channel>thought\n?",
    rf"{_TURN}<\|channel\|>(?:analysis|commentary)",
    r"<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?",
    "assistantanalysis",
)
_CLOSES = (r"<\|channel\|>final(?:[^<>]{0,2}<\|constrain\|>\w{0,20})?<\|message\|>", "assistantfinal")
_OPEN = re.compile("|".join([*_OPENS, *(re.escape(mark) for mark, _ in MARKS)]))
_CLOSE = re.compile("|".join([*_CLOSES, *(re.escape(mark) for _, mark in MARKS)]))
_BARE_CHANNEL = re.compile(r"analysis(?=[A-Z\d\\$\"*])")
_LAST_TURN = re.compile(r"(?:<\|end\|>\s?)?(?:<\|start\|>assistant)?\Z")


def split_reasoning(text: str) -> tuple[str, str]:
    """Return (reasoning, visible). The opening mark may be in the prompt, or never be closed."""
    if not (closings := list(_CLOSE.finditer(text))):
        if bare := _BARE_CHANNEL.match(text):
            return text[bare.end() :], ""
        reasoning, visible = "", text
    else:
        reasoning, visible = text[: closings[-1].start()].lstrip(), text[closings[-1].end() :].lstrip()
        opening = _OPEN.match(reasoning) or _BARE_CHANNEL.match(reasoning)
        turn = _LAST_TURN.search(reasoning, max(0, len(reasoning) - 30))
        reasoning = reasoning[opening.end() if opening else 0 : turn.start() if turn else None]
    if again := _OPEN.search(visible):
        return reasoning + visible[again.end() :], visible[: again.start()]
    return reasoning, visible


def split_parts(content: Any) -> tuple[str, str]:
    """Return (reasoning, visible) of a text or a list of typed parts. Other kinds of part hold neither."""
    if not isinstance(content, list):
        return "", content if isinstance(content, str) else ""
    thoughts = (
        _text(part.get(key))
        for part in content
        if is_thought(part)
        for key in ("thinking", "reasoning", "text", "content", "summary")
    )
    return "".join(thoughts), _text([part for part in content if not is_thought(part)])


def is_thought(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    return part.get("thought") is True or any(
        word in str(part.get("type")) or (word in part and not part.get("text"))
        for word in ("thinking", "reasoning")
    )


def _text(parts: Any) -> str:
    pieces = parts if isinstance(parts, list) else [parts]
    texts = (piece.get("text") if isinstance(piece, dict) else piece for piece in pieces)
    return "".join(text for text in texts if isinstance(text, str))
