"""Running from the command line: in the foreground, or detached with the live view on it."""

import shlex
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

import prism_tui
from prism_tui.api.launch import given_again, new_path, planned_resume, read_settings, warn_of_verifier
from prism_tui.api.progress import set_aside_note
from prism_tui.console import say
from prism_tui.detach import detach
from prism_tui_engine.settings.parse import as_flags, parse_values
from prism_tui_storage.creation import check_free
from prism_tui_storage.errors import Unfinished
from prism_tui_storage.reader import Reader
from prism_tui_storage.writer import recovered


def run(flags: Mapping[str, Any], out: Path | None, config: Path | None = None, *, live: bool) -> None:
    if not live:
        return print(prism_tui.run(**flags, out=out, config=config))
    flags = parse_values(flags)
    check_free(path := out or new_path(read_settings(flags, config)[0].get("dataset", "")))
    return _watch_detached(
        ["run", *as_flags(flags), *([f"--config={config}"] if config else []), f"--out={path}"], path
    )


def resume(
    path: Path,
    flags: Mapping[str, Any],
    set_aside: list[str],
    restore: list[str],
    config: Path | None,
    *,
    live: bool,
) -> None:
    flags = parse_values(flags)
    orders = [*(f"--set-aside={name}" for name in set_aside), *(f"--restore={name}" for name in restore)]
    if live and planned_resume(path, given_again(flags, config, None), reopen=bool(orders)):
        again = [*as_flags(flags), *([f"--config={config}"] if config else [])]
        return _watch_detached(["resume", *again, *orders, "--", str(path)], path)
    finished = Reader(recovered(path)).engine_status().status == "finished" and not orders
    experiment = prism_tui.resume(path, set_aside=set_aside, restore=restore, config=config, **flags)
    if finished:
        return print(f"{path} is finished already.", *set_aside_note(Reader(path)), sep="\n")
    return print(experiment)


def _has_begun(path: Path, pid: int) -> bool:
    return path.exists() and Reader(path).engine_status().pid == pid


def _watch_detached(arguments: list[str], path: Path) -> None:
    """Relay the engine's words until it has taken its file, then open the live view."""
    from prism_tui.app import launch

    engine, log = detach(arguments, path)
    with log.open(errors="replace") as said:
        try:
            while engine.poll() is None and not _has_begun(path, engine.pid):
                sys.stderr.write(said.read())
                time.sleep(0.1)
        except KeyboardInterrupt:
            engine.terminate()
            engine.wait()
        if engine.returncode:
            sys.stderr.write(said.read())
            log.unlink()
            raise typer.Exit(max(1, engine.returncode))
    launch.live(path)
    if engine.poll() is None:
        say(f"The engine goes on. To watch it again: prism-tui live {shlex.quote(str(path))}")
    elif engine.returncode:
        raise Unfinished(
            f"{Reader(path).engine_status().message or 'the engine died'}; its words are in {log}"
        )
    else:
        log.unlink()
        warn_of_verifier(path)
        print(prism_tui.load(path))
