"""Messages and progress, on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

LINE_EVERY = 10.0  # seconds between lines of progress, where a line cannot be drawn over
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """With no terminal escapes."""
    return _CONTROL.sub("\ufffd", text)


def say(message: str) -> None:
    """A message may quote a file or a server."""
    print(harmless(message), file=sys.stderr, flush=True)


def can_draw() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def draw(line: str) -> None:
    """Write over the last line that was drawn. A notebook knows a carriage return, but no escapes."""
    with suppress(OSError):  # a terminal that has gone must not take the run with it
        if can_draw():
            erase = "\x1b[K" if sys.stderr.isatty() else " " * 100 + "\r"
            print(f"\r{erase}{line}", end="", file=sys.stderr, flush=True)


@contextmanager
def counting(what: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Yields a function to call for each thing done, or with how many. Quick work prints nothing."""
    done, last = 0, time.monotonic()

    def count(more: int = 1) -> None:
        nonlocal done, last
        done += more
        if time.monotonic() - last >= (1 if can_draw() else LINE_EVERY):
            last = time.monotonic()
            line = f"{done:,} of {total:,} {what}" if total else f"{done:,} {what}"
            draw(line) if can_draw() else say(line)

    try:
        yield count
    finally:
        draw("")
