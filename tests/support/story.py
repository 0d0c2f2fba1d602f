"""Histories written out row by row, with every number worked out by hand."""

from msgspec.structs import replace

from prism_tui.analysis.why.problem_view import ProblemView
from prism_tui_engine.core import scoring
from prism_tui_engine.core.registry import METHODS
from prism_tui_engine.core.steps import split_steps
from prism_tui_engine.problems.problem import Problem
from prism_tui_storage import records as r
from prism_tui_storage import summaries
from prism_tui_storage.creation import create
from prism_tui_storage.history import History
from prism_tui_storage.reader import Reader
from prism_tui_storage.writer import Writer

QUESTION = r"A shelf holds 24 books. How many do $2\frac{1}{2}$ shelves hold?"
CONFIG = {"model": "stand-in", "particles": 4, "depth": 2, "t_smc": 1, "alpha": 0.5, "kappa": 0.5, "eta": 0.1}
NOTES = {1: "sound", 0: "unclear", -1: "does not follow"}


class Story:
    def __init__(self, method="prism", gold="60", question=QUESTION, **config):
        traits = METHODS[method].traits if method in METHODS.names() else r.Traits()
        self.run = r.RunRow(1, method, method, 0, ("prm-vote", "majority"), CONFIG | config, traits)
        self.problem = r.ProblemRow(0, "books", 1, gold, {})
        self.history, self.rows, self.texts, self._groups = History(0, 1), [], {1: question}, {}

    def add(self, row):
        self.history.add(row)
        self.rows.append(row)
        return row

    def text(self, body):
        id = next((id for id, known in self.texts.items() if known == body), len(self.texts) + 1)
        self.texts[id] = body
        return id

    def call(self, role, prompt, reply, reasoning=None):
        id, texts = (
            len(self.rows) + 1,
            [None if each is None else self.text(each) for each in (reply, reasoning)],
        )
        messages, sampling = (("user", (self.text(prompt),)),), self.text('{"temperature": 0.8}')
        self.add(
            r.CallRow(
                id, 0, bytes([id]), role, messages, sampling, 7, False, 0, 1.5, *texts, "stop", None, 20, 30
            )
        )
        return id

    def trace(
        self, answer, labels=None, *, text=None, failed="", reasoning=None, reply=None, partial=False, at=None
    ):
        """Its id and its verification's. The final check is the worst label. `at` is where it was made."""
        text = (
            text or f"Two shelves hold $2 \\times 24 = 48$.\n\nWith the half, that makes \\boxed{{{answer}}}."
        )
        id, steps = len(self.history.traces), tuple((s.start, s.end - s.start) for s in split_steps(text))
        call = self.call("generator", "Solve it in steps.", reply or text, reasoning)
        correct = None if self.problem.gold is None or partial else answer == self.problem.gold
        self.add(r.TraceRow(0, id, self.text(text), call, steps, answer, correct, False, partial))
        uses = {"solve": call}
        if labels is not None or failed:
            verdict, labels = "failed" if failed else scoring.FINAL[min(labels)], labels or ()
            notes = "".join(NOTES[label].ljust(20) for label in labels)
            uses["verify"] = self.call("verifier", "Label each step.", notes or "Step 1 looks")
            bounds = tuple((20 * k, len(NOTES[label])) for k, label in enumerate(labels))
            score = scoring.score(labels, verdict)
            self.add(
                r.VerificationRow(
                    0, id, id, uses["verify"], verdict, score, labels, self.text(notes), bounds, (), failed
                )
            )
            self.add(
                r.ReadingRow(0, uses["verify"], "verifier", "stand-in", 0, 0, id, len(steps), failed, "")
            )
        for purpose, used in uses.items() if at else ():
            self.add(r.UseRow(0, 1, *at, purpose, used))
        return id, id if "verify" in uses else None

    def seat(self, t, slot, held, parent=None):
        answer = self.history.traces[held[0]].answer
        group = None if answer is None else self._groups.setdefault(answer, len(self._groups))
        self.add(r.ParticleRow(0, 1, t, slot, parent, *held, group))

    def begin(self, *held):
        for slot, each in enumerate(held):
            self.seat(0, slot, each)
        self.settle(0)

    def resample(self, t, ess, u, ancestors=None, drawn=(), refills=(), clamps=None):
        for member in self.history.population(t - 1):
            score = (clamps or {}).get(member.slot, self.history.score(member))
            self.add(replace(member, clamped_score=score, weight=max(score, 1e-6)))
        same = tuple(self.history.particles[t - 1])
        self.add(r.ResampleRow(0, 1, t, ess, bool(ancestors), u, drawn, refills, ancestors or same))

    def move(
        self, t, slot, proposal=None, p=None, u=None, *, parent=None, kind="refine", accepted=None, sources=()
    ):
        if parent is None:
            parent = self.history.resamples[t].ancestors[slot] if t in self.history.resamples else slot
        old, kind = self.history.particles[t - 1][parent], kind if proposal else "skipped"
        if accepted is None:
            accepted = kind not in ("skipped", "no-op") and (p is None or u < p)
        scores = old.clamped_score, None if p is None else self.history.verifications[proposal[1]].score
        self.add(
            r.MoveRow(
                0, 1, t, slot, kind, sources, *(proposal or (None, None)), *scores, p, u, None, accepted
            )
        )
        self.seat(t, slot, proposal if accepted else (old.trace, old.verification), parent)

    def settle(self, t):
        self.add(summaries.tally(self.history, t))

    def vote(self, slot):
        trace = self.history.traces[self.history.particles[max(self.history.tallies)][slot].trace]
        for name in self.run.aggregators:
            self.add(r.AnswerRow(0, 1, name, trace.answer, trace.correct, slot, *[None] * 5))
        return self

    @property
    def case(self):
        return ProblemView(self.run, self.problem, self.history, self.texts.__getitem__, lambda call: "")

    def create(self, path):
        """A file with no rows yet, and its writer."""
        experiment = r.ExperimentRow(1, 0, "0", "test", self.run.config, {}, {}, {}, {})
        create(path, experiment, [self.run], [Problem(self.problem.name, self.texts[1], self.problem.gold)])
        return Writer(path)

    def write(self, writer, phase="finished", error=None):
        for id, body in list(self.texts.items())[1:]:
            writer.put(r.TextRow(id, 0, body))
        for row in self.rows:
            writer.put(row)
        writer.put(summaries.progress(self.history, phase, max(self.history.particles, default=0), error))
        writer.commit()

    def save(self, path, phase="finished", error=None):
        self.write(writer := self.create(path), phase, error)
        writer.close(phase if phase == "finished" else "unfinished")
        return Reader(path)


def lost_chapters(story):
    """One right trace dies of a verifier failure, and the other of a label. It yields after each stage."""
    story.begin(
        story.trace("60", failed="cut-off", at=(0, 0)),
        story.trace("38", (1, 1), at=(0, 1), reasoning="Perhaps the half shelf is empty.\n\nNo matter."),
        story.trace("45", (1, -1), at=(0, 2)),
        story.trace("60", (1, -1), at=(0, 3)),
    )
    yield
    # Weights 0, 1, .15, .15: ESS 1.3² / 1.045. Positions .025, .275, .525, .775 of 1.3 draw 1, 1, 1, 2.
    # The cap of 2 takes one copy of slot 1, and .9 of the open weight gives that place to slot 3.
    story.resample(1, 1.3**2 / 1.045, 0.1, ancestors=(1, 1, 2, 3), drawn=(1, 1, 1, 2), refills=(0.9,))
    story.move(1, 0)
    story.move(1, 1)
    yield
    story.move(
        1,
        2,
        story.trace("60", (-1, -1), text="Guess wildly.\n\nSo \\boxed{60}.", at=(1, 2)),
        1e-6 / 0.15,
        0.4,
    )
    story.move(1, 3, story.trace("45", (1, 1), at=(1, 3)), 1.0, 0.7)
    story.settle(1)
    yield
    story.add(r.ArbitrationRow(0, 1, 2, 0, 3, "A", None))
    story.resample(2, 2.45**2 / 2.1125, 0.6, clamps={3: 0.3})
    story.move(2, 0)
    story.move(2, 1)
    story.move(2, 2, story.trace(None, text="Two shelves hold"), kind="no-op")
    story.move(2, 3, story.trace("45", (1, -1), at=(2, 3)), 0.5, 0.25)
    story.settle(2)
    story.vote(0)
    yield


def lost(**config):
    story = Story(**config)
    for _ in lost_chapters(story):
        pass
    return story
