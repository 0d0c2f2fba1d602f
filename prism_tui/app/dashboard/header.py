"""The dashboard's first lines: the engine's progress, its server's load, and a fork's parent."""

import math
import shlex
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from textual.content import Content

from prism_tui.analysis.clinic.failures import Rate
from prism_tui.analysis.forks.departure import Departure, departure, parent_of
from prism_tui.analysis.live import activity, billed
from prism_tui.app.widgets.chart import SERIES, short
from prism_tui.app.widgets.text import ACCENT, FAILED, MUTED, WRONG, joined, one_line, percent, safe
from prism_tui.text.words import capitalised, counted, plural
from prism_tui_storage.live import Snapshot
from prism_tui_storage.presence import AT_WORK, State
from prism_tui_storage.queries.overview import Overview, lacks_its_log
from prism_tui_storage.reader import Reader
from prism_tui_storage.records import CallTotal, EngineStatusRow


def _bar(share: float, width: int, style: str = ACCENT) -> Content:
    full = round(width * min(1.0, max(0.0, share))) if math.isfinite(share) else 0
    return Content.assemble(("━" * full, style), ("╌" * (width - full), MUTED))


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e9)))).removeprefix("0:")


def _figure(value: str, name: str) -> Content:
    return safe(value) + safe(f" {name}", MUTED)


def progress(
    engine_status: EngineStatusRow, state: State, overview: Overview, verifier: Rate, runs: int, width: int
) -> Content:
    """Parts are dropped from the end until the line fits."""
    problems = overview.counts["all"]
    parts = [_figure(f"{problems:,}", plural(problems, "problem"))]
    if state != "finished":
        bar = _bar(engine_status.done, width // 10) + f" {percent(engine_status.done)}"
        parts = [bar, safe(f"{overview.finished:,}/") + parts[0]]
    if state == "running" and engine_status.seconds_left:
        parts.append(_figure(_clock(engine_status.seconds_left), "left"))
    if state == "running" and engine_status.tokens_per_second:
        parts.append(_figure(f"{engine_status.tokens_per_second:,.0f}", "tokens/s"))
    if spent := _spent(overview.spent, verifier, engine_status.seconds, at_work=state in AT_WORK):
        parts += [safe("all runs: " if runs > 1 else "", MUTED) + spent[0], *spent[1:]]
    while (line := joined(*parts)).cell_length > width and len(parts) > 2:
        parts.pop()
    return line


def _spent(totals: Sequence[CallTotal], verifier: Rate, seconds: float, *, at_work: bool) -> list[Content]:
    """While an engine works, its own line gives the tokens, with those of the open calls."""
    calls, errors = sum(total.count for total in totals), sum(total.errors for total in totals)
    tokens = 0 if at_work else sum(total.completion_tokens for total in totals)
    parts = [
        (verifier.failed, safe(f"{percent(verifier.share)} of verifier calls fail", FAILED)),
        (errors, safe(counted(errors, "server error"), FAILED)),
        (calls, _figure(f"{calls:,}", plural(calls, "call"))),
        (tokens, _figure(short(tokens), "tokens written")),
        (seconds, _figure(_clock(seconds), "elapsed")),
    ]
    return [part for amount, part in parts if amount]


def gauges(readings: Mapping[str, float], width: int) -> Content:
    """The server's load, as far as the back end reports it."""
    parts = []
    if "open" in readings:
        limit = f"/{readings['limit']:,.0f}" if "limit" in readings else ""
        parts.append(_figure(f"{readings['open']:,.0f}{limit}", "calls open"))
    if "running" in readings and (width >= 100 or "gpu" not in readings):
        parts.append(_figure(f"{readings['running']:,.0f}", "running"))
    if "waiting" in readings:
        parts.append(_figure(f"{readings['waiting']:,.0f}", "queued"))
    for name, label in (("kv_cache", "KV cache "), ("gpu", "GPU ")):
        if (share := readings.get(name)) is not None:
            style = FAILED if name == "kv_cache" and share > 0.9 else ACCENT
            parts.append(safe(label, MUTED) + _bar(share, width // 12, style) + f" {percent(share)}")
    return joined(*parts)


def in_flight(now: Snapshot) -> Content:
    return joined(billed(now.bill), safe(activity(now), ACCENT))


def notice(engine_status: EngineStatusRow, state: State, order: str, reader: Reader) -> Content:
    """What the user should know of the engine, if anything."""
    if state in AT_WORK:
        if order == "stop":
            return safe("Stopping. Every finished call is kept.", FAILED)
        if order == "drain":
            return safe("Stopping once the open calls have finished. X stops at once; p goes on.", FAILED)
        if order == "pause":
            return safe("Paused: open calls finish, and no more are sent. Press p to go on.", ACCENT)
        return one_line(engine_status.message, MUTED)
    if state == "finished":
        return Content()
    if (state == "dead" or not engine_status.heartbeat) and lacks_its_log(reader):
        return one_line(
            "The engine did not close this file. If it is a copy, its newest work may be in a "
            f"{reader.path.name}-wal that was left behind: fetch that too, or copy with prism-tui export.",
            FAILED,
        )
    if state == "stopped" and not engine_status.heartbeat:
        return safe("No engine has begun on this file yet.", MUTED)
    what = "The engine died" if state == "dead" else capitalised(engine_status.message or state)
    said = one_line(f"{what}.", WRONG if state == "dead" else FAILED)
    return said + safe(" To go on: ", MUTED) + one_line(f"prism-tui resume {shlex.quote(str(reader.path))}")


LOOKED_AT = 100  # problems; a fork that departs nowhere would otherwise be read whole


class Fork(NamedTuple):
    parent: Reader | None
    first: Departure | None
    line: Content


def fork(reader: Reader, run: int) -> Fork:
    parent, first = parent_of(reader), None
    where = "which is no longer there"
    if parent is not None:
        problems = range(min(reader.problem_count, LOOKED_AT))
        first = next(filter(None, (departure(reader, parent, run, problem) for problem in problems)), None)
        among = f" in the first {LOOKED_AT} problems" if reader.problem_count > LOOKED_AT else ""
        where = f"with no departure{among}"
        if first:
            where = f"first departing (D) at {first.name}, {first.sentence}"
    line = one_line(f"Fork of {reader.experiment.parent}", SERIES[1]) + one_line(f", {where}")
    return Fork(parent, first, line)
