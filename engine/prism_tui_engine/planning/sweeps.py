"""Config files: settings in TOML, and the variants of a sweep."""

import itertools
import math
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prism_tui_engine.core.templates import read_small
from prism_tui_engine.planning.plugins import load_named
from prism_tui_engine.settings.parse import DECLARED, declared, parse_values
from prism_tui_engine.settings.secrets import without_secrets
from prism_tui_engine.settings.vllm_args import refusal
from prism_tui_storage.errors import BadInput, unknown

Values = dict[str, Any]

MAX_VARIANTS = 256
_TABLES = ("sweep", "variants")
_PATHS = ("dataset", "prompts", "plugin", "population")


def read_config(path: Path) -> tuple[Values, dict[str, Values]]:
    """The settings of the whole experiment, and what each variant changes, by its name.

    `[variants.NAME]` tables list variants. `[sweep]` gives lists of values, and each variant is run
    with every combination of them.
    """
    text = read_small(path)
    try:
        tables, values = _split(tomllib.loads(text))
        load_named(
            _located(parse_values({k: v for k, v in values.items() if k.strip().lower() == "plugin"}), path)
        )
        variants = read_variants(tables.get("variants", {}), tables.get("sweep", {}))
        return _located(parse_values(values), path), {k: _located(v, path) for k, v in variants.items()}
    except tomllib.TOMLDecodeError as error:
        hint = "text goes in quotes, as in model = \"name\", and a Windows path in 'single' ones"
        raise BadInput(f"{path} is not valid TOML: {error}; {hint}") from None
    except (RecursionError, ValueError):
        raise BadInput(f"{path} holds a value that is too long or nested too deeply") from None
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def read_variants(variants: Values, sweep: Values) -> dict[str, Values]:
    return _crossed(_named(variants), sweep)


def _split(document: Values) -> tuple[dict[str, Values], Values]:
    tables, values = {}, {}
    for key, value in document.items():
        name = key.strip().lower()
        if name in _TABLES and isinstance(value, dict) and name not in tables:
            tables[name] = value
        elif name in _TABLES:
            raise BadInput(
                f"{key} must be one table, written [{name}{'.NAME' if name == 'variants' else ''}]"
            )
        elif isinstance(value, dict):
            raise BadInput(f"{unknown('table', key, _TABLES)} (settings go at the top, under no table)")
        else:
            values[key] = value
    return tables, values


def _named(table: Values) -> dict[str, Values]:
    for name, changes in table.items():
        if not isinstance(changes, dict):
            raise BadInput(f"under [variants], {name} must be a table of settings, written [variants.{name}]")
    return {name: _changes(changes, f"[variants.{name}]") for name, changes in table.items()}


def _crossed(named: dict[str, Values], sweep: Values) -> dict[str, Values]:
    for key, choices in sweep.items():
        if not isinstance(choices, list) or not choices:
            raise BadInput(f"[sweep]: {declared(key).name} must be a list of the values to try")
    if (count := max(1, len(named)) * math.prod(map(len, sweep.values()))) > MAX_VARIANTS:
        raise BadInput(f"it describes {count:,} variants, and the limit is {MAX_VARIANTS}")
    if not sweep:
        return named
    variants = {}
    for (name, changes), point in itertools.product(
        (named or {"": {}}).items(), itertools.product(*sweep.values())
    ):
        swept = _changes(dict(zip(sweep, point, strict=True)), "[sweep]")
        for key in sorted(swept.keys() & changes.keys()):
            raise BadInput(f"{key} is set by both [sweep] and [variants.{name}]")
        if (label := " ".join([name, *(label_of(k, v) for k, v in swept.items())]).strip()) in variants:
            raise BadInput(f"[sweep] lists a value twice, in {label}")
        variants[label] = changes | swept
    return variants


def _changes(given: Mapping[str, Any], where: str) -> Values:
    try:
        changes = parse_values(given)
    except BadInput as error:
        raise BadInput(f"{where}: {error}") from None
    if fault := refusal(changes.get("vllm_args", "")):  # before it can be quoted in a variant's name
        raise BadInput(f"{where}: {fault}")
    for name in changes:
        if DECLARED[name].about.scope in ("experiment", "problems"):
            raise BadInput(
                f"{where}: {name} is the same for a whole experiment. Set it above the first table, or run "
                "one experiment for each value and give them all to `report`"
            )
    return changes


def label_of(name: str, value: Any) -> str:
    """A swept setting's part of its variant's name."""
    return f"{name}={without_secrets(value) if name == 'extra_body' and value else _word(value)}"


def _word(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_word, value))
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else str(value).lower()


def _located(values: Values, config: Path) -> Values:
    """A file that lies beside the config file is found from any folder."""

    def located(name: str) -> str:
        return str(config.parent / name) if name and os.path.exists(config.parent / name) else name  # noqa: PTH110

    paths = {key: value for key in _PATHS if (value := values.get(key))}
    return values | {
        k: tuple(map(located, v)) if isinstance(v, tuple) else located(v) for k, v in paths.items()
    }
