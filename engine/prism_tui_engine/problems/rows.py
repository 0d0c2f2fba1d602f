"""A row of a user's file, whatever its format: loosely named columns, and values kept as typed."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct

from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import storable

MAX_ROW = 64_000_000  # characters
MAX_VALUES = 5_000_000  # in one row; each takes far more memory than its text
MAX_NESTING = 100

_TWICE = object()


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """`Gold Answer ` and `gold_answer` are one column."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


class InputRow(Struct, frozen=True):
    where: str  # such as "problems.csv, line 7"
    fields: dict[str, Any]
    decimal_commas: bool = False  # from a file with semicolons, where 3,75 may mean 3.75

    @classmethod
    def of(cls, where: str, cells: Iterable[tuple[str, Any]], *, decimal_commas: bool = False) -> "InputRow":
        fields: dict[str, Any] = {}
        for name, value in cells:
            key = column_key(name)
            fields[key] = value if fields.get(key, value) is value or fields[key] == value else _TWICE
        return cls(where, fields, decimal_commas)

    def fault(self, cause: str) -> BadInput:
        return BadInput(f"{self.where}: {cause}")

    def column(self, names: Iterable[str]) -> str | None:
        """The first of `names` that this row has."""
        return next((name for name in names if name in self.fields), None)

    def value(self, column: str | None) -> Any:
        value = self.fields.get(column) if column else None
        if value is _TWICE:
            raise self.fault(f"two columns are named {column!r}, and they differ; rename one")
        return value

    def text(self, column: str | None) -> str | None:
        """None for a blank. Text pasted from a Mac or a web page reads as if it had been typed."""
        text = self.as_text(self.value(column), column).replace("\xa0", " ")
        return unicodedata.normalize("NFC", text).strip() or None

    def as_text(self, value: Any, column: str | None) -> str:
        if isinstance(value, str):
            return storable(value)
        if value is None or value != value:  # NaN is how pandas writes a blank
            return ""
        if isinstance(value, int | float | Decimal):
            return str(value).lower()
        kind = "an object" if isinstance(value, Mapping) else f"a {type(value).__name__}"
        raise self.fault(f"{column!r} holds {kind} where text is expected")

    def columns(self) -> str:
        return ", ".join(repr(name[:40]) for name in list(self.fields)[:30]) or "none"
