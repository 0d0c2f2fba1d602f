"""A verifier that needs no model: it recomputes each step's sums, and asks if the answer follows from them.

It cannot tell whether a sum was the right one to do, so a wrong operation done right scores 1.
What cannot be read with certainty, such as algebra or mixed units, is left unjudged rather than called wrong.
"""

import operator
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec import Struct

from prism_tui_engine.core.particles import Feedback, Position, Trace, as_notes
from prism_tui_engine.core.registry import verifier
from prism_tui_engine.core.scoring import FINAL
from prism_tui_engine.core.search import Search

# These bound the work on one expression, which keeps the whole linear in the text.
_MOST_TOKENS, _MOST_DIGITS, _MOST_BITS = 120, 60, 4096

_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"^[ \t]{0,12}(?:[-*•]|\d{1,3}[.)])[ \t]", ""),
        (r"(?<=[\d)])\*\*(?=-?[\d(])", "^"),
        (r"\{,\}", ","),
        (r"\\(?:text|mathrm|textbf|mathbf|boxed)\{([^{}]{0,80})\}", r" \1 "),
        (r"\\[dt]?frac\{([^{}]{1,80})\}\{([^{}]{1,80})\}", r"((\1)/(\2))"),
        (r"\\left|\\right|\\[,;! ]|\\?[$€£]|\\[()]|\*\*|&|\\(?=%)", ""),
        (r"\\[\[\]\\]|<<|>>", "\n"),
        (r"\\times|\\cdot(?!s)|[×·]|(?<=[\d)] )x(?= [\d(])", "*"),
        (r"\\div|÷", "/"),
        (r"[−–]", "-"),
    )
]
_TOKEN = re.compile(
    r"""(?P<opaque>\d:\d+|\.\.\.|\.(?=\\[a-z])|\d{1,9}(?:st|nd|rd|th)\b|\\[a-zA-Z]+)
      | (?P<number>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?%?|\.\d+%?)
      | (?P<word>[^\W\d_]{2,}+(?![\w(]))
      | (?P<symbol>[-+*/^(){}=])
      | (?P<pause>[.,;:?"\n])
      | [^\W\d]+ | \S""",
    re.VERBOSE,
)
_MATHEMATICAL_WORD = re.compile(
    "of|by|times|plus|minus|half|twice|squared|cubed|mod|modulo|percent|remainder|with"
    "|dozens?|hundred|thousand|million|billion|sin|cos|tan|log|ln|pi"
)
_BINARY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}


class Sum(Struct, frozen=True):
    left: str
    right: str
    result: Fraction  # as the step states it
    holds: bool


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, or "unit"
    text: str


@verifier("arithmetic")
async def verify(search: Search, at: Position, trace: Trace) -> Feedback:
    return check([str(step) for step in trace.steps], trace.answer or "")


def check(steps: Sequence[str], answer: str) -> Feedback:
    by_step = [find_sums(step) for step in steps]
    reviews = [_review(sums) for sums in by_step]
    sums = [found for own in by_step for found in own]
    value = read_number(answer)
    follows, note = _follows(value, sums)
    if steps and not by_step[-1] and value in numbers_in(steps[-1]):
        reviews[-1] = follows, note  # a last step that only states the answer
    verdict = FINAL[follows] if all(found.holds for found in sums) else "incorrect"
    return Feedback.labelled(
        [label for label, _ in reviews], verdict, as_notes([note for _, note in reviews])
    )


def _review(sums: Sequence[Sum]) -> tuple[int, str]:
    """A note never gives the right value, which would make the verifier do the model's work."""
    if wrong := next((found for found in sums if not found.holds), None):
        return -1, f"{wrong.left} is not {wrong.right}."
    return (1, "The arithmetic holds.") if sums else (0, "No sum to check.")


def _follows(answer: Fraction | None, sums: Sequence[Sum]) -> tuple[int, str]:
    if answer is None or not sums:
        return 0, "No sum to check the answer against."
    if answer == sums[-1].result:
        return 1, "The answer is the last result."
    if any(answer == found.result for found in sums):
        return 0, "The answer is an earlier result, not the last."
    if answer.denominator == 1 and abs(answer - sums[-1].result) < 1:
        return 0, "The answer is the last result, rounded."
    return -1, "No sum gives this answer."


def find_sums(step: str) -> list[Sum]:
    sums = []
    for is_prose, tokens in groupby(_tokens(step), lambda token: token.kind in ("word", "pause")):
        if not is_prose:
            sides = [list(side) for equals, side in groupby(tokens, lambda t: t.text == "=") if not equals]
            for place, (left, right) in enumerate(pairwise(sides), start=2):
                if found := _recomputed(left, right, runs_on=place < len(sides)):
                    sums.append(found)
    if "remainder" in step.lower():  # then a division may be meant in whole numbers
        return [found for found in sums if found.holds or "/" not in found.left]
    return sums


def read_number(text: str) -> Fraction | None:
    """The value of an answer such as `$1,250`, `3/4` or `12 apples`."""
    tokens = [token for token in _tokens(text.replace("%", "")) if token.kind not in ("word", "pause")]
    return _value(tokens)


def numbers_in(text: str) -> set[Fraction]:
    values = (_value([token]) for token in _tokens(text) if token.kind == "number")
    return {value for value in values if value is not None}


def _tokens(text: str) -> Iterator[_Token]:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    tokens = [_Token(match.lastgroup or "opaque", match[0]) for match in _TOKEN.finditer(text)]
    for place, (kind, word) in enumerate(tokens):
        if kind == "word":
            after_number = place > 0 and tokens[place - 1].kind == "number"
            following = tokens[place + 1].text if place + 1 < len(tokens) else ""
            if _MATHEMATICAL_WORD.fullmatch(word.lower()):
                kind = "opaque"
            elif after_number and (following in _BINARY or following in ("=", ")")):
                kind = "unit"
            elif following in _BINARY:
                kind = "opaque"  # a named quantity
        yield _Token(kind, {"{": "(", "}": ")"}.get(word, word))


def _recomputed(left: list[_Token], right: list[_Token], runs_on: bool) -> Sum | None:
    if not any(token.text in _BINARY for token in left[1:]):
        return None  # a bare number on the left is often a name, as in "Week 2 = ..."
    value, stated = _value(left), _value(right)
    if value is None or stated is None:
        return None
    holds = value == stated or _as_written(value, right, runs_on)
    units = {token.text.removesuffix("s") for token in left + right if token.kind == "unit"}
    if not holds and len(units) > 1:
        return None
    if right[-1].text.endswith("%") and len(right) == 1:
        stated *= 100
    return Sum(_spell(left), _spell(right), stated, holds)


def _as_written(value: Fraction, right: list[_Token], runs_on: bool) -> bool:
    """Allow a rounded decimal, a percentage, and a running total such as 3 * 4 = 12 + 5 = 17."""
    first = right[0].text
    stated = _value([_Token(right[0].kind, first.removesuffix("%"))])
    if stated is None or not (runs_on or all(token.kind == "unit" for token in right[1:])):
        return False
    decimals = len(first.removesuffix("%").partition(".")[2])
    readings = [value, value * 100] if first.endswith("%") else [value]
    return any(
        v == stated or (decimals > 0 and abs(v - stated) < Fraction(1, 10**decimals)) for v in readings
    )


def _spell(tokens: list[_Token]) -> str:
    return " ".join(token.text for token in tokens).replace("( ", "(").replace(" )", ")")


def _value(tokens: list[_Token]) -> Fraction | None:
    if len(tokens) > _MOST_TOKENS or any(token.kind == "opaque" for token in tokens):
        return None
    rest = [token.text for token in reversed(tokens) if token.kind != "unit"]
    try:
        value = _expression(rest, 1)
    except (ValueError, IndexError, ZeroDivisionError):
        return None
    return None if rest else value


def _expression(rest: list[str], lowest: int) -> Fraction:
    """Precedence climbing. The next token is the last of `rest`."""
    value = _operand(rest)
    while rest and _PRECEDENCE.get(rest[-1], 0) >= lowest:
        symbol = rest.pop()
        other = _expression(rest, min(_PRECEDENCE[symbol] + 1, _PRECEDENCE["^"]))
        bits = max(abs(value.numerator), value.denominator).bit_length()
        if bits > _MOST_BITS or (symbol == "^" and (other.denominator > 1 or bits * abs(other) > _MOST_BITS)):
            raise ValueError("too large, or not a fraction")
        value = _BINARY[symbol](value, other)
    return value


def _operand(rest: list[str]) -> Fraction:
    token = rest.pop()
    if token == "-":
        return -_expression(rest, _PRECEDENCE["^"])
    if token == "(":
        value = _expression(rest, 1)
        if rest.pop() != ")":
            raise ValueError("unclosed bracket")
        return value
    if len(token) > _MOST_DIGITS:
        raise ValueError("too long")
    return Fraction(token.replace(",", "").removesuffix("%")) / (100 if token.endswith("%") else 1)
