"""Reading a prompted verifier's reply (appendix A.2). Pure, and linear in the reply's length."""

import re
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from prism_tui_engine.core import scoring
from prism_tui_engine.core.calls import Reply
from prism_tui_engine.core.replies import fault
from prism_tui_engine.verifiers import lines as scan
from prism_tui_engine.verifiers.copies import repeats
from prism_tui_engine.verifiers.kinds import LONGEST_NOTE
from prism_tui_engine.verifiers.labels import Label, first_label, last_label
from prism_tui_engine.verifiers.lines import Line, Range
from prism_tui_storage.records import Verdict

_LABELS = "+1, 0 or -1"
_CHECK = "the final check"
_BEFORE_FORMAT = {
    "prompt-too-long": "a prompt that fits the model's context",
    "all-reasoning": "a visible reply after the reasoning",
    "empty": "a labelled line for each step",
}
_SHORTEST_COPY = 24  # characters of a step that a note must repeat, if it does not repeat them all
# A note's "3 of 5:" keeps a model from skipping the last step, and is no part of the note.
_COUNTER = re.compile(r" ?\d{1,4} of \d{1,4}:")
_PLAIN_INDEX = re.compile(r' i="\d+"')
_PLACEHOLDER = re.compile(r"""=\s*\\?["']?[kn]\b""")
_BROKEN_TAG = re.compile(r"<(?:s|st|ste|step[^<>]{0,80})?\s*\Z", re.IGNORECASE)
_AFTER_VERDICT = re.compile(r"[\s*`]*(?:<[answer]{0,6}(?:>[^<]{0,8}(?:<[/answer]{0,7}>?)?)?)?[\s*`]{0,20}")


class ParseResult(Struct, frozen=True):
    """Every range is (start, end) in the reply's visible text."""

    kind: str = ""  # of failure; blank if the reply was read
    span: Range = (0, 0)  # what offends; empty where something is absent
    expected: str = ""  # what should have stood there
    step: int | None = None  # the step at fault, from 1
    labels: tuple[int, ...] = ()
    verdict: Verdict = "failed"
    notes: tuple[Range, ...] = ()
    remarks: dict[str, Range] = {}  # what was tolerated, and the first place where it was

    @property
    def ok(self) -> bool:
        return not self.kind

    @property
    def score(self) -> float:
        return scoring.score(self.labels, self.verdict)


class _Unreadable(Exception):
    def __init__(self, kind: str, span: Range, expected: str, step: int | None = None) -> None:
        self.reading = ParseResult(kind, span, expected, step)


def read_reply(reply: Reply, steps: Sequence[str] | int) -> ParseResult:
    """`steps` are those that were sent. Given only their number, a copied step cannot be told as one."""
    if (kind := fault(reply)) not in ("", "cut-off"):
        end = len(reply.content)
        return ParseResult(kind, (end, end), _BEFORE_FORMAT.get(kind, "a reply that the model ends itself"))
    try:
        return _Reader(reply, steps).read()
    except _Unreadable as unreadable:
        return unreadable.reading


class _Reader:
    """A fault in what was written is named before a cut-off, since more room would not have mended it."""

    def __init__(self, reply: Reply, steps: Sequence[str] | int) -> None:
        self.text, self.cut = reply.content, fault(reply) == "cut-off"
        self.count, self.sent = (steps, ()) if isinstance(steps, int) else (len(steps), steps)
        self.remarks: dict[str, Range] = {}
        self.taken: list[Range] = []
        self.next_start: dict[int, int] = {}

    def read(self) -> ParseResult:
        steps, checks, answers = self._sorted_lines()
        if not (steps or self.cut) and (not any(line.tag for line in checks) or self._has_bare_labels()):
            raise _Unreadable("no-tags", (0, len(self.text)), self._line_for(1))
        labelled = [self._step(number, line) for number, line in enumerate(steps[: self.count], 1)]
        if len(steps) > self.count:
            extra = (steps[self.count].start, steps[-1].end)
            raise _Unreadable("too-many-labels", extra, f"{_CHECK}, since the last step is step {self.count}")
        self._refuse_copies([note for _, note in labelled])
        self._check_whole(len(steps), checks)
        self._check_numbers(steps, checks)
        labels, final = tuple(label for label, _ in labelled), self._final(checks)
        self._compare_answer(answers, all(label == 1 for label in labels) and final in (1, None))
        return ParseResult(
            labels=labels,
            verdict="missing" if final is None else scoring.FINAL[final],
            notes=tuple(note for _, note in labelled),
            remarks=scan.wrapping(self.text, self.taken) | self.remarks,
        )

    def _sorted_lines(self) -> tuple[list[Line], list[Line], list[Line]]:
        """The steps' lines, the final checks and the answer lines."""
        text = self.text
        lines = [line for line in scan.tagged_lines(text) if not self._is_mention(line)]
        self.taken = [(line.start, line.end) for line in lines]
        self.next_start = {a.start: b.start for a, b in pairwise(lines)}
        tagged = [line for line in lines if line.tag == "step"]
        steps: list[Line] = []
        checks: list[Line] = []
        for line in tagged:
            # The note on a step may itself begin with those words.
            numbered_as_step = 0 < (line.number or 0) <= self.count and line is not tagged[-1]
            is_check = scan.after_check(text, line) is not None and not numbered_as_step
            if self.cut and not line.closed and line.end == len(text):
                self._refuse_copy(len(steps) + 1, line)
            else:
                (checks if is_check else steps).append(line)
        if not checks:
            checks = scan.untagged_checks(text, self.taken)
            self.taken += [(line.start, line.end) for line in checks]
        return steps, checks, [line for line in lines if line.tag == "answer"]

    def _has_bare_labels(self) -> bool:
        rest = (
            line
            for start, end in scan.gaps(self.text, self.taken)
            for line in self.text[start:end].split("\n")
        )
        return any(last_label(line, 0, len(line)).value is not None for line in rest)

    def _is_mention(self, line: Line) -> bool:
        """Whether prose only speaks of the tag, as in "I will use <step> tags."."""
        if line.closed or line.attributes.strip() or scan.after_check(self.text, line) is not None:
            return False
        return last_label(self.text, *line.body).value is None

    def _step(self, number: int, line: Line) -> tuple[int, Range]:
        """A step's label and note."""
        start, end = line.body
        if _PLACEHOLDER.search(line.attributes):
            raise _Unreadable("template-echoed", (line.start, start), self._line_for(number), number)
        label, outside = last_label(self.text, start, end), self._label_after(line)
        if outside is None:
            self._refuse_copy(number, line, label)
        elif label.value not in (None, outside.value):
            raise _Unreadable("conflicting-labels", (label.start, outside.end), "a single label", number)
        end = end if label.value is None else label.start
        label = outside or label
        if label.value is None:
            if not line.closed and not self.text[line.end :].strip():
                raise self._cut_off(number - 1)
            expected = f"one label, {_LABELS}, as the last thing on the line of step {number}"
            raise _Unreadable(label.kind, (label.start, label.end), expected, number)
        note = self.text[start:end]
        counter = _COUNTER.match(note)
        start, end = end - len(note[counter.end() if counter else 0 :].lstrip()), start + len(note.rstrip())
        self._remark(label.remarks, (label.start, label.end))
        self._remark(["unclosed-tag"] * (not line.closed), (line.start, line.end))
        self._remark(["long-note"] * (len(note.rstrip()) >= LONGEST_NOTE), (start, end))
        return label.value, (min(start, end), end)

    def _label_after(self, line: Line) -> Label | None:
        """One that is all that follows the closing tag on its line."""
        stop = scan.line_end(self.text, line.end, self.next_start.get(line.start, len(self.text)))
        label = last_label(self.text, line.end, stop)
        if label.kind == "missing-label" or self.text[line.end : label.start].strip(" \t*:"):
            return None
        self.taken.append((line.end, label.end))
        self._remark(["label-after-tag"], (label.start, label.end))
        return label

    def _copies(self, number: int, note: str) -> bool:
        if number > len(self.sent):
            return False
        step, note = (" ".join(text.split()).rstrip(".") for text in (self.sent[number - 1], note))
        return bool(note) and (note == step or (len(note) >= _SHORTEST_COPY and step.startswith(note)))

    def _refuse_copy(self, number: int, line: Line, label: Label | None = None) -> None:
        """A copied step is not labelled, even if it happens to end in 0 or -1."""
        start, end = line.body
        only_label = (
            label is not None and label.value is not None and not self.text[start : label.start].strip()
        )
        if not only_label and self._copies(number, self.text[start:end]):
            expected = f"a note of the verifier's own on step {number}, then {_LABELS}"
            raise _Unreadable("steps-copied", line.body, expected, number)

    def _refuse_copies(self, notes: list[Range]) -> None:
        """A label on a copy, as a constraint forces one, is no judgement. A few among real notes pass."""
        copies = [
            (number, (start, end))
            for number, ((start, end), step) in enumerate(zip(notes, self.sent, strict=False), 1)
            if repeats(self.text[start:end], step) or self._copies(number, self.text[start:end])
        ]
        for number, note in copies[:1]:
            if 2 * len(copies) > self.count:
                expected = f"notes of the verifier's own: {len(copies)} of {self.count} repeat their steps"
                raise _Unreadable("steps-copied", note, expected, number)
            self._remark(["note-copies-step"], note)

    def _check_whole(self, labelled: int, checks: list[Line]) -> None:
        """Only a cut that spared the final check is harmless: without one, a reply would score as MISSING."""
        if self.cut:
            last = checks[-1] if checks else None
            if not (last and last.closed and _AFTER_VERDICT.fullmatch(self.text, last.end)):
                raise self._cut_off(labelled)
            self._remark(["cut-after-verdict"], (last.end, len(self.text)))
        elif not checks:
            rest = self.text[max((end for _, end in self.taken), default=0) :]
            if "<step" in rest.rstrip().rpartition("\n")[2].lstrip("*` ")[:5] or _BROKEN_TAG.search(
                rest[-90:]
            ):
                raise self._cut_off(labelled)

    def _cut_off(self, labelled: int) -> _Unreadable:
        end = len(self.text.rstrip())
        span = (max(self.text.rfind("\n", 0, end) + 1, end - 80), end)
        if labelled >= self.count:
            return _Unreadable("cut-off", span, f"{_CHECK}, but the reply ends here")
        expected = f"{self.count} labelled steps, but the reply ends after {labelled}"
        return _Unreadable("cut-off", span, expected, labelled + 1)

    def _check_numbers(self, steps: list[Line], checks: list[Line]) -> None:
        unnumbered = all(line.number is None for line in steps)
        wrong = next(
            (k for k, line in enumerate(steps) if line.number != k + 1 and not unnumbered), len(steps)
        )
        if len(steps) < self.count:
            there = [*steps, *checks][wrong : wrong + 1]
            span = (there[0].start, there[0].end) if there else (steps[-1].end, steps[-1].end)
            expected = f"{self._line_for(wrong + 1)}: only {len(steps)} of {self.count} steps are labelled"
            raise _Unreadable("too-few-labels", span, expected, wrong + 1)
        if wrong < len(steps):
            tag = (steps[wrong].start, steps[wrong].body[0])
            raise _Unreadable("bad-index", tag, self._line_for(wrong + 1), wrong + 1)
        for line in steps:
            if not _PLAIN_INDEX.fullmatch(line.attributes):
                self._remark(["no-index" if unnumbered else "index-quoting"], (line.start, line.body[0]))

    def _final(self, checks: list[Line]) -> int | None:
        final = None
        for line in checks:
            start, end = scan.after_check(self.text, line) or line.body[0], line.body[1]
            label = last_label(self.text, start, end)
            outside = self._label_after(line) if line.closed else None
            found = {label.value, first_label(self.text, start, end), outside and outside.value} - {None}
            if label.kind == "template-echoed" or not found:
                span = (label.start, label.end) if label.start < label.end else (line.start, line.end)
                raise _Unreadable(label.kind, span, f"one label, {_LABELS}, for {_CHECK}")
            if len(found | {final} - {None}) > 1:
                raise _Unreadable(
                    "conflicting-labels", (line.start, line.end), f"a single label for {_CHECK}"
                )
            plain = line.closed and not line.attributes and not self.text[start : label.start].strip()
            loose = final is not None or not plain or (label.value is None and outside is None)
            self._remark(["loose-final-check"] * loose, (line.start, line.end))
            self._remark(label.remarks, (label.start, label.end))
            final = found.pop()
        self._remark(["no-final-check"] * (final is None), (len(self.text), len(self.text)))
        return final

    def _compare_answer(self, answers: list[Line], flawless: bool) -> None:
        for line in answers:
            if first_label(self.text, *line.body) != (1 if flawless else -1):
                self._remark(["answer-contradicts"], (line.start, line.end))

    def _remark(self, remarks: Sequence[str], where: Range) -> None:
        for remark in remarks:
            self.remarks.setdefault(remark, where)

    @staticmethod
    def _line_for(number: int) -> str:
        return f'a line that begins <step i="{number}">'
