"""How far a verifier's step labels agree with people's."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from prism_tui.analysis.intervals import auc_interval, harmonic_interval
from prism_tui.analysis.metrics import ratio, roc_auc
from prism_tui_storage.queries.clinic import Compared
from prism_tui_storage.reader import Reader, slices
from prism_tui_storage.records import ProblemRow

OUTCOMES = ("found", "passed", "missed", "early", "late", "false alarm", "unscored")
AGREEING = ("found", "passed")


class LabelScore(NamedTuple):
    steps: int  # that people gave this label
    precision: float | None
    recall: float | None
    f1: float | None


class Agreement(NamedTuple):
    """A solution that got no labels counts against the verifier."""

    solutions: int
    flawed: int
    error_accuracy: float | None  # flawed solutions whose first wrong step was found
    sound_accuracy: float | None  # sound solutions in which no step was blamed
    f1: float | None  # ProcessBench's: the harmonic mean of those two
    accuracy: float | None
    auc: float | None  # of the score, sound solutions against flawed ones, among those scored
    outcomes: dict[str, int]
    by_label: dict[int, LabelScore]  # only where people rated each step
    f1_interval: tuple[float, float] | None  # this and the next are 95% intervals
    auc_interval: tuple[float, float] | None
    labelling: bool  # False for a verifier that only scores whole solutions


class LabelledStep(NamedTuple):
    text: str
    sound: bool  # people found nothing wrong up to here
    rating: int | None
    label: int | None
    note: str


def labelled_steps(reader: Reader, run: int, row: Compared) -> tuple[str, list[LabelledStep]]:
    """The problem, and each step with what people and the verifier said of it."""
    with reader.snapshot():
        history = reader.history(run, row.problem)
        particle = history.population(0)[0]
        trace, check = history.traces[particle.trace], history.verification(particle)
        question = reader.text(reader.rows(ProblemRow, problem=row.problem)[0].text)
        texts = slices(reader.text(trace.text), trace.steps)
        notes = slices(reader.text(check.notes_text), check.notes) if check and check.notes_text else []
    ratings = {row.first_error: -1} | dict(enumerate(row.ratings, 1))
    labels, noted = dict(enumerate(row.labels, 1)), dict(enumerate(notes, 1))
    return question, [
        LabelledStep(text, k < (row.first_error or k + 1), ratings.get(k), labels.get(k), noted.get(k, ""))
        for k, text in enumerate(texts, 1)
    ]


def first_error(labels: Sequence[int]) -> int | None:
    return labels.index(-1) + 1 if -1 in labels else None


def outcome(row: Compared) -> str:
    if not row.labels:
        return "unscored"
    if (blamed := first_error(row.labels)) is None:
        return "passed" if row.first_error is None else "missed"
    if row.first_error is None:
        return "false alarm"
    return "found" if blamed == row.first_error else "early" if blamed < row.first_error else "late"


def agreement(rows: Sequence[Compared]) -> Agreement:
    counts = Counter(map(outcome, rows))
    flawed = sum(row.first_error is not None for row in rows)
    error, sound = ratio(counts["found"], flawed), ratio(counts["passed"], len(rows) - flawed)
    scored = [(row.score, row.first_error is None) for row in rows if row.verdict != "failed"]
    if not (labelling := not scored or any(row.labels for row in rows)):
        error = sound = None
    shares = ((counts["found"], flawed), (counts["passed"], len(rows) - flawed))
    return Agreement(
        solutions=len(rows),
        flawed=flawed,
        error_accuracy=error,
        sound_accuracy=sound,
        f1=None if error is None or sound is None else ratio(2 * error * sound, error + sound) or 0.0,
        accuracy=ratio(counts["found"] + counts["passed"], len(rows)) if labelling else None,
        auc=roc_auc(scored),
        outcomes={name: counts[name] for name in OUTCOMES if counts[name]},
        by_label=_by_label(rows),
        f1_interval=None if error is None or sound is None else harmonic_interval(*shares),
        auc_interval=auc_interval(*([score for score, ok in scored if ok == each] for each in (True, False))),
        labelling=labelling,
    )


def _by_label(rows: Sequence[Compared]) -> dict[int, LabelScore]:
    rated, given, both = Counter[int](), Counter[int](), Counter[int]()
    for row in rows:
        rated.update(row.ratings)
        given.update(row.labels[: len(row.ratings)])
        both.update(rating for rating, label in zip(row.ratings, row.labels, strict=False) if rating == label)
    return {
        label: LabelScore(
            rated[label],
            ratio(both[label], given[label]),
            ratio(both[label], rated[label]),
            ratio(2 * both[label], rated[label] + given[label]),
        )
        for label in (1, 0, -1)
        if rated[label] or given[label]
    }
