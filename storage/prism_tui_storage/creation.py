"""Making a new experiment file. It appears whole or not at all, and never over another file."""

import os
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import sqlalchemy as sa

from prism_tui_storage import inheritance, schema
from prism_tui_storage import records as r
from prism_tui_storage.batch import Batch
from prism_tui_storage.connection import engine_for
from prism_tui_storage.errors import BadInput


class NewProblem(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def question(self) -> str: ...
    @property
    def gold(self) -> str | None: ...
    @property
    def details(self) -> dict[str, Any]: ...
    @property
    def columns(self) -> dict[str, Any]: ...


def check_free(path: Path) -> None:
    """Refuse a path that is taken or cannot be written."""
    if os.path.lexists(path):
        raise BadInput(f"{path} exists already, and is never overwritten; choose another --out")
    for suffix in ("-wal", "-journal"):
        if (stale := Path(f"{path}{suffix}")).exists():
            raise BadInput(f"{stale} is left from an earlier file of that name; remove it first")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BadInput(f"cannot write {path}: {folder} is not a folder that you may write to")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and give that file the name `path` if all goes well."""
    check_free(path)
    draft = path.with_name(f".{secrets.token_hex(6)}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        check_free(path)
        draft.rename(path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error
    except sa.exc.OperationalError as error:
        raise BadInput(f"cannot write {path}: {error.orig}") from error
    finally:
        draft.unlink(missing_ok=True)


def create(
    path: Path,
    experiment: r.ExperimentRow,
    runs: Iterable[r.RunRow],
    problems: Iterable[NewProblem],
    *,
    parent: Path | None = None,
    outdated: Sequence[inheritance.Outdated] = (),
) -> int:
    """With a `parent`, it starts with that one's journal. Returns how many of those calls were `outdated`."""
    with drafting(path) as draft, engine_for(draft, "rwc").begin() as connection:
        connection.exec_driver_sql(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        connection.exec_driver_sql(f"PRAGMA user_version = {r.FORMAT}")
        if parent:
            inheritance.attach(connection, parent)
        connection.exec_driver_sql("BEGIN")
        schema.metadata.create_all(connection, checkfirst=False)
        problems = list(problems)
        views = schema.views(dict.fromkeys(name for problem in problems for name in problem.columns))
        for statement in (*schema.TRIGGERS, schema.SEARCH_INDEX, *views):
            connection.exec_driver_sql(statement)
        batch = Batch()
        for row in (experiment, r.EngineStatusRow(1, "stopped"), *runs):
            batch.put(row)
        batch.write(connection)
        if not parent:
            _add_problems(connection, problems, {})
            return 0
        left = inheritance.inherit(connection, [problem.name for problem in problems], outdated)
        _add_problems(connection, problems, inheritance.questions(connection))
        inheritance.forget_verdicts(connection)
        return left


def _add_problems(
    connection: sa.Connection, problems: list[NewProblem], inherited: dict[tuple[int, str], int]
) -> None:
    batch, last = Batch(), connection.scalar(sa.select(sa.func.max(schema.texts.c.id))) or 0
    for index, problem in enumerate(problems):
        text = inherited.get((index, problem.question), last + 1 + index)
        batch.put(r.TextRow(text, index, problem.question))
        batch.put(r.ProblemRow(index, problem.name, text, problem.gold, problem.details, problem.columns))
    batch.write(connection)
