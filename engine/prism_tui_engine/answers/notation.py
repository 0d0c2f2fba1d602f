"""Removing the parts of an answer's notation that carry no meaning."""

import re

MAX_ANSWER = 2000  # characters; anything longer is a derivation, not an answer
# After a choice's letter, what makes it no longer the one choice.
WITHDRAWN = re.compile(
    r"\)?(?:,|,? \(?(?:or|and))(?: maybe| possibly| perhaps)?(?: option)? \(?[A-J](?!\w)"
    r"|\)? (?:is|was) (?:not|wrong|incorrect|false)\b"
)
# Two stars between a base and its exponent. Anywhere else they mark bold text.
POWER = r"(?<=[\w)])(?:\*\*(?=[-+]?[\d.]*\d|-?[A-Za-z](?![A-Za-z])|-?\((?![a-z]{3}))| \*\* (?=[-\w(]))"

_EXPONENT = r"([-+]?(?:[\d.]*\d|[A-Za-z]|\((?:[^()]|\([^()]*\))*\)))"
_BRACES = re.compile(r"\\.|[{}]", re.S)
_SYMBOLS = str.maketrans(
    {
        "−": "-", "–": "-", "×": "\\times ", "·": "\\cdot ", "⋅": "\\cdot ", "÷": "/", "π": "\\pi ",
        "∞": "\\infty ", "≤": "\\le ", "≥": "\\ge ", "≠": "\\ne ", "±": "\\pm ", "∪": "\\cup ",
        "²": "^2", "³": "^3", "½": "\\frac{1}{2}", "¼": "\\frac{1}{4}", "¾": "\\frac{3}{4}",
        "°": "^\\circ ", "€": "", "£": "", "¥": "", "₹": "", "~": " ",
    }
)  # fmt: skip
_PYTHON_POWER = re.compile(rf"{POWER}{_EXPONENT}(?:\*\*{_EXPONENT})?")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<!\\)\\\\(?=[dt]?frac\b|sqrt\b|left\b|right\b)", r"\\"),  # escaped twice on its way here
        (r"(?<=\\\\)\[-?[\d.]+ ?(?:pt|e[mx]|[cm]m)\]", ""),
        (r"\\(?:text)?color ?\{\w+\}", ""),
        (
            r"\\(?:[lL]arge|LARGE|[hH]uge|small|normalsize|bf|textstyle)(?![a-zA-Z])",
            "",
        ),
        (r"(?<=\d)\{,\}(?=\d{3}(?!\d))", ""),
        (r"\{,\}|,\\! ?", ","),
        (r"\\?\$|(?<!\\)\\[!()\[\]]|\\(?:left|middle|right|[bB]igg?[lr]?|displaystyle)(?![a-zA-Z])", ""),
        (
            r"(\\(?:sin|cos|tan|cot|sec|csc)) ?(\()?([\d.]++)\^(?:\\circ|\{\\circ\})(?(2) ?\))",
            r"\1(\3\\pi/180)",
        ),
        (r"\^ ?(?:\\circ|\{\\circ\})|\\degree(?![a-z])", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad", " "),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\[dt]binom", r"\\binom"),
        (r"\\(?:text(?:bf|it|rm|normal)|mbox)(?![a-z])", r"\\text"),
        (r"\\(?:mathbf|boldsymbol|mathit|mathtt|mathsf|bm|underline) ?(?:\{([^{}]*)\}|(?=\{))", r"\1"),
        (
            r"^ ?(\\text ?\{)? ?(?i:(?:the )?(?:final |correct )?(?:answer|option|choice)(?: is)?)\b"
            r"(?= ?\}? ?[^a-z} ]) ?:?",
            r"\1",
        ),
        (r"^\\text ?\{ ?\} ?:?", ""),
        (r"\\?%", "%"),
        (r"^\*\*(.+)\*\*$", r"\1"),
        (r"^\\langle([^,]*,.*)\\rangle$", r"(\1)"),
        (r"\\varnothing", r"\\emptyset"),
        (r"^ ?(?:=|\\approx|≈)|(?<=\d)(?:st|nd|rd|th)$", ""),
        (r"\b(?:np|numpy|math)\.(?=[a-z]{2})|(?<=\d)\.(?=[/*])", ""),  # as Python writes them
        (r"(?<![\\a-zA-Z])(sqrt(?=[({])|pi\b|(?:(?:arc)?(?:sin|cos|tan)|log|ln)(?=\()|ln(?=\d))", r"\\\1"),
        (r"(?<=:\d\d) *(?:\\text ?\{ ?[Aa]\.?[Mm]\.?\}|[Aa]\.?[Mm]\.?)$", " a.m."),
        (r"(?<=:\d\d) *(?:\\text ?\{ ?[Pp]\.?[Mm]\.?\}|[Pp]\.?[Mm]\.?)$", " p.m."),
        (r"\\sqrt\(([^()]*)\)", r"\\sqrt{\1}"),
        (r"√ ?(\d+|\w)", r"\\sqrt{\1}"),
        (r"√\(([^()]*)\)", r"\\sqrt{\1}"),
    ]
]
_WRAPPER = re.compile(r"(?:\\text|\\mathrm|\\boxed|\\fbox|\\framebox)? ?(?=\{)")


def closing_brace(text: str, opening: int) -> int | None:
    """Where the brace at `opening` closes; None if it never does."""
    depth = 0
    for found in _BRACES.finditer(text, opening):
        depth += (found[0] == "{") - (found[0] == "}")
        if depth == 0:
            return found.start()
    return None


def tidy(answer: str) -> str:
    """Without spacing, styling, a label, currency and degree signs, wrappers and a closing full stop."""
    if answer.isdecimal():
        return answer
    text = " ".join(answer.translate(_SYMBOLS).split())
    text = _PYTHON_POWER.sub(lambda power: f"^{{{power[1]}{f'^{{{power[2]}}}' if power[2] else ''}}}", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = " ".join(text.split()).rstrip(". ")
    for _ in range(8):
        wrapper = _WRAPPER.match(text)
        if not wrapper or closing_brace(text, wrapper.end()) != len(text) - 1:
            break
        text = text[wrapper.end() + 1 : -1].strip().rstrip(". ")
    return text
