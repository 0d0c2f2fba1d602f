"""The two calls that diffusion methods make, denoising and scoring, and trained scorers as a verifier."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from prism_tui_engine.core.calls import BackendError, Call
from prism_tui_engine.core.particles import Feedback, Position, Trace
from prism_tui_engine.core.registry import verifier
from prism_tui_engine.core.scoring import sigmoid
from prism_tui_engine.core.search import Search
from prism_tui_engine.diffusion.states import Sampler, State, decode_state, write_state
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput
from prism_tui_storage.pieces import Message


class Rating(NamedTuple):
    """One snapshot's score. A scorer's reply is a JSON list of these."""

    mask_ratio: float
    logit: float

    @property
    def score(self) -> float:
        return sigmoid(self.logit)


def read_ratings(reply: str) -> list[Rating]:
    return msgspec.json.decode(reply, type=list[Rating])


def sampler_of(settings: Settings) -> Sampler:
    return Sampler(
        length=settings.max_tokens or 0,
        steps=settings.denoising_steps,
        temperature=settings.temperature,
        top_p=settings.top_p,
        unmasking=settings.unmasking,
        order_temperature=settings.order_temperature,
        block=settings.block_length,
    )


async def denoise(search: Search, at: Position, state: State | None, until: int) -> Trace:
    """Take a state, or a fully masked one, on to step `until`."""
    extra = {"sampler": msgspec.to_builtins(sampler_of(search.settings)), "until": until}
    call = await _ask(search, at, "denoiser", state, extra=extra)
    reached = decode_state(call.reply.content)
    trace = replace(search.trace(reached.text, call), state=call.reply.content)
    if reached.finished:
        return search.record.trace_as_stored(trace)
    return replace(trace, answer=None, partial=True)


async def rate(search: Search, at: Position, scorer: str, state: State, steps: Sequence[int]) -> Call:
    """One forward pass for the snapshot at each of `steps`. Clones are each scored, as the paper counts."""
    extra = {"steps": list(steps)}
    return await _ask(search, at, "scorer", state, model=scorer, extra=extra)


async def _ask(search: Search, at: Position, role: str, state: State | None, **sampling: Any) -> Call:
    call = await search.ask(at, role, _prompt(search, state), by_position=True, **sampling)
    if not call.reply.content:
        raise BackendError(
            f"a call to the {role} ended as {call.reply.finish_reason}, with nothing to go on from"
        )
    return call


def _prompt(search: Search, state: State | None) -> tuple[Message, ...]:
    return search.prompt("denoise") + ((Message("assistant", (write_state(state),)),) if state else ())


@verifier("scorer", roles=("scorer",), answerless=True)
async def scorer(search: Search, at: Position, trace: Trace) -> Feedback:
    settings = search.settings
    name = settings.prm if trace.partial else settings.final_scorer
    if not trace.state or name is None:
        raise BadInput("the verifier scorer needs a diffusion method, and a scorer named by --orm or --prm")
    state = decode_state(trace.state)
    call = await rate(search, at, name, state, [state.step])
    if trace.answer is None and not trace.partial:
        return Feedback("unanswered", call=call.id)
    [rating] = read_ratings(call.reply.content)
    return Feedback("neutral", rating.score, call=call.id)
