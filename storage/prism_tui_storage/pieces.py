"""Prompts as lists of pieces, so that a text quoted by many prompts is stored once."""

import re
from typing import NamedTuple

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace NUL, where SQLite's string functions stop, and lone surrogates, which it refuses."""
    return _UNSTORABLE.sub("\ufffd", text)


class SharedText(str):
    """Text that belongs to no one problem, such as a part of a template."""

    __slots__ = ()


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
