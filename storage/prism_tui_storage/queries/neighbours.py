"""Finding the next problem that ended wrong."""

import sqlalchemy as sa

from prism_tui_storage import schema
from prism_tui_storage.reader import Reader


def next_wrong(reader: Reader, run: int, problem: int, *, backwards: bool = False) -> int | None:
    """The nearest problem after this one that ended wrong in a run."""
    progress = schema.progress.c
    beyond = progress.problem < problem if backwards else progress.problem > problem
    query = sa.select(progress.problem).where(beyond, progress.run == run, progress.correct.is_(False))
    order = progress.problem.desc() if backwards else progress.problem
    with reader.snapshot() as connection:
        found: int | None = connection.scalar(query.order_by(order).limit(1))
    return found
