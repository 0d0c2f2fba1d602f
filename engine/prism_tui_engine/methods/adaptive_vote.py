"""A vote that samples in small waves, and stops when more would hardly change its answer."""

from prism_tui_engine.core.particles import Population
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.core.stopping import RULES
from prism_tui_engine.methods.creation import one_by_one


@method("adaptive-vote", roles=("generator",), adaptive=True, settings=("stop_rule",), look_ahead=True)
async def adaptive_vote(search: Search) -> Population:
    rule = RULES[search.settings.stop_rule](search.settings.particles)
    draw, available = one_by_one(search)
    return await search.populate_in_waves(draw, lambda groups: min(available, rule.wanted(groups)))
