"""A sample's own token confidence as its score, as in DeepConf (arXiv 2508.15260). It makes no call."""

from prism_tui_engine.core.particles import Feedback, Position, Trace
from prism_tui_engine.core.registry import verifier
from prism_tui_engine.core.search import Search

FULL = 50.0  # the confidence that scores 1; scores are in proportion, so a weighted vote is DeepConf's


@verifier("confidence", roles=("generator",))
async def verify(search: Search, at: Position, trace: Trace) -> Feedback:
    call = search.charged.get(trace.call or 0)
    if call is None or call.reply.logprobs is None:
        return Feedback("failed", kind="no-logprobs")
    return Feedback("missing", min(1.0, getattr(call.reply.logprobs, search.settings.confidence) / FULL))
