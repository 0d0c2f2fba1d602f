"""What people did to an experiment's calls and problems, and the prompts that were refused."""

from collections.abc import Iterable

from prism_tui_storage.records import EventRow


def set_aside(events: Iterable[EventRow]) -> set[int]:
    """The problems that are set aside now."""
    last = {event.problem: event.kind for event in events if event.kind in ("set-aside", "restored")}
    return {problem for problem, kind in last.items() if kind == "set-aside"}
