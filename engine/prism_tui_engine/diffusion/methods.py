"""The methods of arXiv 2609.35472. A state is a particle, a segment an iteration and a cut a resample.

All methods of a repeat draw population 0 alike, so a guided run's first branches are snapshots of
rerank's samples, and what sets their pools apart is the pruning.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial

from prism_tui_engine.core.particles import Particle, Population, Position
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.diffusion import preparing, schedule
from prism_tui_engine.diffusion.calls import denoise, rate
from prism_tui_engine.diffusion.states import DENOISE, PROBE, decode_state, rollout_purpose

_PAPER = {"temperature": 0.5, "top_p": 1.0, "max_tokens": 512, "particles": 8}
_DEFAULTS = _PAPER | {"verifier": "scorer", "concurrency": 512}
_masked_method = partial(method, roles=("denoiser", "scorer"), masked=True, defaults=_DEFAULTS)


@_masked_method("vanilla", roles=("denoiser",), single=True, prepare=preparing.vanilla)
async def vanilla(search: Search) -> Population:
    return await _branch(search, search.settings.denoising_steps)


@_masked_method("rerank", prepare=preparing.rerank)
async def rerank(search: Search) -> Population:
    """Independent samples. The aggregators that need scores ask the ORM, and are charged for it."""
    population = await _branch(search, search.settings.denoising_steps)
    await search.together(_study(search, slot, p) for slot, p in enumerate(population))
    return population


@_masked_method("prm-guided", stepwise=True, prepare=preparing.guided)
async def prm_guided(search: Search) -> Population:
    first, *later = schedule.segment_ends(search.settings)
    population = await _branch(search, first)
    for t, end in enumerate(later, 1):
        drawn = schedule.top_m([particle.score for particle in population], search.settings.keep)
        population = await _advance(search, t, search.select(t, drawn), end)
    return population


@_masked_method("smc", stepwise=True, weighted=True, prepare=preparing.sequential)
async def tempered_smc(search: Search) -> Population:
    first, *later = schedule.segment_ends(search.settings)
    population = await _branch(search, first)
    search.weights = [1.0] * len(population)  # each over its ancestor's potential
    for t, end in enumerate(later, 1):
        potentials = schedule.tempered([particle.score for particle in population], search.weights)
        weights = [a * b for a, b in zip(search.weights, potentials, strict=True)]
        ancestors = search.resample(t, weights, alpha=schedule.ESS_THRESHOLD, carry=True)
        search.weights = [w / potentials[a] for w, a in zip(search.weights, ancestors, strict=True)]
        population = await _advance(search, t, ancestors, end)
    return population


async def _segment(search: Search, until: int, at: Position, parent: Particle | None = None) -> Particle:
    trace = await denoise(search, at, decode_state(parent.trace.state) if parent else None, until)
    return Particle(trace, await search.verify(at, trace) if trace.partial else None)


async def _branch(search: Search, until: int) -> Population:
    slots = range(search.settings.particles)
    return await search.populate(_segment(search, until, Position(0, slot, DENOISE)) for slot in slots)


async def _advance(search: Search, t: int, ancestors: Sequence[int], until: int) -> Population:
    return await search.advance(t, ancestors, partial(_segment, search, until), DENOISE)


async def _study(search: Search, slot: int, sample: Particle) -> None:
    """Score a sample's snapshots for the diagnosis, and end them afresh for a PRM's labels."""
    settings, steps = search.settings, schedule.snapshot_steps(search.settings)
    uncharged, state = dataclasses.replace(search, charged={}), decode_state(sample.trace.state)

    async def roll_out(step: int, number: int) -> None:
        at = Position(0, slot, rollout_purpose(step, number))
        await search.record.trace(await denoise(uncharged, at, state.at(step), state.step))

    if settings.prm:
        await rate(uncharged, Position(0, slot, PROBE), settings.prm, state, steps)
    await search.together(
        roll_out(step, number) for step in steps[:-1] for number in range(settings.rollouts)
    )
