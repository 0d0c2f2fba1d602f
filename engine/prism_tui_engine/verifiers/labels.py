"""Finding the label at the end of a note, without mistaking the note's own numbers for one."""

import re
from typing import NamedTuple

_REACH = 80  # only the end of a note is searched, which keeps reading linear
_SIGNS = str.maketrans("\u2212\u2013\u2014\u2010\u2011\ufe63\uff0d\uff0b", "-------+")
_VALUES = {"+1": 1, "0": 0, "-1": -1}
_OPENERS, _CLOSERS = "*_`([{\"'$", "*_`)]}\"'$.,;!\u3002"
_SPACE = " \t\r\n\xa0"

_LAST_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?\Z")
_FIRST_NUMBER = re.compile(
    r"""[\s*_`(\["']*([+-]?\d+)[\s*_`)\]"'.!]*(?:\Z|[(,;:-]+\s*[^\W\d]{2}|because\b|since\b)"""
)
_CHOICES = re.compile(
    r"(?:(?:[+-]1|\b0)\s*(?:[|/]|,? or |,)\s*){2}(?:[+-]1|0)|[+-]1\s*(?:[|/]| or )\s*(?:[+-]1|0)"
)
_JOINED = re.compile(r"(?:[A-Za-z\d)\]}^_/*=<+\\-]|\d[.,:])\Z")
_OPERATOR = re.compile(r"(?:[=≠≈≤≥<^/\xd7\xf7+]|(?<![-=])>|(?<!\*)\*|[\d)]\s*-|\\[a-z]+)\Z")
_LEADS_TO_NUMBER = re.compile(r"\b(?:be|is|equals?|by|of|than|plus|minus|times|gives)\Z", re.IGNORECASE)
_NAMES_LABEL = re.compile(r"\b(?:score|label)\s*(?:=|is|of)\Z", re.IGNORECASE)


class Label(NamedTuple):
    """`start` and `end` are in the whole reply. `kind` is blank exactly when there is a value."""

    value: int | None
    start: int
    end: int
    kind: str = ""
    remarks: tuple[str, ...] = ()


def last_label(text: str, start: int, end: int) -> Label:
    """The label that `text[start:end]` ends in. Its bounds include what is wrapped around it."""
    part = text[start:end].rstrip(_SPACE)
    end, bare = start + len(part), part.rstrip(_CLOSERS + _SPACE)
    tail = bare[-_REACH:].translate(_SIGNS)
    offset = start + len(bare) - len(tail)
    missing = Label(None, start, end, "missing-label")
    if not (number := _LAST_NUMBER.search(tail)):
        return missing
    if choices := next((c for c in _CHOICES.finditer(tail) if c.end() == len(tail)), None):
        return Label(None, offset + choices.start(), offset + choices.end(), "template-echoed")
    token, closers = number[0], part[len(bare) :]
    before = _unwrapped(tail[: number.start()], closers)
    if before is None or _JOINED.search(before) or _belongs_to_note(before.rstrip(_SPACE), token):
        return missing
    if token not in _VALUES:
        if token[0] not in "+-" and before.strip(_SPACE):
            return missing
        return Label(None, offset + number.start(), offset + len(tail), "label-out-of-range")
    remarks = [] if bare.endswith(token) else ["unicode-sign"]
    if closers:
        remarks.append("bold" if closers.strip("*_`") == "" else "label-wrapped")
    return Label(_VALUES[token], offset + len(before), end, "", tuple(remarks))


def _unwrapped(before: str, closers: str) -> str | None:
    """What precedes the label's wrapping. None if a bracket that closes after it opened in the note."""
    outside = before.rstrip(_OPENERS) if closers.strip(".,;!") else before
    opened = before[len(outside) :]
    unmatched = any(b in closers and a not in opened for a, b in ("()", "[]", "{}", "$$"))
    return None if unmatched else outside


def _belongs_to_note(before: str, token: str) -> bool:
    """Whether the number completes the note, as in "x = -1" and "x should be 0"."""
    if _NAMES_LABEL.search(before):
        return False
    if token == "+1":  # nobody writes a quantity so, except in a formula
        return before.endswith("=")
    return bool(_OPERATOR.search(before) or _LEADS_TO_NUMBER.search(before))


def first_label(text: str, start: int, end: int) -> int | None:
    """A label that stands alone, or is set apart from a note after it. So it may be an unsigned 1."""
    number = _FIRST_NUMBER.match(text[start : min(end, start + _REACH)].translate(_SIGNS))
    return (_VALUES | {"1": 1}).get(number[1]) if number else None
