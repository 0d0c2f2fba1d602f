"""Playing a method against placeholder replies, to find its faults before any call is paid for."""

import dataclasses
import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from prism_tui_engine.core.calls import Call, Offline, Reply, Request
from prism_tui_engine.core.particles import Feedback, Particle, Population, Position, Trace
from prism_tui_engine.core.randomness import KeyedRandom
from prism_tui_engine.core.recorder import Recorder
from prism_tui_engine.core.registry import CREATIONS, METHODS
from prism_tui_engine.core.search import Search, Verifier
from prism_tui_engine.core.solving import evolve
from prism_tui_engine.core.templates import TemplateError
from prism_tui_engine.planning.plan import Plan, PlannedRun

_MOST_CALLS = 2000  # a method may loop until it gets a reply that no placeholder gives


class _Grouping(Recorder):
    async def population(self, iteration: int, members: Sequence[Particle]) -> Population:
        return tuple(replace(p, group=hash(p.trace.answer) if p.trace.answer else None) for p in members)


async def _any_labels(search: Search, at: Position, trace: Trace) -> Feedback:
    labels = search.dice.generator(at).choices((1, 1, -1), k=len(trace.steps))
    return Feedback.labelled(labels, "incorrect" if -1 in labels else "correct")


def _rehearsal(plan: Plan, run: PlannedRun) -> Search:
    ids = itertools.count(1)

    async def call(request: Request, position: int) -> Call:
        if (id := next(ids)) > _MOST_CALLS:
            raise Offline
        stop = request.sampling.stop[0] if request.sampling.stop and id % 3 else ""
        return Call(id, request.role, "", Reply(f"Step {id}.\n\n\\boxed{{{id % 3}}}", stop_text=stop))

    problem = plan.problems[0]
    return Search(
        settings=dataclasses.replace(run.settings, depth=min(run.settings.depth, 3)),
        question=problem.question,
        problem=problem.name,
        repeat=0,
        templates=plan.templates,
        dice=KeyedRandom(0, 0, ""),
        overrules={},
        record=_Grouping(),
        call=call,
        extract=lambda text: text[-2:-1],
        create=CREATIONS["sample"],
        verifier=Verifier(_any_labels),
        scoring=METHODS[run.method].traits.scored,
        verified={},
    )


async def check_templates(plan: Plan) -> None:
    """Refuse a plugin's faulty template. Any other error may be the placeholders' doing, and is let pass."""
    for run in plan.runs:
        if run.method in METHODS.plugins and not run.repeat:
            try:
                await evolve(_rehearsal(plan, run), METHODS[run.method])
            except Exception as error:
                if isinstance(error.__cause__, TemplateError):
                    raise
