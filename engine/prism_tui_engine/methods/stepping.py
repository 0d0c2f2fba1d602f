"""What the methods that search step by step share: a step's limits, and the models that they refuse."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from prism_tui_engine.core.particles import Particle, Population, Position
from prism_tui_engine.core.registry import method
from prism_tui_engine.core.search import Search
from prism_tui_engine.settings import Settings
from prism_tui_engine.settings.models import usually_thinks
from prism_tui_storage.errors import BadInput

STEP_SETTINGS = ("max_steps", "step_mark", "step_tokens")


def prepare(settings: Settings, questions: Sequence[str]) -> Settings:
    """A search by steps always samples its own beginnings."""
    model = settings.model_for("generator")
    if _thinks(settings):
        raise BadInput(
            f"{settings.method[0]} cannot search with {model}: it thinks first, and a step would end inside "
            "the thinking. Use a model that does not think, or --thinking generator=off if this one can stop"
        )
    return replace(settings, creation="sample", population=None)


def _thinks(settings: Settings) -> bool:
    """As far as the generator's name tells. gpt-oss cannot be told not to."""
    model, options = settings.model_for("generator"), settings.sampling_options("generator")
    template = options["extra"].get("body", {}).get("chat_template_kwargs")
    switch = options.get("thinking", template.get("enable_thinking") if isinstance(template, dict) else None)
    if options["extra"].get("plain"):
        return False
    return "gpt-oss" in model.lower() or (usually_thinks(model) if switch is None else bool(switch))


stepwise_method = partial(
    method, roles=("generator",), scored=True, stepwise=True, continues=True, prepare=prepare
)


async def search_by_steps(search: Search, choose: Callable[[int, Population], Sequence[int]]) -> Population:
    """Add a step to each branch until all are finished. `choose(t, population)` gives the ancestors."""
    step, slots = partial(_step, search), range(search.settings.particles)
    population = await search.populate(step(Position(0, slot, "extend")) for slot in slots)
    while any(particle.trace.partial for particle in population):
        t = search.iteration + 1
        population = await search.advance(t, choose(t, population), step)
    return population


async def _step(search: Search, at: Position, parent: Particle | None = None) -> Particle:
    settings = search.settings
    if at.iteration + 1 >= settings.max_steps:
        return await search.extend(at, parent, stop="")
    return await search.extend(at, parent, stop=settings.step_stop, tokens=settings.step_tokens)
