"""Keeping a record of what served each role, and refusing to go on with something else."""

import time
from collections.abc import Mapping, Sequence

from prism_tui_engine.backends.identity import describe
from prism_tui_engine.core.calls import Backend, Notify, RoleSpec
from prism_tui_engine.core.descriptions import SAME_MODEL, merged, mismatch
from prism_tui_engine.planning.deployments import slot_of
from prism_tui_storage.errors import BadInput
from prism_tui_storage.records import ServerRow


def new_servers(
    backends: Mapping[RoleSpec, Backend], stored: Sequence[ServerRow], notify: Notify
) -> list[ServerRow]:
    """Rows for what the file does not know yet. Raises BadInput if its replies came from another model."""
    rows: list[ServerRow] = []
    distinct = {(slot_of(*spec), spec.settings.prm, spec.settings.final_scorer): spec for spec in backends}
    for (slot, *_), spec in distinct.items():
        earlier = [row.description for row in stored if (row.role, row.model, row.deployment) == slot]
        for now in describe(spec, backends[spec]):
            then, who = merged(earlier), f"the {slot.role} {slot.model}{now.address and f' at {now.address}'}"
            if (how := mismatch(then, now)) and not spec.settings.same_model:
                raise BadInput(
                    f"{who} is now {how}, so its replies would not be comparable with those that this "
                    f"experiment has. Serve it as before, or start a new run; {SAME_MODEL}"
                )
            if now in earlier and not how:
                continue
            if then.context and (now.context or 0) > then.context:
                notify(
                    f"{who} now has a context of {now.context:,} tokens. Replies that were cut off at "
                    f"{then.context:,} stay so; a fork that is given the address asks for them again"
                )
            id = 1 + max((row.id for row in (*stored, *rows)), default=0)
            rows.append(ServerRow(id, *slot, time.time(), now))
    return rows
