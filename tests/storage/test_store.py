import json
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from prism_tui_storage import presence
from prism_tui_storage import records as r
from prism_tui_storage.errors import BadInput
from prism_tui_storage.reader import Reader
from prism_tui_storage.writer import Writer
from tests.support.harness import experiment, query

CONTRACT = {
    "v_runs": "run method status config",
    "v_particles": "run problem iteration slot parent_slot text answer correct verdict score "
    "clamped_score weight",
    "v_steps": "run problem iteration slot step text label note",
    "v_resamples": "run problem iteration ess resampled u drawn ancestors",
    "v_moves": "run problem iteration slot kind score proposal_score probability u accepted",
    "v_arbitrations": "run problem iteration slot_a slot_b verdict",
    "v_calls": "call problem role prompt reply reasoning finish_reason error "
    "prompt_tokens completion_tokens seconds",
    "v_call_uses": "run problem iteration slot call purpose",
    "v_answers": "run problem aggregator answer correct",
}


@pytest.fixture(scope="module")
def file(tmp_path_factory, server):
    return experiment(tmp_path_factory.mktemp("store") / "odd name?#%é.db", server, 10)


@pytest.mark.parametrize("view", CONTRACT)
def test_the_views_keep_their_columns(file, view):
    names = [row["name"] for row in query(file, f"PRAGMA table_info({view})")]
    assert names[: len(CONTRACT[view].split())] == CONTRACT[view].split()


def test_a_file_keeps_to_its_size_limit(file):
    [limit] = query(file, "SELECT 2 * sum(length(reply)) + 1500 * count(*) AS bytes FROM v_calls")
    assert file.stat().st_size <= limit["bytes"]


def test_plain_sql_gives_back_each_prompt_whatever_its_script(tmp_path, server):
    question = "Žádost 数 😀 {{answer}}\n[user]\nStart with 5. Add 1. Add 2. What is the result?"
    (tmp_path / "p.jsonl").write_text(json.dumps({"problem": question, "answer": "8"}))
    file = experiment(
        tmp_path / "a.db", server, dataset=str(tmp_path / "p.jsonl"), move_perfect=True, depth=1
    )
    reader, rows = Reader(file), query(file, "SELECT call, role, prompt FROM v_calls")
    assert {row["role"] for row in rows} >= {"generator", "verifier", "iterator"}
    for row in rows:
        messages = reader.call(row["call"]).messages
        assert row["prompt"] == "\n\n".join(f"[{message.role}]\n{message.text}" for message in messages)
        assert question in messages[-1].text


def test_the_running_totals_equal_the_rows(file):
    reader = Reader(file)
    right = query(file, "SELECT sum(correct) AS n FROM v_particles GROUP BY iteration ORDER BY iteration")
    assert [total.right for total in reader.rows(r.TallyTotal)] == [row["n"] for row in right]
    [tokens] = query(file, "SELECT sum(completion_tokens) AS n FROM v_calls")
    assert sum(total.completion_tokens for total in reader.rows(r.CallTotal)) == tokens["n"]
    assert {t.phase: t.count for t in reader.rows(r.ProgressTotal) if t.count} == {"finished": 10}


def edited(file, copy, statement):
    with closing(sqlite3.connect(shutil.copy(file, copy))) as connection, connection:
        connection.execute(statement)
    return copy


def test_foreign_damaged_and_newer_files_get_a_clear_message(file, tmp_path):
    (tmp_path / "text.db").write_text("not a database, but long enough to be read as one")
    (tmp_path / "cut.db").write_bytes(file.read_bytes()[:20_000])
    cases = {
        tmp_path / "none.db": "no such file",
        tmp_path / "text.db": "not an experiment",
        tmp_path / "cut.db": "damaged",
        edited(file, tmp_path / "other.db", "PRAGMA application_id = 0"): "not an experiment",
        edited(file, tmp_path / "newer.db", "PRAGMA user_version = 99"): "newer prism-tui",
        edited(file, tmp_path / "json.db", "UPDATE runs SET config = '{'"): "damaged",
    }
    for path, message in cases.items():
        with pytest.raises(BadInput, match=message):
            Reader(path)


@pytest.mark.parametrize("table", ["traces", "verifications", "texts", "runs"])
def test_missing_rows_are_reported_as_damage(file, tmp_path, table):
    with pytest.raises(BadInput, match="damaged"):
        reader = Reader(edited(file, tmp_path / "a.db", f"DELETE FROM {table}"))
        reader.history(1, 0)
        reader.call(1)


def test_two_writers_cannot_hold_one_file(file, tmp_path):
    path = shutil.copy(file, tmp_path / "a.db")
    (tmp_path / "link.db").symlink_to(path)
    writer = Writer(path)
    with pytest.raises(BadInput, match="another engine"):
        Writer(tmp_path / "link.db")
    writer.close("finished")


def test_a_fresh_heartbeat_from_another_host_keeps_a_writer_out(file, tmp_path):
    beating = "UPDATE pulse SET status = 'running', host = 'other', heartbeat = strftime('%s', 'now') - {}"
    with pytest.raises(BadInput, match="another host"):
        Writer(edited(file, tmp_path / "a.db", beating.format(5)))
    Writer(edited(file, tmp_path / "b.db", beating.format(500))).close("finished")


@pytest.mark.parametrize(
    ("kind", "wal"), [("ext4", True), ("nfs4", False), ("lustre", False), ("fuse.new", False)]
)
def test_wal_is_used_only_on_a_local_disk(file, tmp_path, monkeypatch, kind, wal):
    mounts = [
        SimpleNamespace(mountpoint=str(tmp_path), fstype=kind),
        SimpleNamespace(mountpoint="/", fstype="xfs"),
    ]
    monkeypatch.setattr(presence.psutil, "disk_partitions", lambda all: mounts)
    writer = Writer(shutil.copy(file, tmp_path / "a.db"))
    assert (tmp_path / "a.db-wal").exists() is wal
    assert Reader(tmp_path / "a.db").engine_status().status == "running"
    writer.close("finished")
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]
