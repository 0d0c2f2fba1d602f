"""How a setting is declared. Flags, config files, stored configs and the docs derive from this."""

from dataclasses import field
from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")


Scope = Literal["method", "run", "experiment", "problems"]
"""Who reads a setting: only the methods that list it, or any run. The last two are the same for a whole
experiment, and `problems` settings choose its problems."""


class About(NamedTuple):
    help: str
    low: float | None
    high: float | None
    transport: bool
    commas: bool
    scope: Scope


def setting(
    default: T,
    help: str = "",
    *,
    low: float | None = None,
    high: float | None = None,
    transport: bool = False,
    commas: bool = False,
    scope: Scope = "run",
) -> T:
    """Bounds are inclusive. A `transport` setting never changes a result, so a resume may change it.

    A tuple's flag may be repeated, and with `commas` may also hold several values.
    """
    return field(default=default, metadata={"about": About(help, low, high, transport, commas, scope)})
