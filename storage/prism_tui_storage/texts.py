"""Where one problem's rows go, with each of its texts stored once."""

from collections.abc import Callable, Hashable, Iterable
from typing import Protocol, TypeVar

from prism_tui_storage import records as r
from prism_tui_storage.pieces import JoinedText, Message, SharedText, Span, whole_texts
from prism_tui_storage.reader import Reader

R = TypeVar("R", bound=r.Row)


class Sink(Protocol):
    """Where one problem's rows go: a Writer, or an audit's Scratch."""

    def rows(self, record: type[R], **equal: object) -> list[R]: ...
    def put(self, row: r.Row) -> None: ...
    def put_later(self, key: Hashable, make: Callable[[], r.Row]) -> None: ...
    def new_text(self, problem: int | None, body: str, parts: tuple[int, ...] | None = None) -> int: ...
    def shared_text(self, body: str) -> int: ...


class Texts:
    """One problem's texts, each stored once."""

    def __init__(self, writer: Sink, problem: int | None) -> None:
        self._writer, self._problem = writer, problem
        rows = writer.rows(r.TextRow, problem=problem)
        self.stored = whole_texts(rows)
        self._ids = {row.body: row.id for row in rows if not row.parts}
        # Kept apart, so that neither a reply nor a part is ever a joined text.
        self._joined = {self.stored.get(row.id): row.id for row in rows if row.parts}

    def id(self, body: str) -> int:
        if isinstance(body, SharedText):
            return self._writer.shared_text(body)
        if isinstance(body, JoinedText) and body not in self._ids:
            if body not in self._joined:
                parts = tuple(map(self.id, body.parts))
                self._joined[body] = self._writer.new_text(self._problem, "", parts)
            return self._joined[body]
        if body not in self._ids:
            self._ids[body] = self._writer.new_text(self._problem, body)
        return self._ids[body]

    def unkept(self, body: str) -> int:
        """Store a text that nothing will quote, without keeping it in memory."""
        return self._writer.new_text(self._problem, body)

    def forget(self, ids: Iterable[int]) -> None:
        """Drop stored texts from memory."""
        for id in ids:
            self._ids.pop(self.stored.pop(id), None)

    def prompt(self, messages: tuple[Message, ...]) -> r.StoredPrompt:
        def stored(piece: str | Span) -> r.StoredPiece:
            if isinstance(piece, Span):
                return self.id(piece.source), piece.start, piece.end - piece.start
            return self.id(piece)

        return tuple((message.role, tuple(map(stored, message.pieces))) for message in messages)


class ReplaySink:
    def __init__(self, reader: Reader, problem: int, *, with_decisions: bool = False) -> None:
        journal: list[type[r.Row]] = [r.TextRow, r.CallRow, r.EquivalenceRow]
        if with_decisions:
            journal += [
                r.TraceRow,
                r.VerificationRow,
                r.ReadingRow,
                r.ParticleRow,
                r.ArbitrationRow,
                r.AnswerRow,
            ]
        self._rows: list[r.Row] = [row for record in journal for row in reader.rows(record, problem=problem)]
        if apart := reader.rows(r.CallRow, problem=r.NO_PROBLEM):
            self._rows += [*apart, *reader.rows(r.TextRow, problem=None)]
        self._texts = whole_texts([row for row in self._rows if isinstance(row, r.TextRow)])

    def text(self, id: int) -> str:
        return self._texts.get(id, "")

    def rows(self, record: type[R], **equal: object) -> list[R]:
        own = (row for row in self._rows if isinstance(row, record))
        return [row for row in own if all(getattr(row, name) == value for name, value in equal.items())]

    def new_text(self, problem: int | None, body: str, parts: tuple[int, ...] | None = None) -> int:
        id = -1 - len(self._texts)
        self._texts[id] = "".join(map(self.text, parts)) if parts else body
        return id

    def shared_text(self, body: str) -> int:
        return self.new_text(None, body)

    def put(self, row: r.Row) -> None:
        pass

    def put_later(self, key: Hashable, make: Callable[[], r.Row]) -> None:
        pass
