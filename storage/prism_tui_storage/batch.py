"""Rows waiting to be written. A newer row replaces an older one with the same key."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from prism_tui_storage import schema
from prism_tui_storage.records import Row


class _Layout(NamedTuple):
    insert: str
    key: Callable[[Row], object]
    json_columns: list[int]


@cache
def _layout(record: type[Row]) -> _Layout:
    table = schema.TABLES[record]
    return _Layout(
        str(table.insert().prefix_with("OR REPLACE").compile(dialect=sqlite.dialect())),
        attrgetter(*(column.name for column in table.primary_key)),
        [index for index, column in enumerate(table.c) if isinstance(column.type, schema.Json)],
    )


def _values(row: Row, json_columns: list[int]) -> tuple[Any, ...]:
    values = list(msgspec.structs.astuple(row))
    for index in json_columns:
        if values[index] is not None:
            values[index] = msgspec.json.encode(values[index]).decode()
    return tuple(values)


class Batch:
    def __init__(self) -> None:
        self._rows: dict[type[Row], dict[object, Row]] = defaultdict(dict)

    def __bool__(self) -> bool:
        return bool(self._rows)

    def put(self, row: Row) -> None:
        self._rows[type(row)][_layout(type(row)).key(row)] = row

    def write(self, connection: sa.Connection) -> None:
        """Tuples go straight to the driver: Core's binding of each value would triple the cost."""
        for record, rows in self._rows.items():
            insert, _, json_columns = _layout(record)
            connection.exec_driver_sql(insert, [_values(row, json_columns) for row in rows.values()])

    def clear(self) -> None:
        self._rows.clear()
