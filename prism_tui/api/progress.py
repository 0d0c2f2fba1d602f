"""What a foreground run prints: a bar on a terminal, plain lines elsewhere, and a summary."""

import math
import shlex
import shutil
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Self

from prism_tui.analysis.clinic.failures import early_warning, engine_warnings
from prism_tui.analysis.live import billed, concern, names_set_aside, spent
from prism_tui.console import LINE_EVERY, can_draw, draw, harmless, say
from prism_tui.text.words import counted, money, run_name
from prism_tui_storage.live import Snapshot
from prism_tui_storage.presence import AT_WORK
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import AnswerTotal, CallTotal, EngineStatusRow

LOOK_EVERY = 3.0  # seconds between looks for a verifier that is mostly failing
_BAR = 12


class Progress:
    def __init__(self, path: Path, problems: int, *, announced: bool = False) -> None:
        self._path, self._problems = path, problems
        self._terminal = can_draw()
        self._last_line = -math.inf
        self._begun = announced
        self._about: int | None = None  # what the last concern was of
        self.warned: set[str] = set()
        self._next_look: float = LOOK_EVERY

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        draw("")

    def note(self, message: str) -> None:
        draw("")
        with suppress(OSError):
            say(message)

    def _warn(self, reader: Reader) -> None:
        """Of each thing once. The figures in the warning of unreadable replies keep changing."""
        warnings = {each: each for each in engine_warnings(reader)} | {"": early_warning(reader) or ""}
        for about, warning in warnings.items():
            if warning and about not in self.warned:
                self.warned |= {about, warning}
                self.note(f"Warning: {warning}")

    def show(self, engine: EngineStatusRow, now: Snapshot) -> None:
        if not self._begun:
            self._begun = True
            self.note(f"Writing {counted(self._problems, 'problem')} to {self._path}")
        if engine.seconds >= self._next_look and engine.done < 1:
            self._next_look = engine.seconds + LOOK_EVERY
            self._warn(Reader(self._path))
        worry = concern(now)
        if (
            about := worry and (worry.call.call if worry.call else bool(now.outage))
        ) != self._about and worry:
            self.note(worry.text)
        self._about = about
        parts = [
            f"{engine.done:4.0%}",
            f"{counted(round(engine.gauges.get('open', 0)), 'call')} open",
        ]
        if engine.tokens_per_second:
            parts.append(f"{engine.tokens_per_second:,.0f} tokens/s")
        if now.bill.tokens:
            parts.append(billed(now.bill))
        if engine.status == "paused":
            parts.append(engine.message or "paused")
        elif engine.seconds_left:
            parts.append(f"{timedelta(seconds=round(engine.seconds_left))} left")
        if self._terminal:
            draw(
                f"{'━' * round(_BAR * engine.done):─<{_BAR}} {' · '.join(parts)}"[
                    : shutil.get_terminal_size().columns - 1
                ]
            )
        elif engine.done and time.monotonic() - self._last_line >= LINE_EVERY:
            self._last_line = time.monotonic()
            self.note(", ".join(parts).strip())


def summary(reader: Reader) -> str:
    lines = []
    for total in reader.rows(AnswerTotal):
        run = reader.runs[total.run - 1]
        result = f"{total.correct} of {total.graded} right" if total.graded else "no gold answers to compare"
        lines.append(harmless(f"{run_name(run)}, {total.aggregator}: {result}"))
    if reader.imported_from:  # what it cost is not known
        return "\n".join([*lines, _whereabouts(reader)])
    totals, bill = reader.rows(CallTotal), spent(reader)
    calls, passes = sum(total.count for total in totals), sum(total.passes for total in totals)
    failed = f" ({errors:,} failed)" if (errors := sum(total.errors for total in totals)) else ""
    cost = (
        f"{passes:,} forward passes" if passes and not bill.tokens else f"{bill.tokens:,} completion tokens"
    )
    cost += f", or {money(bill.dollars)}" if bill.dollars else ""
    ending = f"Spent {counted(calls, 'call')}{failed} and {cost}. {_whereabouts(reader)}"
    return "\n".join([*lines, *set_aside_note(reader), ending])


def set_aside_note(reader: Reader) -> list[str]:
    names = harmless(", ".join(names_set_aside(reader)))
    return [f"Set aside, until you resume with --restore PROBLEM: {names}"] if names else []


def _whereabouts(reader: Reader) -> str:
    path = reader.path
    if reader.stands_alone():
        return f"Saved as {path}"
    if reader.engine_status().status in AT_WORK:
        return f"Being written to {path}"
    return (
        f"Do not copy {path} alone yet: another program was reading it, so a part is still in {path}-wal. "
        f"Close that program, and any prism-tui command on the file folds the rest in, such as: "
        f"prism-tui status {shlex.quote(str(path))}"
    )
