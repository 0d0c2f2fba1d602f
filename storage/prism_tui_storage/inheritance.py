"""Giving a fork its parent's journal."""

from collections.abc import Collection, Sequence
from pathlib import Path

import sqlalchemy as sa

from prism_tui_storage import formats, schema
from prism_tui_storage.records import FORMAT, NO_PROBLEM


def attach(connection: sa.Connection, parent: Path) -> None:
    connection.exec_driver_sql("ATTACH ? AS parent", (f"{parent.absolute().as_uri()}?mode=ro",))


def inherit(connection: sa.Connection, names: Sequence[str], without: Collection[str]) -> None:
    """Copy the attached parent's answered calls for these problems. Texts and calls keep their ids.

    Calls whose finish reason is among `without` are left behind.
    """
    run = connection.exec_driver_sql
    run("CREATE TEMP TABLE wanted (new INTEGER PRIMARY KEY, name TEXT)")
    run("INSERT INTO wanted VALUES (?, ?)", list(enumerate(names)))
    run("CREATE TEMP TABLE moved (old INTEGER PRIMARY KEY, new INTEGER)")
    run("INSERT INTO moved SELECT problem, new FROM wanted JOIN parent.problems USING (name)")
    run("INSERT INTO moved VALUES (?, ?)", (NO_PROBLEM, NO_PROBLEM))
    run("INSERT INTO main.texts SELECT * FROM parent.texts WHERE problem IS NULL")
    old = formats.format_of(connection, "parent") < FORMAT
    for table, condition in (
        (schema.texts, "1"),
        (schema.calls, "error IS NULL"),
        (schema.equivalences, "1"),
        (schema.events, "kind != 'warning'"),
    ):
        columns = ", ".join("new" if column.name == "problem" else f's."{column.name}"' for column in table.c)
        source = f"({formats.as_current(table, 'parent')})" if old else f"parent.{table.name}"
        run(
            f"INSERT INTO main.{table.name} SELECT {columns} "
            f"FROM {source} s CROSS JOIN moved ON old = problem WHERE {condition}"
        )
    for reason in without:
        run("DELETE FROM main.calls WHERE finish_reason = ?", (reason,))
    run(  # format 1 has no counts for these, which cost nothing
        "UPDATE main.calls SET prompt_tokens = 0, completion_tokens = 0 WHERE finish_reason = 'overflow'"
    )
    run("DELETE FROM main.events WHERE call IS NOT NULL AND call NOT IN (SELECT id FROM main.calls)")
    run("DELETE FROM main.call_totals")
    run("UPDATE main.experiment SET inherited_calls = (SELECT coalesce(max(id), 0) FROM main.calls)")


def questions(connection: sa.Connection) -> dict[tuple[int, str], int]:
    """The ids of the questions that `inherit` copied, by problem and text."""
    rows = connection.exec_driver_sql(
        "SELECT t.problem, t.body, t.id FROM parent.problems p JOIN main.texts t ON t.id = p.text"
    )
    return {(problem, body): id for problem, body, id in rows}
