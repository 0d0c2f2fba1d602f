"""Calls that take minutes, on the stand-in that thinks: tokens lost, the forecast, look-ahead, and load.

Give `losses`, `forecast`, `look_ahead`, `memory` or `streams` to run one part. The first three run in virtual
time. Lengths are those of real samples in ../shared/data/pools, or log-normal without it.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from prism_tui_storage import live
from tests.support import thinking_server
from tests.support.harness import PRISM_TUI, paced_server, query, server_stats, write_problems
from tests.support.pools import POOLS
from tests.support.simulation import simulate_thinking
from tests.support.terminal import Terminal

SEEDS = range(1, 8)  # the forecast was tuned on seeds from 100 up
USUAL, LONGEST = "aime2025_gpt-oss-20b", "aime2025_Qwen3-4B"  # 11,500 and 48,000 tokens on average


def pool(name=USUAL):
    return POOLS / f"{name}.jsonl.gz" if POOLS.is_dir() else ""


def simulated(flags=(), count=30, seed=1, lengths=USUAL, **settings):
    with tempfile.TemporaryDirectory() as folder:
        server = [f"--pool={pool(lengths)}", f"--seed={seed}", *flags]
        settings = {"step": 10.0, "seed": seed} | settings
        run = simulate_thinking(path := Path(folder) / "a.db", count, server, **settings)
        run.finished = query(path, "SELECT count(DISTINCT problem) AS n FROM v_answers")[0]["n"]
        loops = query(path, "SELECT completion_tokens AS n FROM v_calls WHERE finish_reason = 'loop'")
        run.loops = [row["n"] for row in loops]
    return run


def losses():
    cases = {
        "bound by its KV cache": ([], {}),
        "the same, with the longest replies": ([], {"lengths": LONGEST}),
        "one slot": (["--slots=1"], {"particles": 4, "depth": 1}),
        "replies slower than the timeout": (["--pace=5"], {"particles": 4, "depth": 1}),
        "a proxy that cuts connections idle for 60 s": (["--idle=60", "--kv=100000000"], {}),
        "that proxy before a full cache": (["--idle=60"], {}),
        "new calls refused for 90 s": (["--outage-at=3000", "--outage=90", "--crash=0"], {}),
        "a crash, and 30 min down": (["--outage-at=3000", "--outage=1800"], {}),
        "5 of 8 verifications loop": (["--loops=0.625"], {"particles": 4, "depth": 1, "step": 1.0}),
    }
    for name, (flags, settings) in cases.items():
        run = simulated(flags, look_ahead=False, **settings)
        cut = f"; {len(run.loops)} loops, cut by token {max(run.loops):,}" if run.loops else ""
        lost = run.discarded - sum(run.loops)
        print(
            f"{name}: {lost / run.written:.2%} of {run.written:,} tokens discarded, "
            f"{run.finished} of 30 problems finished{cut}",
            flush=True,
        )


def forecast():
    for lengths in (USUAL, LONGEST):
        tokens, seconds = [], []
        for seed in SEEDS:
            beats = (run := simulated(seed=seed, lengths=lengths)).beats
            status, bill, _ = next(beat for beat in beats if beat[1].tokens >= run.written / 5)
            tokens.append(bill.projected_tokens / run.written)
            seconds.append((status.seconds + status.seconds_left) / beats[-1][0].seconds)
        for name, ratios in (("tokens", tokens), ("time", seconds)):
            print(
                f"{lengths}, after a fifth of the tokens, projected over true {name}: "
                f"{sum(abs(ratio - 1) <= 0.25 for ratio in ratios)} of {len(ratios)} within 25% "
                f"({' '.join(f'{ratio:.2f}' for ratio in sorted(ratios))})",
                flush=True,
            )


def look_ahead():
    cases = {
        "30 problems, a full cache": ([], 30),
        "3 problems, a cache with room": (["--kv=4000000"], 3),
        "3 problems, room, and little slowed by load": (["--kv=4000000", "--slowdown=0.2"], 3),
    }
    for name, (flags, count) in cases.items():
        pairs = [[simulated(flags, count, seed, look_ahead=way) for way in (True, False)] for seed in SEEDS]
        spans = sorted(on.span_seconds / off.span_seconds for on, off in pairs)
        tokens = statistics.median(on.written / off.written for on, off in pairs)
        print(
            f"{name}: span with look-ahead over span without {statistics.median(spans):.2f} "
            f"({spans[0]:.2f} to {spans[-1]:.2f}), tokens {tokens:.2f}",
            flush=True,
        )


@contextmanager
def engine(count, flags, **server):
    with tempfile.TemporaryDirectory() as folder, paced_server(thinking_server.SCRIPT, **server) as url:
        problems, path = write_problems(Path(folder) / "p.jsonl", count), Path(folder) / "a.db"
        command = ["run", f"--dataset={problems}", "--model=paced", f"--base-url={url}", f"--out={path}"]
        process = subprocess.Popen(
            [*PRISM_TUI, *command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            yield process, path, url
        finally:
            process.kill()
            process.wait()


def memory():
    with engine(30, [], pool=pool(LONGEST), pace=20_000, by_token=0, kv=10**8, slowdown=0) as (
        process,
        _,
        url,
    ):
        usage, stats = os.wait4(process.pid, 0)[2], server_stats(url)
        print(f"30 problems, {stats['written']:,} tokens: {usage.ru_maxrss / 1024:.0f} MB at most")


def share_of_a_core(terminal, pid, seconds=10):
    process, began = psutil.Process(pid), time.perf_counter()
    spent = sum(process.cpu_times()[:2])
    while time.perf_counter() - began < seconds:
        terminal.read(0.5)
    return (sum(process.cpu_times()[:2]) - spent) / (time.perf_counter() - began)


def streams():
    server = {"median": 60_000, "pace": 54, "slowdown": 0, "kv": 10**8}
    with engine(30, ["--concurrency=256"], **server) as (process, path, url):
        while (
            len((live.read_snapshot(path) or live.Snapshot()).calls) < 240
        ):  # a few of the 256 are the trial's
            time.sleep(0.2)
        with Terminal([*PRISM_TUI, "live", path]) as terminal:
            terminal.until("population")
            began, before = time.perf_counter(), server_stats(url)["written"]
            shares = {"the engine": share_of_a_core(terminal, process.pid)}
            rate = (server_stats(url)["written"] - before) / (time.perf_counter() - began)
            for name, key in (("dashboard", ""), ("calls in flight", "w"), ("one call", "enter")):
                terminal.press(key)
                share_of_a_core(terminal, terminal.process.pid, 2)
                shares[name] = share_of_a_core(terminal, terminal.process.pid)
            delays = []
            for k in range(20):
                time.sleep(0.013 * k)  # out of step with the engine's and the viewer's looks
                began, word = time.perf_counter(), server_stats(url, "mark")["word"]
                terminal.until(word)
                delays.append(time.perf_counter() - began)
    print(f"256 streams, {rate:,.0f} tokens/s: " + ", ".join(f"{n} {s:.0%}" for n, s in shares.items()))
    print(f"written text to the screen: {statistics.median(delays):.2f} s, at worst {max(delays):.2f}")


if __name__ == "__main__":
    for part in (losses, forecast, look_ahead, memory, streams):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
