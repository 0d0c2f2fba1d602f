"""Which of its parent's replies a fork must ask for again, because its own model would give others."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from prism_tui_engine.backends.http.connect import connect
from prism_tui_engine.backends.identity import configured, describe
from prism_tui_engine.backends.keys import addresses
from prism_tui_engine.core.calls import LOOP, OVERFLOW, REFUSED, Notify, RoleSpec
from prism_tui_engine.core.descriptions import SAME_MODEL, merged, other_weights
from prism_tui_engine.core.endings import LIMITS
from prism_tui_engine.planning.deployments import Slot, placement, slot_of
from prism_tui_engine.planning.plan import Plan
from prism_tui_engine.settings import Settings
from prism_tui_engine.settings.models import JUDGES, JUDGES_TOKENS, ROLES
from prism_tui_storage.errors import BadInput
from prism_tui_storage.inheritance import Outdated
from prism_tui_storage.records import Description, ServerRow


class _Change(NamedTuple):
    then: Description
    now: Description
    moved: bool  # to another address, or to other flags
    resized: bool  # by --context-length


async def outdated(
    plan: Plan,
    parents: Sequence[Settings],
    servers: Sequence[ServerRow],
    typed: Sequence[Mapping[str, Any]],
    notify: Notify,
    *,
    offline: bool,
) -> list[Outdated]:
    """A server is asked what it serves only if the fork was given its address or a context."""
    named = {url for values in typed for urls in addresses(values).values() for url in urls}
    sized = any("context_length" in values for values in typed)
    found = []
    for slot, spec in {slot_of(*spec): spec for spec in plan.specs}.items():
        role, settings = spec
        if (before := next((own for own in parents if slot_of(role, own) == slot), None)) is None:
            continue
        if before.cut_loops and not settings.cut_loops:
            found.append(Outdated(*slot, endings=(LOOP,)))
        moved = placement(role, before) != placement(role, settings)
        resized = role in ROLES and before.context_length != settings.context_length
        urls = settings.servers_for(role)
        if not (moved or resized or (urls and (sized or named & {*urls}))):
            continue
        stored = [row.description for row in servers if (row.role, row.model, row.deployment) == slot]
        now = describe(spec) if not urls else [] if offline else await _asked(spec)
        change = _Change(merged(stored or [configured(RoleSpec(role, before))]), merged(now), moved, resized)
        if (how := other_weights(change.then, change.now)) and not settings.same_model:
            notify(f"the {role} is now another model ({how}), so its calls are made anew; {SAME_MODEL}")
            found.append(Outdated(*slot, everything=True, description=change.now))
        else:
            found.append(_by_context(slot, change))
    return found


async def _asked(spec: RoleSpec) -> Sequence[Description]:
    """A fork that needs no new call needs no server either. One that does will meet this error again."""
    if spec.role not in ROLES:
        return []
    try:
        async with connect([spec], lambda _: None) as backends:
            return describe(spec, backends[spec])
    except BadInput:
        return []


def _by_context(slot: Slot, change: _Change) -> Outdated:
    """Where a context is not known, it may have grown. An overflow is free to try again; a cut-off is not."""
    then, now, moved, resized = change
    known = bool(then.context and now.context)
    longer = (now.context or 0) > (then.context or 0) if known else moved or resized
    return Outdated(
        *slot,
        endings=(REFUSED, OVERFLOW) if longer or not known else (REFUSED,),
        cut_off=LIMITS if longer else (),
        limit=JUDGES_TOKENS if slot.role in JUDGES else None,
        context=now.context,
        description=replace(merged([then, now]), context=now.context or (None if resized else then.context)),
    )
