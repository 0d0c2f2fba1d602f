"""Telling when a text has fallen into a loop: one passage, word for word, again and again.

Only exact repetition counts. The rows of a table and the cases of a list differ somewhere, if only in a
number, and so does a model that counts for ever: that one is left to the token limit.
"""

from typing import NamedTuple

# Lengths are in characters.
_REPEATS = 4
_PROSE_SPAN = 4_000  # about 1,000 tokens
_DATA_SPAN = 12_000  # digits, zeros and rules repeat honestly for longer: this is a matrix of 50 by 50
_PROSE_LETTERS = 10  # a passage with fewer different letters is data, such as "False, " or "\cdots & "
_WINDOW = 16_000  # so the longest period is 4,000
_STRIDE = 500


class Loop(NamedTuple):
    start: int
    period: int


class LoopDetector:
    """Looks at fixed places in the text, so its verdict is the same however that is cut into pieces."""

    def __init__(self) -> None:
        self._window = self._unread = ""
        self._looped = False

    def feed(self, text: str) -> bool:
        """Whether the text so far holds a loop."""
        self._unread += text
        while len(self._unread) >= _STRIDE:
            self._window = self._window[_STRIDE - _WINDOW :] + self._unread[:_STRIDE]
            self._unread = self._unread[_STRIDE:]
            self._looped = self._looped or _closing_period(self._window) is not None
        return self._looped


def find_loop(text: str) -> Loop | None:
    """The first loop that a detector would see, or else one that the text ends in."""
    for end in (*range(_PROSE_SPAN, len(text), _STRIDE), len(text)):
        if period := _closing_period(text[max(0, end - _WINDOW) : end]):
            start = end - period
            while start and text[start - 1] == text[start - 1 + period]:
                start -= 1
            return Loop(start, period)
    return None


def _closing_period(text: str) -> int | None:
    """The period of the loop that the text ends in: the distance back to where its ending last stood."""
    ending = text[-_PROSE_SPAN // 2 :]
    if (earlier := text.rfind(ending, 0, -1)) < 0:
        return None
    period = len(text) - len(ending) - earlier
    prose = sum(map(str.isalpha, set(text[-period:]))) >= _PROSE_LETTERS
    span = max(_REPEATS * period, _PROSE_SPAN if prose else _DATA_SPAN)
    return period if span <= len(text) and text.endswith(text[-span:-period]) else None
