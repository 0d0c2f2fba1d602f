"""Polling an experiment's file for changes, by its date, so that an idle viewer makes few queries."""

import time
from contextlib import suppress
from pathlib import Path

from prism_tui_storage import presence
from prism_tui_storage.reader import Reader

TICK = 0.08  # seconds between looks at the file's date
ANYWAY = 2.0  # seconds between queries regardless: NFS caches dates, and a dead engine changes none


AT_WORK = ("running", "paused")  # the states of an engine that is alive


def _date(file: Path) -> float:
    with suppress(OSError):
        found = file.stat()
        return found.st_mtime if found.st_size else 0.0  # a reader may leave an empty log
    return 0.0


def changed_at(path: Path) -> float:
    """A live file's newest rows are in its write-ahead log."""
    return max(_date(path), _date(presence.beside(path, "-wal")))


class FileWatcher:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._files = (reader.path, presence.beside(reader.path, "-wal"))
        self._dates: list[float] = []
        self._due = 0.0
        self.engine_status = reader.engine_status()
        self.state = presence.state(self.engine_status)

    def look(self) -> bool:
        """Whether there is a new event, or the engine's state has changed."""
        dates, now = [_date(file) for file in self._files], time.monotonic()
        if dates == self._dates and now < self._due:
            return False
        # A commit touches the file just before it becomes visible, so a change is worth two queries.
        self._due = now + ANYWAY if dates == self._dates else now
        self._dates = dates
        before = self.engine_status.event, self.state
        self.engine_status = self._reader.engine_status()
        self.state = presence.state(self.engine_status)
        return (self.engine_status.event, self.state) != before
