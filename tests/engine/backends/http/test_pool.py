import asyncio

import pytest
from yarl import URL

from prism_tui_engine.backends.http import pool
from prism_tui_engine.core.calls import BackendError
from tests.support.scripted_server import ask, backend_at, error, scripted


def problems_seen(server):
    return sorted(body["priority"] for body in server.bodies)


async def attempts(backend, problem):
    for attempt in range(1, 10):
        try:
            await backend.complete(ask(problem=problem))
        except BackendError:
            continue
        return attempt
    pytest.fail("no attempt succeeded")


async def test_problems_are_spread_evenly_and_each_stays_with_one_server():
    async with scripted("vllm") as a, scripted("vllm") as b, backend_at(a.url, b.url) as backend:
        await asyncio.gather(*(backend.complete(ask(problem=problem)) for problem in range(8)))
        for problem in reversed(range(8)):
            await backend.complete(ask(problem=problem))
    assert problems_seen(a) == [0, 0, 2, 2, 4, 4, 6, 6]
    assert problems_seen(b) == [1, 1, 3, 3, 5, 5, 7, 7]


async def test_the_next_attempt_goes_elsewhere_and_a_failing_server_is_soon_left_alone():
    async with scripted() as a, scripted() as b, backend_at(a.url, b.url) as backend:
        a.answers += [error(500, "boom") for _ in range(20)]
        assert [await attempts(backend, problem) for problem in range(6)] == [2, 2, 2, 1, 1, 1]


async def test_a_server_that_was_down_at_the_start_joins_later(monkeypatch):
    monkeypatch.setattr(pool, "_REST", 0)
    notes = []
    async with scripted() as down:
        pass
    async with scripted() as up, backend_at(down.url, up.url, notify=notes.append) as backend:
        assert "cannot reach" in notes[0]
        assert max(await asyncio.gather(*(attempts(backend, problem) for problem in range(10)))) == 2
        async with scripted("vllm", URL(down.url).port) as back:
            await backend.complete(ask(problem=11))
    assert problems_seen(back) == [11]
