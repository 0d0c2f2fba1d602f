"""What a person does to a call or a problem is stored, and resume, audit and the report agree on it."""

import asyncio
import json

import pytest

import prism_tui
from prism_tui_storage import live, presence
from prism_tui_storage.live import Steer
from tests.engine.running.test_long_calls import count, run
from tests.support.harness import query, write_problems


async def a_call(path):
    """One that is well under way."""
    while True:
        await asyncio.sleep(5)
        calls = (live.read_snapshot(path) or live.Snapshot()).calls
        if found := next((call for call in calls if call.spooled), None):
            return found


def steering(path, action):
    async def during(server):
        call = await a_call(path)
        live.steer(path, Steer(action, call.problem if action == "set-aside" else call.call))
        return call

    return during


def events(path):
    return [(row["kind"], row["call"]) for row in query(path, "SELECT * FROM v_events")]


def said(path):
    experiment = prism_tui.load(path)
    experiment.audit()
    return " ".join(str(experiment.report()).split())


def test_partial_text_can_be_read_and_leaves_nothing_behind(tmp_path):
    path = tmp_path / "a.db"

    async def during(server):
        call = await a_call(path)
        return call, live.read_text(path, call), count(path, f"call = {call.call}")

    call, text, stored = run(path, ["--median=6000"], during=during, count=1).beside
    [row] = query(path, "SELECT reasoning FROM v_calls WHERE call = ?", call.call)
    assert len(text) > 1000 and row["reasoning"].strip().startswith(text.strip()) and not stored
    assert (call.state, call.role, call.reasoning, call.tokens) == (
        "writing",
        "generator",
        len(text),
        len(text) / 4,
    )
    assert not live.folder(path).exists()


def test_a_retried_call_gets_another_seed_and_is_still_paid_for(tmp_path):
    stats = run(path := tmp_path / "a.db", ["--median=6000"], during=steering(path, "retry"))
    [old] = query(path, "SELECT * FROM v_calls WHERE call = ?", stats.beside.call)
    assert stats.error is None and old["completion_tokens"] > 0 and old["reply"] is None
    assert count(path, f"seed = {old['seed']}") == 1
    assert events(path) == [("retried", stats.beside.call)]
    assert "had 1 call sent again" in said(path) and not query(path, "SELECT 1 FROM call_totals WHERE errors")
    assert "had 1 call sent again" in said(
        prism_tui.fork(path, tmp_path / "b.db", offline=True, progress=False)
    )


def test_a_call_keeps_its_first_id_through_an_outage(tmp_path):
    path = tmp_path / "a.db"

    async def during(server):
        call = await a_call(path)
        await asyncio.sleep(300)
        live.steer(path, Steer("give-up", call.call))

    run(path, ["--median=9000", "--outage-at=30", "--outage=600"], during=during)
    assert [kind for kind, _ in events(path)] == ["given-up"]


def test_a_call_that_is_given_up_has_no_answer(tmp_path):
    stats = run(path := tmp_path / "a.db", ["--median=6000"], during=steering(path, "give-up"))
    assert stats.error is None and events(path) == [("given-up", stats.beside.call)]
    assert len(query(path, "SELECT 1 FROM v_particles WHERE iteration = 0 AND answer IS NULL")) == 1
    assert "gave up 1 call" in said(path)


def test_a_problem_that_is_set_aside_stays_so_until_it_is_restored(tmp_path):
    stats = run(path := tmp_path / "a.db", ["--median=6000"], during=steering(path, "set-aside"))
    name = f"p{stats.beside.problem:03}"
    assert stats.error is None and not query(path, "SELECT 1 FROM v_answers WHERE problem = ?", name)
    assert f"set aside 1 problem, among those unfinished: {name}" in said(path)
    assert prism_tui.load(path).status()["set_aside"] == [name]
    assert f"--restore PROBLEM: {name}" in repr(prism_tui.load(path))
    assert run(path, resume=True).written == 0
    run(path, resume=True, orders=[Steer("restore", stats.beside.problem)])
    assert query(path, "SELECT 1 FROM v_answers WHERE problem = ?", name) and "set aside" not in said(path)


@pytest.mark.parametrize(("order", "loses"), [("drain", False), ("stop", True)])
def test_a_stop_can_let_open_calls_finish(tmp_path, order, loses):
    path = tmp_path / "a.db"

    async def during(server):
        await a_call(path)
        presence.give_order(path, order)

    stats = run(path, ["--median=6000"], during=during)
    assert stats.error.startswith("stopped") and bool(stats.discarded) == loses


def test_prompts_that_are_always_refused_hold_nothing_up(tmp_path):
    lines = write_problems(tmp_path / "p.jsonl", 5).read_text().splitlines()
    refuse = [f"--refuse={json.loads(line)['problem']}" for line in lines[:3]]
    stats = run(path := tmp_path / "a.db", refuse, count=5)
    answers = query(path, "SELECT problem, answer FROM v_answers WHERE aggregator = 'majority' ORDER BY 1")
    assert stats.error is None and [row["answer"] is None for row in answers] == [True] * 3 + [False] * 2
    assert "against our policy" in query(path, "SELECT note FROM v_events WHERE kind = 'refused'")[0]["note"]
    assert "The server refused" in said(path)
    assert not run(path, refuse, count=5, resume=True).requests


def test_a_server_that_refuses_everything_is_an_error_and_no_result(tmp_path):
    stats = run(path := tmp_path / "a.db", ["--refuse="])
    assert "against our policy" in stats.error and not query(path, "SELECT 1 FROM v_answers")
