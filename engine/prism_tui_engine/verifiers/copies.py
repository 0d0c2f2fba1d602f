"""Telling a note that judges a step from one that only repeats it."""

import re
from itertools import pairwise

_MARKUP = re.compile(r"\\[a-zA-Z]+")
_WORD = re.compile(r"[^\W_]+")
_FEWEST = 6  # words that a note must have, if it is not the whole step
_SHARE = 0.8  # of its pairs of neighbouring words that the step must hold


def _words(text: str) -> list[str]:
    return _WORD.findall(_MARKUP.sub(" ", text).lower())


def repeats(note: str, step: str) -> bool:
    """Give or take its LaTeX, its punctuation and a word here and there."""
    own, given = _words(note), _words(step)
    if len(own) < _FEWEST:
        return bool(own) and own == given
    known = set(pairwise(given))
    return sum(pair in known for pair in pairwise(own)) >= _SHARE * (len(own) - 1)
