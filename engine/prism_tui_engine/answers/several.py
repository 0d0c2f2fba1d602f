"""Answers made of several parts: lists, tuples, vectors and unions."""

import re
from itertools import pairwise

_COLUMN = re.compile(
    r"(?:[^=]{1,12}= ?)?(-?[^-+=]{0,30}?)[(\[]? ?"
    r"\\begin\{([pb]matrix|array)\}(?:\{[clr]\})?([^&]*)\\end\{\2\} ?[)\]]?"
)
_OR = re.compile(r"\\text ?\{ ?or ?\}|\bor\b|\\text ?\{ ?或 ?\}|或|\\(?:lor|vee|cup)(?![a-z])")
_SET = re.compile(
    r"(?:\\\{)? ?([A-Za-z]) ?(?:\\in ?(?:\\math(?:bb|rm) ?\{R\}|\\mathbb R|R|ℝ) ?)?"
    r"(?:\\mid(?![a-z])|\\vert|[|:])(.+?)(?:\\\})?"
)
_ORDER = re.compile(r"(<=?|>=?|\\[lg](?:eq?|eqslant|t)(?![a-z]))")


def split(text: str) -> tuple[str, ...]:
    """At the commas outside all brackets. Nothing if brackets do not pair, or a comma may group digits."""
    if re.search(r"\d,\d{3}", text):
        return ()
    depth, cuts = 0, [-1]
    for mark in re.finditer(r"[][(){},]", text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if not 0 <= depth < 9:
            return ()
        if depth == 0 and mark[0] == ",":
            cuts.append(mark.start())
    return tuple(text[start + 1 : end].strip() for start, end in pairwise([*cuts, len(text)]))


def spelled_out(text: str) -> str:
    """A column as a tuple, a set or alternative inequalities as intervals, and ± as two members of a list."""
    if built := _SET.fullmatch(text):
        sides = [_interval(each.strip(" ,")) for each in _OR.split(built[2])]
        if all(side and side[0] == built[1] for side in sides):
            return r" \cup ".join(side[1] for side in sides if side)
    if (column := _COLUMN.fullmatch(text)) and "\\begin" not in column[3]:
        rows = filter(str.strip, column[3].split("\\\\"))
        factor = "-1" if column[1] == "-" else column[1]
        return "({})".format(", ".join(f"({factor})*({row})" if factor else row for row in rows))
    if len(alternatives := _OR.split(text)) > 1:
        ranges = [found for each in alternatives if (found := _interval(each.strip(" ,")))]
        if len(ranges) == len(alternatives) and len({name for name, _ in ranges}) == 1:
            return rf"{ranges[0][0]} \in " + r" \cup ".join(interval for _, interval in ranges)
    if "\\pm" in text:
        inside = text.removeprefix("\\{").removesuffix("\\}") if text.startswith("\\{") else text
        if members := split(inside):
            return ", ".join(map(_both_signs, members))
    return text


def _both_signs(member: str) -> str:
    if member.count("\\pm") != 1 or "\\pmod" in member:  # two of them may or may not be independent
        return member
    upper = re.sub(r"(^|[=({,]) ?\\pm", r"\1", member).replace("\\pm", "+").replace("\\mp", "-")
    return upper + ", " + member.replace("\\pm", "-").replace("\\mp", "+")


def _interval(inequality: str) -> tuple[str, str] | None:
    """The variable and the range of x < 2, or of 1 < x <= 2."""
    pieces = [piece.strip() for piece in _ORDER.split(inequality)]
    falling = {sign.startswith((">", "\\g")) for sign in pieces[1::2]}
    if len(falling) != 1:
        return None
    if falling.pop():
        pieces.reverse()
    if len(pieces) == 3:
        pieces = ["-\\infty", "<", *pieces] if pieces[0].isalpha() else [*pieces, "<", "\\infty"]
    if len(pieces) != 5 or not re.fullmatch("[A-Za-z]", pieces[2]):
        return None
    low, above, name, below, high = pieces
    if re.search(rf"(?<![\\a-z]){name}", f"{low} {high}"):
        return None
    opening, closing = "(["[bool(re.search("[=e]", above))], ")]"[bool(re.search("[=e]", below))]
    return name, f"{opening}{low}, {high}{closing}"
