"""Prompts as lists of pieces, so that a text quoted by many prompts is stored once."""

import re
from collections.abc import Collection
from typing import NamedTuple

from prism_tui_storage.records import TextRow

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL, where SQLite's string functions stop, and lone surrogates, which it refuses."""
    return _UNSTORABLE.sub("\ufffd", text)


class SharedText(str):
    """Text that belongs to no one problem, such as a part of a template."""

    __slots__ = ()


class JoinedText(str):
    """Text that remembers its parts, so that the beginning which many traces share is stored once."""

    __slots__ = ("parts",)
    parts: tuple[str, ...]


def joined(*texts: str) -> str:
    parts = tuple(
        part for text in texts for part in (text.parts if isinstance(text, JoinedText) else (text,)) if part
    )
    if len(parts) < 2:
        return "".join(parts)
    whole = JoinedText("".join(texts))
    whole.parts = parts
    return whole


def whole_texts(rows: Collection[TextRow]) -> dict[int, str]:
    """By id, with each joined text put together. One that lacks a part is left out."""
    bodies = {row.id: row.body for row in rows if not row.parts}
    joins = (row for row in rows if row.parts and bodies.keys() >= set(row.parts))
    return bodies | {row.id: "".join([bodies[part] for part in row.parts or ()]) for row in joins}


class Span(NamedTuple):
    """`source[start:end]`, remembering where it came from."""

    source: str
    start: int
    end: int

    def __str__(self) -> str:
        return self.source[self.start : self.end]


Piece = str | Span


class Message(NamedTuple):
    role: str
    pieces: tuple[Piece, ...]

    @property
    def text(self) -> str:
        return "".join(map(str, self.pieces))
