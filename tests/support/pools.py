"""Pools of real answers and lengths, kept beside the checkout."""

import gzip
import json
from functools import cache
from pathlib import Path

POOLS = Path(__file__).parents[3] / "shared/data/pools"


@cache
def read_pool(path):
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def as_samples(rows):
    """A sample is right if it is written as the gold answer is."""
    from prism_tui.analysis.report.scaling.replay import BLANK, RIGHT, Samples  # servers do without it

    answers = []
    for row in rows:
        numbers = {"": BLANK, row["answer"]: RIGHT}
        answers += [numbers.setdefault(answer, len(numbers)) for answer in row["final_answers"]]
    tokens = [length for row in rows for length in row["completion_tokens"]]
    return Samples.of([len(row["final_answers"]) for row in rows], answers, tokens)
