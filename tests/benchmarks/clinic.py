"""The verifier's parser on ten times the input, repair against strict, and the clinic on a million calls."""

import asyncio
import gc
import tempfile
import time
from pathlib import Path

from prism_tui.analysis.clinic.failures import Failures
from prism_tui.app.dashboard.screen import DashboardScreen
from prism_tui.commands.support import verifier_report
from prism_tui_engine.core.replies import as_reply
from prism_tui_engine.verifiers.parsing import read_reply
from prism_tui_storage.reader import Reader
from tests.app.driving import LARGE, driving
from tests.benchmarks import big
from tests.support.harness import experiment, paced_server, query

LINE, CHECK = '<step i="1">a +1</step>', "<step>FINAL ANSWER CHECK: +1</step>"
REPEATED = (
    "<", "<step", "<step>", "</step>", "<step i=1>", " ", "\n", "*", "`", "9", "+1|", "- ", "(",
    "<answer>", "<think>", "FINAL ANSWER CHECK: +1\n", "FINAL ANSWER CHECK ", LINE, f"{CHECK} ",
)  # fmt: skip
SURROUNDS = ("{}", '<step i="1">{} +1</step>' + CHECK, LINE + "{}", LINE + CHECK + "{}x")


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def parser():
    def seconds(surround, repeated, ending, size):
        text = surround.format(repeated * (size // len(repeated)))
        return min(cpu_seconds(lambda: read_reply(as_reply(text, ending), ["a step"])) for _ in range(2))

    shapes = [(s, r, ending) for s in SURROUNDS for r in REPEATED for ending in ("stop", "length")]
    gc.disable()  # or a collection of all that the screens left behind is charged to one reply
    times = [(seconds(*shape, 50_000), seconds(*shape, 500_000)) for shape in shapes]
    gc.enable()
    growth = max(large / small for small, large in times if large > 0.01)
    slowest = max(large for _, large in times)
    print(f"parser, {len(shapes)} odd shapes: ten times the text takes at most {growth:.0f} times as long,")
    print(f"  and 500,000 characters at most {slowest:.2f} s")


def repair():
    for fault in ("garble", "truncate"):
        shares = {}
        for format in ("strict", "repair"):
            with tempfile.TemporaryDirectory() as folder, paced_server(**{fault: 0.2}) as url:
                path = experiment(Path(folder) / "run.db", url, 60, verifier_format=format)
                (row,) = query(path, "SELECT avg(verdict = 'failed') AS share FROM v_particles")
                first = Failures.of(Reader(path)).verifier(attempt=0)
            shares[format] = row["share"]
        print(
            f"--{fault} 0.2: {first.share:.1%} of first replies fail; unscored particles are "
            f"{shares['strict']:.2%} under strict and {shares['repair']:.2%} under repair, "
            f"{shares['strict'] / shares['repair']:.1f} times fewer"
        )


async def opening(reader, start):
    began = time.process_time()
    async with driving(lambda app: start(app, reader), LARGE):
        return time.process_time() - began


def screens():
    starts = {
        "dashboard": lambda app, r: app.push_screen(DashboardScreen(r)),
        "clinic": lambda app, r: app.open_clinic(r, 1),
    }
    for size, path in (("10 problems", big.small()), ("a million calls", big.big())):
        best = {
            name: min(asyncio.run(opening(Reader(path), start)) for _ in range(4))
            for name, start in starts.items()
        }
        print(
            f"{size}: the clinic opens in {best['clinic']:.2f} s of CPU, "
            f"the dashboard in {best['dashboard']:.2f} s"
        )


def surveys():
    reader = Reader(big.big())
    cost = cpu_seconds(lambda: verifier_report.failures_of(reader, with_cost=True))
    quality = cpu_seconds(lambda: verifier_report.quality_of(reader))
    print(f"a million calls: the cost of failures takes {cost:.1f} s of CPU, and quality {quality:.1f} s")


if __name__ == "__main__":
    screens()
    surveys()
    parser()
    repair()
