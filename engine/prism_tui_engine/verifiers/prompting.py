"""What a prompted verifier is sent: its prompt, the repair line, and the format as a constraint."""

import re
from collections.abc import Mapping, Sequence

from prism_tui_engine.core.templates import Field, Messages, render
from prism_tui_engine.verifiers.kinds import KINDS, LONGEST_NOTE
from prism_tui_storage.pieces import Message, Piece, SharedText, Span

_OPENS_TAG = re.compile(r"<(?=/?step(?![a-z]))", re.IGNORECASE)
_TOKENS_PER_LINE = 40


def prompt(templates: Mapping[str, str], question: str, steps: Sequence[Piece], answer: str) -> Messages:
    """Shown in the reply's own tags, as in the paper, steps are copied by small models instead of judged."""
    tagged: list[Piece] = []
    numbered: list[Piece] = []
    for number, step in enumerate(steps, 1):
        tagged += [SharedText(("</step>\n" if tagged else "") + f'<step i="{number}">'), *_inert(step)]
        numbered += [SharedText(("\n" if numbered else "") + f"[{number}] "), *_inert(step)]
    fields: dict[str, Field] = {
        "problem": _inert(question),
        "steps": [*tagged, SharedText("</step>")],
        "numbered_steps": numbered,
        "answer": _inert(answer),
        "count": [SharedText(len(steps))],
    }
    return render(templates["verifier"], fields)


def _inert(piece: Piece) -> list[Piece]:
    """The piece with any step tag escaped, so that it is not taken for one of the prompt's own."""
    source, start, end = piece if isinstance(piece, Span) else (piece, 0, len(piece))
    pieces: list[Piece] = []
    for bracket in _OPENS_TAG.finditer(source, start, end):
        pieces += [Span(source, start, bracket.start()), SharedText("&lt;")]
        start = bracket.end()
    return [*pieces, Span(source, start, end)] if pieces else [piece]


def repair_prompt(template: str, first: Messages, kind: str, count: int) -> Messages:
    """The same prompt and one more line. Shown its own reply, a model tends to write it again."""
    fields = {"fault": SharedText(KINDS[kind].cause), "count": SharedText(count)}
    line = [piece for message in render(template, fields) for piece in message.pieces]
    last = max((k for k, message in enumerate(first) if message.role != "assistant"), default=0)
    amended = Message(first[last].role, (*first[last].pieces, SharedText("\n\n"), *line))
    return (*first[:last], amended, *first[last + 1 :])


def constraint(count: int) -> str:
    """A regular expression for a whole reply.

    A note may hold signs: where they are banned, a model that copies "20 - 8" is forced into the false
    label "20 -1". It may not end in an operator, after which a label would read as a number.
    """
    label = r"(\+1|0|-1)"
    note = rf"[^<\n]{{0,{LONGEST_NOTE}}}[^<>\n =+*/^\-]"
    lines = [f'<step i="{number}">{note} {label}</step>' for number in range(1, count + 1)]
    return r"\n".join([*lines, f"<step>FINAL ANSWER CHECK: {label}</step>", r"<answer>(\+1|-1)</answer>"])


def more_room(limit: int | None, count: int) -> int | None:
    """The token limit after a cut-off: twice as much to think in, and enough for every line."""
    return limit and 2 * limit + _TOKENS_PER_LINE * (count + 2)
