"""SmolLM2-135M on a real llama-server."""

import json

import pytest

from prism_tui_engine.core.calls import CUT_OFF, OVERFLOW
from prism_tui_engine.verifiers.prompting import constraint
from tests.support.harness import query
from tests.support.real_servers import llama_server
from tests.support.scripted_server import ask, backend_at

pytestmark = [pytest.mark.optin, pytest.mark.timeout(1800)]
SMALL = ["--dataset", "demo", "--model", "smollm2", "--prompts", "small", "--max-tokens", "64"]


@pytest.fixture(scope="module")
def llama():
    with llama_server("--parallel", "4", "--ctx-size", "8192") as url:
        yield url


async def test_seeds_limits_and_gauges_work(llama):
    async with backend_at(llama, model="smollm2") as backend:
        _, a, b, c = [  # the first fills the prefix cache, which changes the arithmetic
            await backend.complete(ask("Tell a story.", seed=seed, temperature=1.5, max_tokens=8))
            for seed in (1, 1, 1, 2)
        ]
        assert a.content == b.content != c.content
        assert (a.finish_reason, a.completion_tokens) == (CUT_OFF, 8)
        assert await backend.gauges() == {"capacity": 4, "running": 0, "waiting": 0}
        assert (await backend.complete(ask("a " * 3000))).finish_reason == OVERFLOW


@pytest.mark.parametrize("extra", [{}, {"plain": True}])
async def test_a_begun_reply_is_continued_and_not_repeated(llama, extra):
    async with backend_at(llama, model="smollm2") as backend:
        reply = await backend.complete(ask("Count to ten.", begun="1, 2, 3, 4,", max_tokens=5, extra=extra))
    assert reply.content.startswith(" 5, 6")


@pytest.mark.parametrize("regex", [r'(?:"[é\]\\-]{1,300}\n){1,20}', r"\d{0,5000}x", constraint(200)], ids=len)
async def test_a_grammar_is_not_silently_dropped(llama, regex):
    async with backend_at(llama, model="smollm2") as backend:
        reply = await backend.complete(ask(regex=f"zq7{regex}", max_tokens=4, reasoning_effort="low"))
    assert reply.content.startswith("zq7")


def test_a_whole_experiment_finishes_and_passes_its_audit(llama, cli, tmp_path):
    options = ["--limit", 2, "--particles", 4, "--depth", 2, "--verifier", "arithmetic", "--keep-sound-steps"]
    done = cli("run", *SMALL, *options, "--verifier-max-tokens", 16, "--base-url", llama, "--out", "run.db")
    assert done.returncode == 0, done.stderr
    particles = query(tmp_path / "run.db", "SELECT text, answer FROM v_particles")
    assert len(particles) == 2 * 4 * 3 and any(particle["answer"] for particle in particles)
    assert cli("audit", "run.db").returncode == 0


@pytest.mark.parametrize(("mode", "attempts"), [("strict", 1), ("repair", 2), ("constrained", 1)])
def test_each_verifier_format_does_what_it_says(llama, cli, tmp_path, mode, attempts):
    """A model this small never keeps to the format unforced, and always does when constrained."""
    options = ["--limit", 1, "--particles", 2, "--depth", 0, "--verifier-format", mode]
    limit = 400 if mode == "constrained" else 100
    done = cli(
        "run", *SMALL, *options, "--verifier-max-tokens", limit, "--base-url", llama, "--out", "run.db"
    )
    assert done.returncode == 0, done.stderr
    rows = query(
        tmp_path / "run.db", "SELECT DISTINCT text, verdict FROM v_particles WHERE verdict != 'unanswered'"
    )
    assert rows and all((row["verdict"] == "failed") == (mode == "strict") for row in rows)
    failures = json.loads(cli("failures", "run.db", "--json").stdout)
    assert (failures["calls"], failures["failed"]) == (
        attempts * len(rows),
        len(rows) * (mode != "constrained"),
    )
    assert "ignored a constraint" not in done.stderr


def test_a_search_by_steps_adds_a_line_at_a_time(llama, cli, tmp_path):
    options = [
        "--limit",
        1,
        "--particles",
        4,
        "--verifier",
        "arithmetic",
        "--method",
        "beam",
        "--step-mark",
        r"\n",
    ]
    done = cli("run", *SMALL, *options, "--base-url", llama, "--out", "run.db")
    assert done.returncode == 0, done.stderr
    rows = query(tmp_path / "run.db", "SELECT iteration, text FROM v_particles WHERE partial")
    assert rows and all(len(row["text"].splitlines()) == row["iteration"] + 1 for row in rows), rows
    picks = query(tmp_path / "run.db", "SELECT answer, cached_tokens FROM v_answers")
    assert picks[0]["answer"] and picks[0]["cached_tokens"], picks
