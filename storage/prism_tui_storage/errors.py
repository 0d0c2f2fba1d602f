"""The ways that a command fails with a plain message instead of a traceback."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class BadInput(Exception):
    """The user can mend this. The message names the cause; the exit code is 2."""


class Unfinished(Exception):
    """Work was left undone, or a check failed. The exit code is 1."""


class Interrupted(Unfinished):
    """Ctrl-C, or another signal, stopped the work."""


def unknown(what: str, name: str, known: Iterable[str]) -> BadInput:
    """Refuse a name, suggesting the nearest known one, or else listing them."""
    names = list(known)
    if close := difflib.get_close_matches(name.lower(), names, n=1):
        return BadInput(f"unknown {what} {name!r}; did you mean {close[0]!r}?")
    choices = f"; choose from {', '.join(names)}" if 0 < len(names) <= 20 else ""
    return BadInput(f"unknown {what} {name!r}{choices}")


def require(extra: str, purpose: str, *modules: str) -> None:
    """Refuse early, naming the extra to install, if any of its modules is missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise BadInput(
            f"{purpose} needs {' and '.join(missing)}: install prism-tui with its [{extra}] extra, "
            f"as in pip install '.[{extra}]'"
        )
