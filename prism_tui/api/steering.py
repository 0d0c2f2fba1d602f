"""Giving orders to a running engine."""

import time
from collections.abc import Iterable

from prism_tui.analysis.live import is_finished, require_engine, snapshot
from prism_tui_storage import live
from prism_tui_storage.errors import BadInput, Unfinished
from prism_tui_storage.live import Action, Steer
from prism_tui_storage.queries.events import set_aside
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import EventRow

_PATIENCE = 90.0  # seconds; NFS may hide a new file from another host for 60


def problem_orders(
    reader: Reader, to_set_aside: Iterable[object], to_restore: Iterable[object]
) -> list[Steer]:
    orders, aside = [], set_aside(reader.rows(EventRow))
    for name in to_set_aside:
        index = reader.problem_named(str(name)).problem
        if is_finished(reader, index):
            raise BadInput(f"problem {name} is finished, so there is nothing to set aside")
        orders.append(Steer("set-aside", index))
    for name in to_restore:
        if (index := reader.problem_named(str(name)).problem) not in aside:
            raise BadInput(f"problem {name} is not set aside")
        orders.append(Steer("restore", index))
    return orders


def call_orders(reader: Reader, action: Action, calls: Iterable[int]) -> list[Steer]:
    opened = {
        id for call in snapshot(reader, reader.engine_status()).calls for id in (call.call, *call.earlier)
    }
    for call in sorted(set(calls) - opened):
        raise BadInput(f"call {call} is not open; prism-tui status lists those that are")
    return [Steer(action, call) for call in calls]


def deliver(reader: Reader, orders: Iterable[Steer]) -> None:
    """Return once the engine has taken them."""
    files, deadline = [live.steer(reader.path, order) for order in orders], time.monotonic() + _PATIENCE
    while any(file.exists() for file in files):
        require_engine(reader)
        if time.monotonic() > deadline:
            raise Unfinished(f"the engine has not taken the order within {_PATIENCE:.0f} s; it stands")
        time.sleep(0.05)
