"""A table of plain text, and how numbers are written in its cells."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

UNKNOWN = "–"


class Table(Struct, frozen=True):
    name: str  # for its file, such as `net-flip`
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    labels: int = 1  # the first so many columns hold words, and the rest numbers


def pruned(table: Table) -> Table:
    """Without the columns of which nothing is known."""
    kept = [k for k in range(len(table.header)) if any(row[k] != UNKNOWN for row in table.rows)]
    return replace(
        table, header=[table.header[k] for k in kept], rows=[[row[k] for k in kept] for row in table.rows]
    )


def number(value: float | None, form: str = ".2f") -> str:
    return UNKNOWN if value is None else format(value, form.replace(".", "z.").replace(",z", "z,"))


def percent(share: float | None, form: str = ".1f") -> str:
    return number(None if share is None else 100 * share, form)


def share(value: float | None) -> str:
    """`percent` with its sign, for a sentence or a column of mixed units."""
    return UNKNOWN if value is None else f"{percent(value)}%"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
