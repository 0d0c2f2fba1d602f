"""Finding a phrase in an experiment's texts. The phrase is text, never a query language.

The index knows whole words only, and no signs, so it merely proposes texts; a pattern decides.
A scan of all texts follows, for parts of words, bare signs, and what a live run has yet to index.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import sqlalchemy as sa

from prism_tui_storage import records as r
from prism_tui_storage import schema
from prism_tui_storage.pieces import storable
from prism_tui_storage.reader import Reader

LONGEST = 200  # characters in a phrase
PROPOSED = 40  # texts taken from the index at once
SCANNED = 4000  # texts scanned at once, so that a writer is never held back for long
AROUND = 300  # characters kept on either side of a match

_SPACES = " \n\r\t"
_TOKEN = re.compile(rf"[^\W_]+|[^{_SPACES}]")
_index = sa.table("search", sa.column("rowid"), sa.column("body"))
_texts = schema.texts.c

Kind = Literal["problem", "trace", "notes", "reasoning", "reply", "prompt"]


class Hit(msgspec.Struct, frozen=True):
    """The first match in one text."""

    text: int
    problem: int
    name: str  # the problem's
    kind: Kind
    before: str
    found: str
    after: str


class Progress(msgspec.Struct, frozen=True):
    hits: list[Hit]  # the new ones
    scanned: float | None  # the share of all texts; None while the index is being read


def pattern(phrase: str, *, whole_words: bool = False) -> re.Pattern[str]:
    """Case is ignored, and so is spacing, except between two words."""
    tokens, source = _TOKEN.findall(phrase), ""
    for before, token in zip(["", *tokens], tokens, strict=False):
        gap = f"[{_SPACES}]" + ("+" if before.isalnum() and token.isalnum() else "*")
        source += (gap if before else "") + re.escape(token)
    if whole_words:
        source = rf"(?<![^\W_]){source}" if tokens[0].isalnum() else source
        source = rf"{source}(?![^\W_])" if tokens[-1].isalnum() else source
    return re.compile(source, re.IGNORECASE)


def search(reader: Reader, phrase: str) -> Iterator[Progress]:
    """In short steps, with no connection held between them. Whole words come first."""
    phrase = storable(phrase[:LONGEST])
    if not (tokens := _TOKEN.findall(phrase)):
        return
    named = [_by_name(reader, problem) for problem in reader.rows(r.ProblemRow, name=phrase.strip())]
    seen = {hit.text for hit in named}
    if named:
        yield Progress(named, None)
    if words := [token for token in tokens if token.isalnum()]:
        whole = pattern(phrase, whole_words=True)
        for texts in _indexed(reader, words, tokens):
            hits = _hits(reader, [text for text in texts if text.id not in seen], whole)
            seen.update(hit.text for hit in hits)
            yield Progress(hits, None)
    anywhere = pattern(phrase)
    for texts, scanned in _scan(reader, tokens):
        yield Progress(_hits(reader, [text for text in texts if text.id not in seen], anywhere), scanned)


def _by_name(reader: Reader, problem: r.ProblemRow) -> Hit:
    question = reader.text(problem.text)[:AROUND]
    return Hit(problem.text, problem.problem, problem.name, "problem", "", problem.name, f" {question}")


def _holding(tokens: Sequence[str]) -> Sequence[sa.ColumnElement[bool]]:
    """Tests that every match passes, the cheaper first. LIKE knows the cases of ASCII letters only."""

    def literal(sign: str) -> str:
        if sign in "%_/":
            return f"/{sign}"
        return sign if sign.isascii() or sign.lower() == sign.upper() else "_"

    parts = ["".join(map(literal, token)) for token in tokens]
    squeezed: sa.ColumnElement[str] = _texts.body
    for space in _SPACES:
        squeezed = sa.func.replace(squeezed, space, "")
    in_order = _texts.body.like(f"%{'%'.join(parts)}%", escape="/")
    return [in_order, squeezed.like(f"%{''.join(parts)}%", escape="/")][: len(parts)]


def _indexed(reader: Reader, words: Sequence[str], tokens: Sequence[str]) -> Iterator[list[r.TextRow]]:
    query = sa.select(_index.c.rowid).where(_index.c.body.match(f'"{" ".join(words)}"'))
    last, most = 0, PROPOSED
    while True:
        with reader.snapshot() as connection:
            ids = connection.scalars(query.where(_index.c.rowid > last).order_by("rowid").limit(most)).all()
            texts = reader.rows(r.TextRow, _texts.id.in_(ids), *_holding(tokens))
        yield texts
        if len(ids) < most:
            return
        last, most = ids[-1], PROPOSED if texts else 20 * PROPOSED


def _scan(reader: Reader, tokens: Sequence[str]) -> Iterator[tuple[list[r.TextRow], float]]:
    with reader.snapshot() as connection:
        end = connection.scalar(sa.select(sa.func.max(_texts.id))) or 0
    of_a_problem = _texts.problem + 0 >= 0  # the sum makes SQLite scan by id, and not by this index
    query = schema.texts.select().where(of_a_problem, *_holding(tokens))
    last = 0
    while last < end:
        stop = min(end, last + SCANNED)
        with reader.snapshot() as connection:
            window = query.where(_texts.id > last, _texts.id <= stop).order_by(_texts.id).limit(PROPOSED)
            texts = [r.TextRow(*row) for row in connection.execute(window)]
            following = connection.scalar(sa.select(sa.func.min(_texts.id)).where(_texts.id > stop))
        last = texts[-1].id if len(texts) == PROPOSED else following - 1 if following else end
        yield texts, min(1.0, last / end)


def _hits(reader: Reader, texts: Sequence[r.TextRow], phrase: re.Pattern[str]) -> list[Hit]:
    found = [(text, match) for text in texts if (match := phrase.search(text.body))]
    if not found:
        return []
    problems, ids = {text.problem for text, _ in found}, [text.id for text, _ in found]
    kinds: dict[int, Kind] = {}
    with reader.snapshot() as connection:
        named = reader.rows(r.ProblemRow, schema.problems.c.problem.in_(problems))
        homes: dict[Kind, sa.Column[int]] = {
            "problem": schema.problems.c.text,
            "trace": schema.traces.c.text,
            "notes": schema.verifications.c.notes_text,
            "reasoning": schema.calls.c.reasoning,
            "reply": schema.calls.c.reply,
        }
        for kind, column in homes.items():
            if left := [id for id in ids if id not in kinds]:
                query = sa.select(column).where(column.table.c.problem.in_(problems), column.in_(left))
                kinds |= dict.fromkeys(connection.scalars(query), kind)
    names = {problem.problem: problem.name for problem in named}
    return [
        Hit(
            text=text.id,
            problem=text.problem,
            name=names[text.problem],
            kind=kinds.get(text.id, "prompt"),
            before=text.body[max(0, match.start() - AROUND) : match.start()],
            found=match[0],
            after=text.body[match.end() : match.end() + AROUND],
        )
        for text, match in found
        if text.problem is not None and text.problem in names
    ]
