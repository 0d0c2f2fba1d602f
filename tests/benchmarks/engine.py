"""The engine against the paced server: span, CPU per call, memory, and how full it keeps the server.

Give `span`, `slowdown`, `savings` or `scale` to run one part. PACED_SERVER names another copy of the server.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from tests.support import paced_server as stand_in
from tests.support.harness import PRISM_TUI, paced_server, query, server_stats, write_problems
from tests.support.simulation import simulate

SEEDS = range(1, 8)  # look-ahead was tuned on seeds from 100 up
SCRIPT = os.environ.get("PACED_SERVER", stand_in.__file__)


def measure(count, flags=(), **server):
    """One whole `prism-tui run`, start-up included."""
    with tempfile.TemporaryDirectory() as folder, paced_server(SCRIPT, **server) as url:
        problems, out = write_problems(Path(folder) / "p.jsonl", count), Path(folder) / "a.db"
        command = [
            *PRISM_TUI,
            "run",
            f"--dataset={problems}",
            "--model=paced",
            f"--base-url={url}",
            f"--out={out}",
        ]
        engine = subprocess.Popen([*command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(engine.pid, 0)
        assert status == 0
        stats = server_stats(url)
        [needed] = query(out, "SELECT count(*) AS n FROM (SELECT DISTINCT call FROM uses)")
    return SimpleNamespace(
        span=stats["span_seconds"] / server["ms_per_token"],  # thousands of token-times
        calls=stats["requests"],
        needless=1 - needed["n"] / stats["requests"],
        busy=stats["mean_busy_slots"],
        repeats=stats["repeated_temperature_0"],
        cpu=1000 * (usage.ru_utime + usage.ru_stime) / stats["requests"],
        megabytes=usage.ru_maxrss / 1024,
    )


def median(runs, name):
    return statistics.median(getattr(run, name) for run in runs)


def span():
    for flags in (["--no-look-ahead"], ["--look-ahead"]):
        runs = [measure(30, [f"--seed={seed}", *flags], ms_per_token=0.25) for seed in SEEDS]
        print(
            f"30 problems {flags[0]}: "
            f"median span {median(runs, 'span'):.1f}k token-times "
            f"({min(r.span for r in runs):.1f} to {max(r.span for r in runs):.1f}), "
            f"{median(runs, 'calls')} calls, "
            f"{median(runs, 'needless'):.0%} needless, {median(runs, 'cpu'):.2f} ms CPU per call, "
            f"{median(runs, 'megabytes'):.0f} MB, {sum(r.repeats for r in runs)} repeated at temperature 0"
        )


def simulated(server=(), **settings):
    runs = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            run = simulate(path := Path(folder) / "a.db", server=server, seed=seed, **settings)
            run.tokens = query(path, "SELECT sum(completion_tokens) AS n FROM v_calls")[0]["n"]
            run.right = query(path, "SELECT avg(correct) AS n FROM v_answers WHERE aggregator = 'prm-vote'")[
                0
            ]["n"]
            runs.append(run)
    return runs


def slowdown():
    for factor in (1, 4):
        on, off = (simulated([f"--slowdown={factor}"], look_ahead=way) for way in (True, False))
        ratios = sorted(a.span / b.span for a, b in zip(on, off, strict=True))
        print(
            f"{factor + 1} times slower when full: span with look-ahead over span without, in virtual time, "
            f"median {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        )


def savings():
    whole = None
    for saving in ({}, {"token_budget": 60_000}, {"stop_settled": 0.7}):
        runs = simulated(look_ahead=False, **saving)
        whole = whole or sum(run.tokens for run in runs)
        print(
            f"{saving or 'no saving'}: {sum(run.tokens for run in runs) / whole:.0%} of the tokens, "
            f"{statistics.mean(run.right for run in runs):.1%} right on the stand-in"
        )


def scale():
    full = measure(1000, ["--look-ahead"], ms_per_token=0.3)
    print(f"1,000 problems on 128 slots: {full.busy / 128:.1%} busy, {full.needless:.1%} needless calls")
    for count in (2000, 20_000):
        run = measure(
            count, ["--concurrency=1000", "--depth=1", "--particles=4"], ms_per_token=0.1, slots=1000
        )
        print(f"{count:,} problems, 1,000 calls open: {run.cpu:.2f} ms CPU per call, {run.megabytes:.0f} MB")


if __name__ == "__main__":
    for part in (span, slowdown, savings, scale):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
