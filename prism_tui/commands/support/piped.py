"""Input for the commands that answer JSONL line by line."""

import sys
from collections.abc import Iterator

from prism_tui_engine.problems.files import read_json_lines
from prism_tui_engine.problems.rows import InputRow
from prism_tui_storage.errors import BadInput


def piped_rows(command: str, example_file: str, *needed: str) -> Iterator[InputRow]:
    if sys.stdin.isatty():
        raise BadInput(f"{command} reads standard input, as in: prism-tui {command} < {example_file}")
    for row in read_json_lines(sys.stdin.buffer, "standard input"):
        if not row.fields.keys() >= set(needed):
            raise row.fault(f"it needs {' and '.join(map(repr, needed))}, and has {row.columns()}")
        yield row
