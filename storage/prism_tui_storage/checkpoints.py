"""Folding the write-ahead log into its file, so that the file stands alone."""

import time
from pathlib import Path

import sqlalchemy as sa

from prism_tui_storage.connection import cause, engine_for
from prism_tui_storage.presence import beside


def checkpoint(connection: sa.Connection, seconds: float) -> bool:
    """Whether the file now holds all of the log. A reader in the middle of an older query prevents that."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {seconds * 1000:.0f}").close()
    busy, logged, folded = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
    return bool(not busy or 0 <= logged == folded)


def leave_wal(connection: sa.Connection, seconds: float) -> bool:
    """Whether the file is whole. To be rid of its side files too, it needs a moment with no reader."""
    whole, deadline = checkpoint(connection, seconds), time.monotonic() + seconds
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE").close()
            return True
        except sa.exc.OperationalError as error:
            if not cause(error).startswith("SQLITE_BUSY"):
                raise
        if time.monotonic() >= deadline:
            return whole
        time.sleep(0.005)


def fold_in(path: Path) -> bool:
    """For a file whose engine has gone. No row changes. Returns whether the file is whole."""
    try:
        if not beside(path, "-wal").stat().st_size:
            return True
        with engine_for(path, "rw").connect() as connection:
            return leave_wal(connection, 0)
    except FileNotFoundError:
        return True
    except (OSError, sa.exc.DBAPIError):
        return False
