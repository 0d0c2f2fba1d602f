"""What becomes of a file that is read, moved or deleted while its engine writes it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import prism_tui
from prism_tui_storage import writer as writing
from prism_tui_storage.checkpoints import leave_wal
from prism_tui_storage.errors import Unfinished
from prism_tui_storage.queries.overview import wrong_total
from prism_tui_storage.reader import Reader
from prism_tui_storage.writer import Writer


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "on_local_disk", lambda path: True)
    monkeypatch.setattr(writing, "leave_wal", lambda connection, seconds: leave_wal(connection, 0))
    (tmp_path / "runs").mkdir()
    return Path(shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path / "runs/a.db"))


def test_a_file_is_not_called_saved_until_its_log_is_folded_in(path, tmp_path):
    writer = Writer(path)
    assert "Being written" in repr(prism_tui.load(path))
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as other:
        cursor = other.execute("SELECT * FROM texts")
        paid_for = writer.new_text(0, "a reply")
        writer.close("finished")
        said = repr(prism_tui.load(path))
        assert ("Saved" in said, "a.db-wal" in said) == (False, True)
        cursor.close()
    assert Path(f"{path}-wal").stat().st_size
    later = prism_tui.load(path)
    assert list(path.parent.iterdir()) == [path]
    assert Reader(Path(shutil.copy(path, tmp_path))).text(paid_for) == "a reply"
    assert "Saved as" in repr(later)


def test_an_idle_reader_does_not_keep_a_file_from_being_whole(path, tmp_path):
    writer = Writer(path)
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as other:
        other.execute("SELECT * FROM texts").fetchall()
        paid_for = writer.new_text(0, "a reply")
        writer.close("finished")
        assert "Saved as" in repr(prism_tui.load(path))
        assert Reader(Path(shutil.copy(path, tmp_path))).text(paid_for) == "a reply"


@pytest.mark.parametrize("shared_disk", [False, True])
@pytest.mark.parametrize(
    ("mishap", "place"),
    [
        (lambda path: path.rename(path.with_name("b.db")), "runs/b.db"),
        (lambda path: path.parent.rename(path.parent.with_name("old")), "old/a.db"),
        (Path.unlink, "runs/a-rescued-1.db"),
        (lambda path: shutil.rmtree(path.parent), "runs/a-rescued-1.db"),
    ],
    ids=["renamed", "folder renamed", "deleted", "folder deleted"],
)
def test_a_moved_file_stops_the_run_and_loses_no_call(path, tmp_path, mishap, place, shared_disk):
    writer = Writer(path, shared_disk=shared_disk)
    before = writer.new_text(0, "before")
    writer.commit_journal()
    mishap(path)
    after = writer.new_text(0, "after")
    with pytest.raises(Unfinished, match="moved or deleted"):
        writer.commit(index=True)
    with pytest.raises(Unfinished, match=f"moved or deleted.*is in .*{place}"):
        writer.close("unfinished")
    reader = Reader(Path(shutil.copy(tmp_path / place, tmp_path / "alone.db")))
    assert reader.texts([before, after]) == {before: "before", after: "after"}
    assert (reader.engine_status().status, wrong_total(reader) or None) == ("unfinished", None)
    assert not list(tmp_path.glob("*/*-wal"))
