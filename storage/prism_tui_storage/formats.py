"""Files of an earlier format: reading them as they are, and upgrading them.

Each column and table that format 1 lacks is declared once here, and both follow from that.
"""

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from prism_tui_storage import schema
from prism_tui_storage.records import FORMAT, Traits

_MAD = ("mad_debates",)
_PRISM = (
    "t_smc", "alpha", "eta", "clamp", "kappa", "arbitration", "near_tie", "move_perfect", "vote_clamped",
    "keep_sound_steps",
)  # fmt: skip
_TRAITS_IN_FORMAT_1 = {
    "prism": Traits(scored=True, weighted=True, settings=_PRISM),
    "zero-shot": Traits(single=True),
    "rsa": Traits(settings=("rsa_subset",)),
    "mad-conformist": Traits(settings=_MAD),
    "mad-follower": Traits(settings=("follower_ratio", *_MAD)),
    "step-labels": Traits(scored=True, labelling=True),
    "vanilla": Traits(masked=True, single=True),
    "rerank": Traits(masked=True),
    "prm-guided": Traits(masked=True, stepwise=True),
    "smc": Traits(masked=True, stepwise=True, weighted=True),
}
_IMPORTED = "json_extract(config, '$.imported')"
_BY_METHOD = " ".join(
    f"WHEN method = '{name}' THEN '{msgspec.json.encode(traits).decode()}'"
    for name, traits in _TRAITS_IN_FORMAT_1.items()
)

ADDED_COLUMNS: dict[sa.Table, dict[str, str]] = {
    schema.experiment: {"first_format": "1"},
    schema.runs: {
        "traits": f"""CASE WHEN {_IMPORTED} IS NOT NULL THEN '{{"scored":true}}'
            {_BY_METHOD} ELSE '{{}}' END""",
        "source": f"""CASE WHEN {_IMPORTED} IS NOT NULL THEN json_object('file', {_IMPORTED},
            'pick', json_extract(config, '$.source_pick'),
            'answers', json(iif(json_extract(config, '$.source_answers'), 'true', 'false'))) END""",
        "deployments": "'{}'",
    },
    schema.texts: {"parts": "NULL"},
    schema.problems: {"columns": "'{}'"},
    schema.calls: {
        "cached_tokens": "NULL",
        "stop_text": "NULL",
        "estimated": "0",
        "deployment": "0",
        "logprobs": "NULL",
    },
    schema.answers: {"estimated": "0", "cached_tokens": "NULL"},
}
"""Each with the SQL that gives its value for a row of format 1."""
ADDED_TABLES: tuple[sa.Table, ...] = (schema.events, schema.servers, schema.rollouts)


def format_of(connection: sa.Connection, database: str = "main") -> int:
    return int(connection.exec_driver_sql(f"PRAGMA {database}.user_version").scalar_one())


def as_current(table: sa.Table, database: str) -> str:
    """A query that reads a table of format 1 with today's columns."""
    added = ADDED_COLUMNS.get(table, {})
    old = table not in ADDED_TABLES
    values = (
        added.get(column.name, f'old."{column.name}"' if old else "NULL") + f' AS "{column.name}"'
        for column in table.c
    )
    return f"SELECT {', '.join(values)} " + (f"FROM {database}.{table.name} old" if old else "WHERE 0")


_OVERLAY = [
    f"CREATE TEMP VIEW {table.name} AS {as_current(table, 'main')}"
    for table in (*ADDED_COLUMNS, *ADDED_TABLES)
]


def overlay(connection: sa.Connection) -> None:
    """Make an old file look current on this connection, by temporary views that hide its tables."""
    if format_of(connection) < FORMAT:
        for statement in ("PRAGMA temp_store = MEMORY", *_OVERLAY):
            connection.exec_driver_sql(statement)


def upgrade(connection: sa.Connection) -> None:
    """Bring a file to today's format, in one transaction. No stored value changes."""
    if format_of(connection) == FORMAT:
        return
    run = connection.exec_driver_sql
    run("BEGIN IMMEDIATE")
    for table, added in ADDED_COLUMNS.items():
        for name, value in added.items():
            kind = table.c[name].type.compile(sqlite.dialect())
            constant = value in ("NULL", "0", "1", "'{}'")  # then no row is written again
            run(
                f'ALTER TABLE {table.name} ADD COLUMN "{name}" {kind} DEFAULT {value if constant else "NULL"}'
            )
            if not constant:
                run(f'UPDATE {table.name} SET "{name}" = {value}')
    schema.metadata.create_all(connection, ADDED_TABLES)
    for statement in schema.views():
        if "CREATE VIEW" in statement:
            run(f"DROP VIEW IF EXISTS {statement.partition('CREATE VIEW')[2].split()[0]}")
            run(statement)
    run(f"PRAGMA user_version = {FORMAT}")
    connection.commit()
