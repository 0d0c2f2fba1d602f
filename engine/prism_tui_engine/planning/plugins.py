"""Users' own methods, verifiers and aggregators. Only a file that the user names is ever run."""

import os
import sys
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from prism_tui_engine.core.templates import read_small
from prism_tui_engine.settings.parse import parse_values
from prism_tui_storage.errors import BadInput

PREFIX = "prism_tui_plugin_"  # of the module that a file is run as
_loaded: dict[Path, str] = {}  # the source of each file in the last set that was run


def load_named(given: Mapping[str, Any]) -> None:
    """Run the plugins among these settings, which may declare some of the others."""
    for key, value in given.items():
        if key.strip().lower().removeprefix("--") == "plugin":
            load_plugins(parse_values({key: value})["plugin"])


def load_plugins(paths: Iterable[str]) -> dict[str, str]:
    """Run each file, and return their sources by file name. Modules beside one can be imported from it."""
    sources = {}
    for path in (Path(given).expanduser() for given in paths):
        if not os.path.isfile(path):  # noqa: PTH113, as Path's raises for a name that is too long
            raise BadInput(f"--plugin {path}: no such file")
        sources[path.absolute()] = read_small(path)
    if sources and sources != _loaded:
        _loaded.clear()
        _run(sources)
        _loaded.update(sources)
    return {path.name: source for path, source in sources.items()}


def _run(sources: Mapping[Path, str]) -> None:
    for k, (path, source) in enumerate(sources.items()):
        module = ModuleType(f"{PREFIX}{k}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # dataclasses and pickle look a class's module up there
        if (folder := str(path.parent)) not in sys.path:
            sys.path.append(folder)
        try:
            exec(compile(source, module.__file__, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise blamed(error, module.__file__) from error


def blamed(error: BaseException, file: str) -> BadInput:
    """An error as one message, at the last line of the user's file that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    cause = str(error) if isinstance(error, BadInput) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, cause = [error.lineno], f"{type(error).__name__}: {error.msg}"
    return BadInput(f"{file}, line {lines[-1]}: {cause}" if lines else f"{file}: {cause}")
