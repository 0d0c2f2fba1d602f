"""adaptive-vote on the pools in ../shared/data/pools, and the speed of the report's curves.

Give `rules`, `spans` or `speed` to run one part. `rules` also fits the default rule's constants.
`autotts FOLDER` replays the pools in `test_environment` of github.com/zhengkid/AutoTTS, to which nothing
was fitted.
"""

import itertools
import json
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prism_tui.analysis.report.build import build_report
from prism_tui.analysis.report.scaling.replay import Replay
from prism_tui_engine.core.stopping import AdaptiveConsistency, EarlyStopping, Lead, Vote
from prism_tui_storage.reader import Reader
from tests.support.harness import query, run_cli
from tests.support.pools import POOLS, as_samples, read_pool
from tests.support.simulation import simulate_thinking

SEEDS = (1, 2, 3)
ORDERS = 50_000  # of each pool's problems in all
SIZE, SIZES = 16, (4, 8, 16, 32)
GRID = list(itertools.product(np.arange(50, 71) / 100, (1.2, 1.25, 1.3)))  # slope and growth
ALLOWED = {4: -0.1, 8: -0.1, 16: -0.05, 32: -0.1}  # points of accuracy, on the models that are fitted to


@dataclass(frozen=True)
class FirstTry(Vote):
    @property
    def most(self):
        return 24

    def decided(self, tally):
        return tally.first - tally.second >= 2.9 * (1 - tally.drawn / 24)


def against_votes(pools, rules, seed):
    """For each rule, by pool: its tokens over those of the vote that it aims at, and the points it gains."""
    found = {rule: [] for rule in rules}
    for samples in pools:
        replay = Replay(samples, samples.shuffled(ORDERS, seed)[:, :, : max(rule.most for rule in rules)])
        votes = {size: replay.vote(Vote(size)) for size in {rule.size for rule in rules}}
        for rule in found:
            own, vote = replay.vote(rule), votes[rule.size]
            found[rule].append(
                (own.tokens.sum() / vote.tokens.sum(), 100 * (own.correct - vote.correct).mean())
            )
    return {rule: np.array(rows) for rule, rows in found.items()}


def fitted(results, used):
    """The cheapest constants that lose no more than is allowed, on the pools that are `used`."""

    def means(size, constants):
        return results[Lead(size, *constants)][used].mean(axis=0)

    fit = (each for each in GRID if all(means(size, each)[1] >= ALLOWED[size] for size in SIZES))
    return min(fit, key=lambda each: means(SIZE, each)[0])


def show(name, rows):
    (tokens, gain), worst = rows.mean(axis=0), rows[:, 1].min()
    print(f"{name:64} tokens {tokens:.3f}  points {gain:+.2f}  worst pool {worst:+.2f}", flush=True)


def rules():
    paths = sorted(POOLS.glob("*.jsonl.gz"))
    pools = [as_samples(read_pool(path)) for path in paths]
    models = np.array([path.name.removesuffix(".jsonl.gz").rpartition("_")[2] for path in paths])
    trials = against_votes(pools, [Lead(size, *each) for size in SIZES for each in GRID], seed=0)
    without = {model: fitted(trials, models != model) for model in sorted(set(models))}
    print(
        "Fitted to all models: slope {}, growth {}.".format(*fitted(trials, models != "")),
        "Shipped:",
        Lead(SIZE),
    )

    named = [AdaptiveConsistency(SIZE), EarlyStopping(SIZE), FirstTry(SIZE), *map(Lead, SIZES)]
    held_out = [Lead(size, *each) for size in SIZES for each in without.values()]
    cheaper = [Lead(SIZE, slope) for slope in (0.5, 0.45)]
    results = against_votes(pools, named + held_out + cheaper, seed=1)
    for rule in named + cheaper:
        show(repr(rule), results[rule])
    for size in SIZES:
        rows = np.array([results[Lead(size, *without[model])][k] for k, model in enumerate(models)])
        show(f"Against {size}, each model left out in turn", rows)
        for model, (slope, growth) in without.items() if size == SIZE else ():
            show(f"  {model} (slope {slope}, growth {growth})", rows[models == model])


def autotts(folder):
    """The first rows are to be set beside the table in its README, whose windows are of 8."""
    pools = []
    for path in sorted(Path(folder).glob("*/*.json")):
        rows = [
            {
                "answer": row["gold_answer"],
                "final_answers": [answer or "" for *_, answer in row["each_branch"]],
                "completion_tokens": [tokens for _, tokens, _ in row["each_branch"]],
            }
            for row in json.loads(path.read_text())
        ]
        pools.append(samples := as_samples(rows))
        replay = Replay(samples, samples.shuffled(10_000)[:, :, :64])
        results = map(replay.vote, (Vote(64), AdaptiveConsistency(64), EarlyStopping(64, 8)))
        cells = (f"{100 * each.correct.mean():5.1f} {each.tokens.mean() / 1000:7.1f}k" for each in results)
        print(f"{path.parent.name:11}{path.stem:8}", "SC {}   ASC {}   ESC {}".format(*cells))
    named = [AdaptiveConsistency(SIZE), FirstTry(SIZE), *map(Lead, SIZES)]
    for rule, rows in against_votes(pools, named, seed=0).items():
        show(repr(rule), rows)


def simulated(pool, count, flags, seed, **settings):
    with tempfile.TemporaryDirectory() as folder:
        server = [f"--pool={POOLS / pool}.jsonl.gz", "--deal=1", f"--seed={seed}", *flags]
        path = Path(folder) / "a.db"
        run = simulate_thinking(path, count, server, step=10.0, seed=seed, particles=SIZE, **settings)
        (row,) = query(path, "SELECT sum(completion_tokens) AS charged FROM v_answers")
    return np.array([run.span_seconds, run.written, row["charged"]])


def spans():
    """The real engine in virtual time, against the stand-in that deals answers and lengths from a pool."""
    aime, gpqa, roomy = "aime2025_gpt-oss-20b", "gpqa_diamond_gpt-oss-20b", ["--kv=100000000"]
    cases = {
        "30 AIME problems, 8 slots": (aime, 30, ["--slots=8", "--slowdown=0"]),
        "30 AIME problems, a full cache": (aime, 30, []),
        "198 GPQA problems, a full cache": (gpqa, 198, []),
        "30 AIME problems, room": (aime, 30, [*roomy, "--slots=1024", "--slowdown=0"]),
    }
    for name, case in cases.items():
        votes = [simulated(*case, seed, method="vote") for seed in SEEDS]
        for ahead in (False, True):
            runs = [simulated(*case, seed, method="adaptive-vote", look_ahead=ahead) for seed in SEEDS]
            span, spent, charged = (np.array(runs) / votes).T
            print(
                f"{name}, look-ahead {ahead}: span {np.median(span):.2f} ({span.min():.2f} to "
                f"{span.max():.2f}) of the vote's, spent {np.median(spent):.2f}, "
                f"charged {np.median(charged):.2f}",
                flush=True,
            )


def speed():
    """500 problems of 80 samples. Each gets a made-up score, so that every curve is drawn."""
    draws = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        rows = read_pool(POOLS / "math500_Phi-4-reasoning.jsonl.gz")
        lines = (json.dumps(row | {"scores": draws.random(80).round(3).tolist()}) for row in rows)
        Path(folder, "pool.jsonl").write_text("\n".join(lines))
        run_cli("import", "pool.jsonl", "--out", "a.db", cwd=folder).check_returncode()
        seconds = []
        for _ in range(3):
            began = time.process_time()
            report = build_report([Reader(Path(folder, "a.db"))])
            seconds.append(time.process_time() - began)
    print(f"The report with its {len(report.scaling)} points: {statistics.median(seconds):.2f} s of CPU")


if __name__ == "__main__":
    if sys.argv[1:2] == ["autotts"]:
        autotts(*sys.argv[2:])
    for part in (rules, spans, speed):
        if POOLS.is_dir() and (part.__name__ in sys.argv[1:] or len(sys.argv) == 1):
            part()
