"""The report's tokens are a sum over the views, or are marked, whatever the server gets wrong."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

import prism_tui
from prism_tui_engine.scheduling import retries
from tests.support.harness import experiment, experiment_async, query, write_problems
from tests.support.scripted_server import completion, error, scripted

TRUE_MEAN = """SELECT 1.0 * sum(prompt_tokens + completion_tokens) / count(DISTINCT problem) AS tokens,
    max(estimated) AS estimated, min(prompt_tokens + completion_tokens IS NOT NULL) AS known
    FROM v_calls WHERE call IN (SELECT call FROM v_call_uses WHERE run = ?)"""


def answer(draws, chances):
    usage = {"usage": {"prompt_tokens": draws.randrange(99), "completion_tokens": draws.randrange(1, 999)}}
    solved = completion(rf"Step {draws.random()}. \boxed{{{draws.randrange(3)}}}")
    kinds = [
        solved | usage,
        solved,
        completion("Let me", finish="length") | usage,
        error(400, "This model's maximum context length is 8192 tokens"),
        error(503, "busy"),
    ]
    return draws.choices(kinds, [1, *chances])[0]


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_overflows_cut_offs_retries_and_missing_usage(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.001)
    draws, path = random.Random(seed), tmp_path / "a.db"
    chances = [draws.choice([0, 0.1, 0.6]) for _ in range(4)]

    async def run():
        async with scripted() as server:
            server.answers += [answer(draws, chances) for _ in range(400)]
            dataset = str(write_problems(tmp_path / "p.jsonl", 3))
            settings = {"method": "vote,rsa,debate", "particles": 4, "depth": 2, "aggregator": "majority"}
            await experiment_async(path, base_url=server.url, model="m", dataset=dataset, **settings)

    asyncio.run(run())
    report = prism_tui.report(path)
    for row in report.data["runs"]:
        [truth] = query(path, TRUE_MEAN, row["run"])
        assert truth["known"] and not row["tokens_partial"]
        assert row["tokens"]["majority"] == pytest.approx(truth["tokens"])
        assert row["tokens_estimated"] == truth["estimated"]
    assert ("~" in str(report)) == any(row["tokens_estimated"] for row in report.data["runs"])


def test_an_old_overflow_without_counts_is_marked_and_a_fork_counts_it(tmp_path, server):
    whole = experiment(
        tmp_path / "a.db", server, method="vote,rsa", particles=4, depth=1, aggregator="majority"
    )
    with closing(sqlite3.connect(path := shutil.copy(whole, tmp_path / "old.db"))) as file, file:
        file.execute("UPDATE answers SET prompt_tokens = NULL WHERE run = 2 AND problem = 0")
        file.execute(
            "UPDATE calls SET prompt_tokens = NULL, completion_tokens = NULL, finish_reason = 'overflow' "
            "WHERE id = (SELECT max(call) FROM uses WHERE run = 2 AND problem = 0)"
        )
    report = prism_tui.report(path)
    assert [row["tokens_partial"] for row in report.data["runs"]] == [False, True]
    assert "(partial)" in str(report) and "1 of 4 results lack a count" in " ".join(str(report).split())
    [dataset] = report.data["datasets"]
    assert [point["name"] for point in dataset["frontier"]] == ["vote"] and not dataset["matched_votes"]
    fork = prism_tui.fork(path, tmp_path / "fork.db", offline=True, progress=False)
    assert not any(row["tokens_partial"] for row in fork.report().data["runs"])


def test_a_comparison_that_timed_out_is_said(tmp_path, server):
    path = experiment(tmp_path / "a.db", server, 1, method="vote", particles=2)
    assert "timed out" not in str(prism_tui.report(path))
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("INSERT INTO equivalences VALUES (0, '1', '9^9^9^9', NULL)")
    assert "1 comparison of answers timed out" in " ".join(str(prism_tui.report(path)).split())
