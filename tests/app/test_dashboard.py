import asyncio
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from prism_tui.app.dashboard.screen import DashboardScreen
from prism_tui_storage import presence
from prism_tui_storage.queries.overview import FILTERS, ordered, overview, passing
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import ProblemRow, ProgressRow
from prism_tui_storage.writer import Writer
from tests.app.driving import SIZES, driving
from tests.support import steady_server
from tests.support.harness import experiment, paced_server, query, run_cli


def dashboard(reader, size=SIZES[0]):
    return driving(lambda app: app.push_screen(DashboardScreen(reader)), size)


def listed(user):
    return re.findall(r"^[ ▸](p\d{3}) ", user.text, re.MULTILINE)


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """Two methods, with slips and a verifier that often errs."""
    with paced_server(steady_server.SCRIPT, garble=0.05, slip=0.15, miss=0.5) as url:
        path = tmp_path_factory.mktemp("troubled") / "slips.db"
        settings = {"particles": 4, "depth": 3, "kappa": 1, "alpha": 0.9, "verifier_format": "strict"}
        return Reader(experiment(path, url, count=16, method="prism,vote", **settings))


@pytest.fixture
def writer(stored, tmp_path):
    """An engine's hold on a copy of the stored experiment."""
    writer = Writer(shutil.copy(stored.path, tmp_path / "live.db"))
    yield writer
    writer.close("stopped")


@pytest.mark.parametrize("size", SIZES)
async def test_the_dashboard_looks_as_it_did(stored, size):
    async with dashboard(stored, size) as user:
        user.matches("dashboard")
        await user.press("?")
        user.matches("help")


async def test_the_figures_are_those_of_the_views(troubled):
    sql = (
        "SELECT avg(correct) AS right, avg(score) AS score FROM v_particles WHERE run = 1 GROUP BY iteration"
    )
    means = query(troubled.path, sql)
    ess = query(troubled.path, "SELECT avg(ess) / 4 AS ess FROM v_resamples WHERE run = 1 GROUP BY iteration")
    async with dashboard(troubled, (140, 50)) as user:
        shown = " ".join(user.text.split())
    assert "● right " + " ".join(f"{mean['right']:.0%}" for mean in means) in shown
    assert "mean score " + " ".join(f"{mean['score']:.2f}" for mean in means) in shown
    assert "ESS/N " + " ".join(f"{mean['ess']:.2f}" for mean in ess) in shown


async def test_each_filter_lists_its_problems(troubled):
    rows = troubled.rows(ProgressRow, run=1)
    wanted = {
        "2": [row for row in rows if not row.correct],
        "3": [row for row in rows if any(row.right) and not row.right[-1]],
        "4": [row for row in rows if row.rescued],
        "5": [row for row in rows if row.collapsed],
        "6": [row for row in rows if row.failures],
    }
    async with dashboard(troubled, (140, 50)) as user:
        for key, own in wanted.items():
            await user.press(key)
            assert 0 < len(own) < len(rows)
            assert listed(user) == [f"p{row.problem:03}" for row in own]
            assert re.search(rf"▸{key}:\w+ {len(own)}\b", user.text)


def test_the_totals_count_what_the_filters_list(troubled):
    for run in troubled.runs:
        counts = overview(troubled, run).counts
        for name in FILTERS:
            found = len(ordered(troubled, run.run, name, "score"))
            assert counts.get(name, found) == passing(troubled, run.run, name) == found


async def test_sorting_by_key_and_by_click(troubled):
    right = {f"p{row.problem:03}": row.right[-1] for row in troubled.rows(ProgressRow, run=1)}
    async with dashboard(troubled, (140, 50)) as user:
        await user.press("s", "s")
        assert listed(user) == sorted(right, key=right.get)
        y, line = next((y, line) for y, line in enumerate(user.text.splitlines()) if "right↑" in line)
        await user.pilot.click(offset=(line.index("right↑"), y))
        await user.settle()
        assert listed(user) == sorted(right, key=lambda name: -right[name])


async def test_another_run_keeps_the_problem_and_enter_opens_it(troubled):
    async with dashboard(troubled) as user:
        await user.press("j", "j", "]")
        assert "slips › vote" in user.text and "▸p002" in user.text
        await user.press("enter")
        assert user.screen_name == "ProblemScreen" and "p002" in user.text and "vote" in user.text


async def test_a_new_event_and_the_servers_gauges_appear(writer):
    async with dashboard(Reader(writer.path)) as user:
        writer.put(replace(writer.rows(ProgressRow, problem=1)[0], phase="propose", iteration=3))
        gauges = {"open": 40, "limit": 256, "waiting": 7, "kv_cache": 0.64, "gpu": 0.98}
        writer.beat(gauges=gauges, done=0.5, seconds_left=75, tokens_per_second=1200)
        writer.commit()
        await user.until("t3 propose")
        for part in ("● live", "11/12 problems", "01:15 left", "1,200 tokens/s", "7 queued", "64%", "98%"):
            assert part in user.text


async def test_pause_is_at_once_and_stop_is_asked_about(writer):
    async with dashboard(Reader(writer.path)) as user:
        orders = []
        for keys in (["p"], ["p"], ["X", "enter"], ["X", "y"], ["p"], ["X", "y"], ["X", "y"], ["p"]):
            await user.press(*keys)
            orders.append(presence.standing_order(writer.path))
    assert orders == ["pause", "", "", "drain", "", "drain", "stop", "stop"]


async def test_a_dead_engine_is_shown_as_dead_and_takes_no_orders(writer):
    async with dashboard(Reader(writer.path)) as user:
        writer.beat(pid=2**22 + 1)
        writer.commit()
        await user.until("✗ dead")
        await user.press("p")
        assert "prism-tui resume" in user.text and not presence.standing_order(writer.path)


async def test_a_copy_without_its_log_says_what_is_missing(writer, tmp_path):
    writer.beat(pid=2**22 + 1)
    writer.commit()
    assert "left behind" not in await first_look(writer.path)
    with closing(sqlite3.connect(writer.path)) as connection:
        connection.execute("PRAGMA wal_checkpoint")
    assert "sent.db-wal that was left behind" in await first_look(
        shutil.copy(writer.path, tmp_path / "sent.db")
    )


async def test_the_highlighted_problem_is_explained(troubled):
    async with dashboard(troubled, (140, 40)) as user:
        await user.press("3")
        row = next(row for row in troubled.rows(ProgressRow, run=1) if row.lost)
        populations = re.findall(r"^ t\d +([●×!_]{4})", user.text, re.MULTILINE)
        assert len(populations) == 4 and "●" not in populations[-1]
        assert f"gold {troubled.rows(ProblemRow, problem=row.problem)[0].gold} " in user.text


async def test_watching_leaves_the_engine_free_to_finish_its_file(stored, tmp_path):
    writer = Writer(shutil.copy(stored.path, tmp_path / "live.db"))
    async with dashboard(Reader(writer.path)) as user:
        await user.press("2", "s", "1", "enter", "escape")
        writer.close("finished")
        await user.until("✓ finished")
    assert [path.name for path in tmp_path.iterdir()] == ["live.db"]


def test_a_failing_verifier_is_warned_of(tmp_path):
    with paced_server(steady_server.SCRIPT, garble=1, seed=2) as url:
        path = experiment(
            tmp_path / "x.db", url, count=2, depth=1, verifier_max_tokens=5, verifier_format="strict"
        )
    assert "verifier replies failed" in asyncio.run(first_look(path))


def test_a_fork_names_its_parent_and_its_departure(server, tmp_path):
    parent = experiment(tmp_path / "parent.db", server, count=2, depth=1)
    assert run_cli("fork", parent, "--out", tmp_path / "fork.db", "--set", "t_smc=0.2").returncode == 0
    assert "Fork of parent.db, first departing (D) at p000, iteration 1" in asyncio.run(
        first_look(tmp_path / "fork.db")
    )
    parent.unlink()
    assert "which is no longer there" in asyncio.run(first_look(tmp_path / "fork.db"))


async def first_look(path):
    async with dashboard(Reader(path)) as user:
        return " ".join(user.text.split())
