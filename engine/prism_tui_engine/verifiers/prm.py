"""A trained process reward model as the verifier."""

import msgspec

from prism_tui_engine.core.calls import Reply
from prism_tui_engine.core.particles import Feedback, Position, Trace, as_notes
from prism_tui_engine.core.registry import verifier
from prism_tui_engine.core.replies import fault
from prism_tui_engine.core.scoring import FINAL, OVER_STEPS, score
from prism_tui_engine.core.search import Search
from prism_tui_storage.pieces import Message


@verifier("prm", roles=("prm",), tried=True)
async def verify(search: Search, at: Position, trace: Trace) -> Feedback:
    if not trace.steps:
        return Feedback("missing")
    messages = (Message("user", (search.question,)), *(Message("assistant", (step,)) for step in trace.steps))
    call = await search.ask(at, "prm", messages, extra={"family": search.settings.family_of_prm()})
    feedback = read_scores(call.reply, search.settings.prm_threshold, call.id, search.settings.prm_score)
    search.record.reading(at, call, kind=feedback.kind, trace=trace)
    return feedback


def read_scores(reply: Reply, threshold: float, call: int | None = None, rule: str = "labels") -> Feedback:
    """A PRM makes no check of the answer, so the verdict is that of the worst step."""
    if kind := fault(reply):
        return Feedback("failed", kind=kind, call=call)
    chances = msgspec.json.decode(reply.content, type=tuple[float, ...])
    labels = tuple(1 if chance >= threshold else -1 for chance in chances)
    notes = as_notes([f"The PRM gives it {chance:.3f}." for chance in chances])
    verdict = FINAL[min(labels)]
    whole = score(labels, verdict) if rule == "labels" else OVER_STEPS[rule](chances)
    return Feedback(verdict, whole, labels, notes, chances, call=call)
