"""Reading a run's independent samples back from an experiment, with the calls that belong to each."""

from collections import defaultdict
from typing import NamedTuple

from prism_tui_storage import records as r
from prism_tui_storage.reader import Reader


class Sample(NamedTuple):
    particle: r.ParticleRow
    correct: bool
    score: float | None  # the final scorer's
    replies: dict[str, int]  # the id of each reply's text, by the purpose of its call


class Rated(NamedTuple):
    """A snapshot's score, and whether its sample ended right."""

    pool: int  # shared by the samples of one problem
    mask_ratio: float
    logit: float  # or anything else that ranks as the score does
    correct: bool


def graded_samples(reader: Reader, run: int) -> dict[int, list[Sample]]:
    """By problem and in slot order, for the problems that a `rerank` or `vanilla` run has finished."""
    with reader.snapshot():
        finished = {row.problem for row in reader.rows(r.ProgressRow, run=run, phase="finished")}
        correct = {(row.problem, row.trace): row.correct for row in reader.rows(r.TraceRow, partial=False)}
        scores = {(row.problem, row.verification): row.score for row in reader.rows(r.VerificationRow)}
        replies = {call.id: call.reply for call in reader.rows(r.CallRow)}
        uses = reader.rows(r.UseRow, run=run)
        particles = reader.rows(r.ParticleRow, run=run)
    used: dict[tuple[int, int], dict[str, int]] = defaultdict(dict)
    for use in uses:
        if (reply := replies.get(use.call)) is not None:
            used[use.problem, use.slot][use.purpose] = reply
    samples: dict[int, list[Sample]] = defaultdict(list)
    for particle in particles:
        right = correct.get((particle.problem, particle.trace))
        if particle.problem in finished and right is not None:
            score = None if particle.verification is None else scores[particle.problem, particle.verification]
            samples[particle.problem].append(
                Sample(particle, right, score, used[particle.problem, particle.slot])
            )
    return dict(samples)
