"""GenSelect (arXiv 2507.17797): a model picks the best of several solutions, in a knockout."""

import math
import re

from prism_tui_engine.core.calls import Reply
from prism_tui_engine.core.moves import answered, listed
from prism_tui_engine.core.particles import Pick, Population, Position
from prism_tui_engine.core.registry import aggregator
from prism_tui_engine.core.replies import fault
from prism_tui_engine.core.search import Search
from prism_tui_storage.pieces import SharedText
from prism_tui_storage.records import NO_SLOT

_CHOICE = re.compile(r"<best>[\s*]*(?:solution\s*)?#?([0-9]{1,6})[\s*.]*</best>", re.IGNORECASE)


@aggregator("genselect", roles=("aggregator",))
async def genselect(search: Search, population: Population) -> Pick:
    """The solutions are shuffled for each round, since a model favours some places in a list."""

    async def match(at: Position, slots: list[int]) -> Pick:
        if len({population[slot].group for slot in slots}) == 1:
            return Pick(population[slots[0]].trace.answer, slots[0])
        solutions = listed(population[slot] for slot in slots)
        messages = search.prompt("select", solutions=solutions, count=SharedText(len(slots)))
        call = await search.ask(at, "aggregator", messages)
        place, kind = read_choice(call.reply, len(slots))
        search.record.reading(at, call, kind=kind)
        return Pick(population[slots[place]].trace.answer, slots[place], call.id)

    left, picks, number = answered(population), list[Pick](), 0
    while len(left) > 1 or (left and not picks):
        number += 1
        search.dice.generator(Position(search.iteration, NO_SLOT, f"round {number}")).shuffle(left)
        count = math.ceil(len(left) / search.settings.genselect_size)
        picks += await search.together(
            match(Position(search.iteration, NO_SLOT, f"round {number}, match {k + 1}"), left[k::count])
            for k in range(count)
        )
        left = [pick.slot for pick in picks[-count:] if pick.slot is not None]
    return picks[-1] if picks else Pick(None)


def read_choice(reply: Reply, count: int) -> tuple[int, str]:
    """The place of the last solution named, and the kind of failure. After one, the shuffle decides."""
    if kind := fault(reply):
        return 0, kind
    named = [int(number) for number in _CHOICE.findall(reply.content)]
    return (named[-1] - 1, "") if named and 1 <= named[-1] <= count else (0, "no-choice")
