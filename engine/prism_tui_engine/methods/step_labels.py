"""Not a search: the verifier labels one given solution, so that it can be compared with people."""

from prism_tui_engine.core.particles import Population, Position, Trace, as_notes
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search

_UNSTATED = "as the last step says"


@method("step-labels", roles=(), scored=True, labelling=True, defaults={"particles": 1, "depth": 0})
async def step_labels(search: Search) -> Population:
    """The steps are cut where people cut them, and are verified even if no answer can be extracted."""
    steps = as_notes(search.given_steps)
    text = steps[0].source
    trace = Trace(text, steps, search.extract(text) or _UNSTATED)
    return await search.populate([search.particle(Position(0, 0, "sample"), trace)])
