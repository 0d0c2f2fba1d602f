"""Settling whether two answers are the same without SymPy, wherever that is safe."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from string import ascii_letters

from msgspec import Struct

from prism_tui_engine.answers.evaluate import Value, evaluate
from prism_tui_engine.answers.notation import MAX_ANSWER, WITHDRAWN, tidy
from prism_tui_engine.answers.several import spelled_out, split
from prism_tui_engine.answers.units import PERCENT, without_unit

_TEXT = re.compile(r"\\(?:text|mathrm) ?\{([^{}]*)\}")
_CHOICE = re.compile(
    r"\(([A-Ja-j])\)(?:[ :.].*)?|([A-J])(?:[).:](?: .*)?| (?:\(|- )(?=[^\\]*[^\W\d_]{2}).*)|([A-Ja-j])"
)
_ANOTHER_CHOICE = re.compile(r"(?:\band|\bor|,) (?:\([A-Ja-j]\)|[A-J]$)")
_REPEATING = re.compile(r"(-?)(\d*)\.(\d*)\\(?:overline|bar)\{(\d+)\}")
_WORDS = re.compile(r"(?:(?:an?|An|[Tt]he) )?([^\W\d_]{3,}(?:[ '-][^\W\d_]+)*|[Nn][Oo])")
_PRODUCT = re.compile(r"[a-cx-z]+|[b-df-hj-np-tv-xzB-DF-HJ-NP-TV-XZ]+")  # abc and mgh are not words
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:(?:,\d{3})+|(?: \d{3})+)(?:\.\d+)?")
_SCIENTIFIC = re.compile(r"(-?\d+(?:\.\d+)?)[eE]([-+]?\d{1,3})")
_LONG_DECIMAL = re.compile(r"-?\d*\.\d{6,}")
_IN_BASE = re.compile(r"\(?(\d[\dA-F]*)\)?_\{?(\d+)\}?")
_ASSIGNMENT = re.compile(r"([A-Za-z]|\\[a-z]+) ?= ?([^=]+)")
_UNDONE = re.compile(r"\\(?:int|lim)(?![a-z])|\\(?:sum|prod)_[^^]{1,30}\^\{?\\infty")
_RESIDUE = re.compile(
    r"(?:[^,]*(?<!not)(?<!not )\\equiv ?)?"
    r"(\d{1,20}) ?\(?(?:\\[pb]?mod|\\text ?\{ ?\(?mod ?\}|mod) ?\{?(\d{1,20})\}?\)?"
)
# Expressions that differ at any one point differ. These values are unrelated, to make chance ties rare.
_POINT = {
    letter: 1 + (place + 2) ** 0.5 % 0.9 for place, letter in enumerate(ascii_letters) if letter not in "eiEI"
}


class NormalForm(Struct, frozen=True):
    """What an answer can be taken to say."""

    text: str  # tidied, and without its unit
    choice: str | None = None
    words: str | None = None
    name: str | None = None  # the x of x = 5
    value: Value | None = None
    constant: bool = True  # or else `value` is that at one point
    scale: Fraction | None = None  # of a percentage, or of "5 million"
    unit: str | None = None
    base: str | None = None  # or modulus
    rounded: bool = False
    undone: bool = False  # it holds an infinite sum, an integral or a limit
    parts: tuple[str, ...] = ()  # of a tuple or an interval
    members: tuple[Value, ...] = ()  # of a list of rationals, sorted


def quick_equal(a: str, b: str) -> bool | None:
    """Whether two answers are the same, or None if it takes math-verify to tell."""
    if a == b:
        return True
    if max(len(a), len(b)) > MAX_ANSWER:
        return False
    x, y = read(a), read(b)
    if x == y:
        return True
    if any(p and q and p != q for p, q in ((x.name, y.name), (x.base, y.base), (x.unit, y.unit))):
        return False
    if x.members and y.members:
        return x.members == y.members
    if x.choice and y.choice:
        return x.choice == y.choice
    if x.words and y.words:
        return x.words == y.words
    if x.value is not None and y.value is not None:
        return _same_value(x, y, x.value, y.value)
    if x.parts and y.parts:
        return _same_parts(x, y)
    for one, other in ((x, y), (y, x)):
        if other.value is not None and one.undone:
            return False
        is_number = other.value is not None and other.constant
        if is_number and (one.words or one.parts or one.choice not in (None, "e")):
            return False
    return True if _spelling(x) == _spelling(y) else None


def _close(a: Value, b: Value, *, rounded: bool) -> bool:
    """Equal but for float error or, if one is `rounded`, to six decimals. Tiny values still differ."""
    try:
        gap, size = math.fabs(a - b), max(math.fabs(a), math.fabs(b))
    except OverflowError:  # too large for a float, and so for the other to be near
        return False
    if size == 0:
        return a == b
    return gap <= min(5e-7, 1e-4 * size) if rounded else gap <= 1e-7 * size


@lru_cache(maxsize=8192)
def read(answer: str) -> NormalForm:
    if answer.isdecimal():
        return NormalForm(answer, value=Fraction(int(answer)))
    text = spelled_out(tidy(answer))
    plain = " ".join(_TEXT.sub(r" \1 ", text).split())
    if (words := _WORDS.fullmatch(plain)) and ("\\text" in answer or not _PRODUCT.fullmatch(plain)):
        return NormalForm(text, words=words[1].casefold())
    if (choice := _CHOICE.fullmatch(plain)) and not _ANOTHER_CHOICE.search(plain, 2):
        letter = choice.lastindex or 0
        if not WITHDRAWN.match(plain, choice.end(letter)):
            return NormalForm(text, choice=choice[letter].lower())
    if in_base := _IN_BASE.fullmatch(plain.replace(" ", "")):
        return NormalForm(text, value=evaluate(in_base[1], {}), base=in_base[2])
    if (residue := _RESIDUE.fullmatch(text)) and int(residue[1]) < int(residue[2]):
        return NormalForm(residue[1], value=Fraction(residue[1]), base=f"mod {residue[2]}")
    if text.startswith(("(", "[")) and text.endswith((")", "]")) and len(parts := split(text[1:-1])) > 1:
        return NormalForm(text, parts=parts)
    if len(listed := split(text)) > 1:
        exact = [value for member in listed if isinstance(value := evaluate(member, {}), Fraction)]
        if len(exact) == len(listed) and "." not in text:  # a decimal may be rounded
            return NormalForm(text, members=tuple(sorted(exact)))
    return _quantity(text)


def _spelling(reading: NormalForm) -> str:
    """Without spaces, but for those that part digits: 32, 349 is not 32,349."""
    plain = " ".join(_TEXT.sub(r"\1", reading.text).split()).rstrip(".")
    return re.sub(r"(?<!\d)(?<!\d,) | (?!\d)", "", plain)


def _same_parts(x: NormalForm, y: NormalForm) -> bool | None:
    if len(x.parts) != len(y.parts):
        return False
    if len(x.parts) == 2 and (x.text[0], x.text[-1]) != (y.text[0], y.text[-1]):
        return None if "infty" in x.text else False
    verdicts = set(map(quick_equal, x.parts, y.parts))
    return False if False in verdicts else None if None in verdicts else True


def _quantity(text: str) -> NormalForm:
    text, scale, unit = without_unit(text)
    name = None
    number = text
    if assignment := _ASSIGNMENT.fullmatch(text):
        name, number = assignment.groups()
    elif "=" in text and evaluate(text.partition("=")[0], {}) is not None and not re.search("[,;]", text):
        number = text.rpartition("=")[2].strip()  # a sum shown with its result
    if number.endswith("%"):
        number, scale = number[:-1].rstrip(), PERCENT
    number = _as_arithmetic(number)
    uncommanded = re.sub(r"\\[a-z]+", "\\\\", number)
    return NormalForm(
        text,
        name=name,
        value=None if re.search("[A-Za-z][a-z]{2}|or", uncommanded) else evaluate(number, _POINT),
        constant=re.search("[A-Za-z]", uncommanded) is None,
        scale=scale,
        unit=unit,
        undone=_UNDONE.search(number) is not None,
        rounded=_LONG_DECIMAL.fullmatch(number) is not None,
    )


def _as_arithmetic(number: str) -> str:
    """1,000, 1e3, 2 1/2 and repeating decimals, in terms that `evaluate` knows."""
    if _GROUPED.fullmatch(number):
        return re.sub("[, ]", "", number)
    if scientific := _SCIENTIFIC.fullmatch(number):
        return "{}*10^{{{}}}".format(*scientific.groups())
    if mixed := re.fullmatch(r"(-?\d+) (\d+)/(\d+)", number):
        return "{}\\frac{{{}}}{{{}}}".format(*mixed.groups())
    if repeating := _REPEATING.fullmatch(number):
        sign, whole, fixed, period = repeating.groups()
        return f"{sign}(0{whole}.{fixed}0+{period}/{'9' * len(period)}{'0' * len(fixed)})"
    return number


def _same_value(x: NormalForm, y: NormalForm, a: Value, b: Value) -> bool | None:
    pairs: list[tuple[Value, Value]] = [(a * (x.scale or 1), b * (y.scale or 1))]
    if (x.scale is None) != (y.scale is None):
        pairs.append((a, b))  # the question may have asked "what percentage" or "how many millions"
    if x.rounded != y.rounded:
        return any(_close(p, q, rounded=True) for p, q in pairs)
    if isinstance(a, Fraction) and isinstance(b, Fraction):
        return any(p == q for p, q in pairs)
    if not any(_close(p, q, rounded=False) for p, q in pairs):
        return False
    return True if _spelling(x) == _spelling(y) else None
