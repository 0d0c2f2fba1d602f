"""Labelled snapshots, taken from the samples of an experiment on training problems."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

from prism_tui_engine.core.templates import Messages, render
from prism_tui_engine.diffusion.samples import Sample, graded_samples
from prism_tui_engine.diffusion.states import DENOISE, State, decode_state, rollout_step
from prism_tui_storage import records as r
from prism_tui_storage.errors import BadInput
from prism_tui_storage.reader import Reader


class Trajectory(NamedTuple):
    state: State  # the finished one
    correct: bool
    fresh: dict[int, float]  # by step: the share of a snapshot's fresh rollouts that ended right


class Source(NamedTuple):
    """A training problem, and how the denoiser fared on it."""

    question: str
    messages: Messages
    trajectories: list[Trajectory]


class Corpus(NamedTuple):
    model: str
    sources: list[Source]


def read_corpus(reader: Reader) -> Corpus:
    runs = [run for run in reader.runs if run.traits.masked and not run.traits.stepwise]
    runs = [run for run in runs if not run.traits.single] or runs
    if len(models := {run.config["model"] for run in runs}) != 1:
        raise BadInput(f"{reader.path} must hold one model's samples, as made by run --method rerank")
    pools: dict[int, dict[int, Sample]] = defaultdict(dict)  # runs may share a sample
    for run in runs:
        for problem, samples in graded_samples(reader, run.run).items():
            pools[problem] |= {sample.replies[DENOISE]: sample for sample in samples}
    if not pools:
        raise BadInput(f"{reader.path} has no graded samples: it needs gold answers, or --run-code")
    texts = {row.id: row.body for row in reader.rows(r.TextRow)}
    correct = {(t.problem, texts[t.text]): t.correct for t in reader.rows(r.TraceRow, partial=False)}

    def trajectory(problem: int, sample: Sample) -> Trajectory:
        endings = defaultdict(list)
        for purpose, reply in sample.replies.items():
            if (step := rollout_step(purpose)) is not None:
                endings[step].append(bool(correct[problem, decode_state(texts[reply]).text]))
        fresh = {step: fmean(rights) for step, rights in sorted(endings.items())}
        return Trajectory(decode_state(texts[sample.replies[DENOISE]]), sample.correct, fresh)

    sources = []
    for row in reader.rows(r.ProblemRow):
        if samples_of := pools.get(row.problem):
            messages = render(reader.experiment.templates["denoise"], {"problem": texts[row.text]})
            trajectories = [trajectory(row.problem, sample) for sample in samples_of.values()]
            sources.append(Source(texts[row.text], messages, trajectories))
    return Corpus(models.pop(), sources)


def labels(trajectory: Trajectory, every: int | None, *, fresh: bool) -> dict[int, float]:
    """By step. Without `every` there is only the final state, whose label is always its own outcome."""
    last, outcome = trajectory.state.step, float(trajectory.correct)
    if every is None:
        return {last: outcome}
    earlier = trajectory.fresh if fresh else dict.fromkeys(range(every, last, every), outcome)
    return earlier | {last: outcome}
