"""What PRISM's iterator and comparator are shown, and how the comparator's reply is read."""

import re

from prism_tui_engine.core.calls import Reply
from prism_tui_engine.core.particles import Feedback, Particle
from prism_tui_engine.core.replies import fault
from prism_tui_engine.core.search import Search
from prism_tui_engine.core.templates import Messages
from prism_tui_storage.pieces import Message, Piece, SharedText, Span

_LABELS = {1: SharedText("\nLabel +1. "), 0: SharedText("\nLabel 0. "), -1: SharedText("\nLabel -1. ")}
_VERDICTS = {
    "correct": SharedText("right"),
    "incorrect": SharedText("wrong"),
    "neutral": SharedText("it could not tell"),
    "unanswered": SharedText("the attempt never reached one"),
}
_VERDICT = re.compile(r"<verdict>[\s*]*(A|B|NEITHER)[\s*.]*</verdict>", re.IGNORECASE)
_NONE = SharedText("none")


def explore(search: Search) -> Messages:
    return search.prompt("explore")


def refine(search: Search, parent: Particle) -> Messages:
    trace, feedback = parent.trace, parent.feedback or Feedback("missing")
    review: list[Piece] = []
    for k, step in enumerate(trace.steps):
        review += [SharedText(("\n\n" if k else "") + f"({k + 1}) "), step]
        review += [_LABELS[label] for label in feedback.labels[k : k + 1]]
        review += feedback.notes[k : k + 1]
    wrong = feedback.labels.index(-1) if -1 in feedback.labels else len(trace.steps)
    messages = search.prompt(
        "refine",
        review=review,
        answer=trace.answer or _NONE,
        verdict=_VERDICTS.get(feedback.verdict, _NONE),
        attempt=trace.text,
        wrong_step=list(trace.steps[wrong : wrong + 1]) or _NONE,
        wrong_note=list(feedback.notes[wrong : wrong + 1]) or _NONE,
    )
    if search.settings.keep_sound_steps and 0 < wrong < len(trace.steps):
        return (*messages, Message("assistant", (Span(trace.text, 0, trace.steps[wrong].start),)))
    return messages


def compare(search: Search, a: Particle, b: Particle) -> Messages:
    return search.prompt(
        "comparator",
        trace_a=a.trace.text,
        answer_a=a.trace.answer or _NONE,
        trace_b=b.trace.text,
        answer_b=b.trace.answer or _NONE,
    )


def read_verdict(reply: Reply) -> tuple[str, str]:
    """A comparator's verdict and the kind of failure. Malformed means NEITHER (C.1)."""
    if kind := fault(reply):
        return "NEITHER", kind
    verdicts = {verdict.upper() for verdict in _VERDICT.findall(reply.content)}
    if len(verdicts) == 1:
        return verdicts.pop(), ""
    return "NEITHER", "several-verdicts" if verdicts else "no-tags"
