"""From what people type or store to checked Settings, and back."""

import dataclasses
import inspect
import os
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from prism_tui_engine.settings import Settings
from prism_tui_engine.settings.declare import About, setting
from prism_tui_engine.settings.vllm_args import refusal
from prism_tui_storage.errors import BadInput, unknown


class Declared(NamedTuple):
    name: str
    group: str
    hint: Any
    default: Any
    about: About

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def base(self) -> Any:
        """The type without its `| None`."""
        optional = typing.get_origin(self.hint) in (types.UnionType, typing.Union)
        return typing.get_args(self.hint)[0] if optional else self.hint

    @property
    def many(self) -> bool:
        return typing.get_origin(self.base) is tuple

    @property
    def choices(self) -> tuple[str, ...]:
        return typing.get_args(self.base) if typing.get_origin(self.base) is typing.Literal else ()


BUILT_IN = {
    field.name: Declared(field.name, vars(group)["title"], field.type, field.default, field.metadata["about"])
    for group in Settings.__bases__
    for field in dataclasses.fields(group)
}
DECLARED = dict(BUILT_IN)
"""With those of the plugins that have been loaded."""

_RESERVED = (
    "out", "config", "live", "sweep", "variants", "progress", "offline", "json", "set", "help", "file",
    "assume", "dry_run", "set_aside", "restore",
)  # fmt: skip
_MAY_HOLD_KEYS = ("extra_body", "vllm_args")
_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


def declared(key: str) -> Declared:
    """Keys are the flags' names, in any case and with either `-` or `_`."""
    name = key.strip().lower().removeprefix("--").replace("-", "_").replace(" ", "_")
    if name not in DECLARED:
        raise unknown("setting", key, DECLARED)
    return DECLARED[name]


def declare_parameters(function: Callable[..., Any]) -> dict[str, Any]:
    """Make a setting of each keyword-only parameter of a plugin's function. Returns their defaults."""
    defaults = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            continue
        given = parameter.default
        field = given if isinstance(given, dataclasses.Field) else setting(given)
        hint = type(field.default) if parameter.annotation is parameter.empty else parameter.annotation
        hint = typing.get_type_hints(function)[name] if isinstance(hint, str) else hint
        each = Declared(name, "Plugins", hint, field.default, field.metadata["about"])
        if name in _RESERVED or hasattr(Settings, name):
            raise BadInput(f"the name {name} is taken; call your setting otherwise, or read search.settings")
        if name != name.lower() or given is parameter.empty or not (each.base in _WORDS or each.choices):
            raise BadInput(
                f"the setting {name} needs a name in lower case, and a default that is a number, a bool or "
                f"text, as in {name.lower()}=2 or {name.lower()}: int | None = None"
            )
        defaults[name], DECLARED[name] = _parse(each, each.default), each
    return defaults


def parse_values(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check each key and value, and return them as fields of Settings."""
    values: dict[str, Any] = {}
    for key, value in given.items():
        each = declared(key)
        if each.name in values:
            raise BadInput(f"the setting {each.name} is given twice")
        values[each.name] = _parse(each, value)
    return values


def make_settings(given: Mapping[str, Any], stored: Mapping[str, Any] = {}) -> Settings:
    """`given` replaces the config `stored` with a run, whose plugins need not be loaded."""
    values = {
        **stored,
        **parse_values({k: v for k, v in stored.items() if k in BUILT_IN}),
        **parse_values(given),
    }
    if "vllm_args" not in given and refusal(values.get("vllm_args", "")):  # an old file must still open
        del values["vllm_args"]
    own = sorted((name, values.pop(name)) for name in list(values) if name not in BUILT_IN)
    if any(isinstance(value, list | dict) for _, value in own):
        raise BadInput("the stored settings are damaged")
    settings = Settings(**values, own=tuple(own))
    for group in Settings.__bases__:
        if check := vars(group).get("check"):
            check(settings)
    return settings


def as_config(settings: Settings) -> dict[str, Any]:
    """As stored with a run."""
    return settings.public({name: getattr(settings, name) for name in BUILT_IN} | dict(settings.own))


def as_flags(values: Mapping[str, Any]) -> list[str]:
    """The flags that would give these settings."""
    flags = []
    for name, value in values.items():
        flag = DECLARED[name].flag
        if isinstance(value, bool):
            flags.append(flag if value else f"--no-{flag[2:]}")
        else:
            items = value if isinstance(value, list | tuple) else [] if value is None else [value]
            flags += [f"{flag}={item}" for item in items]
    return flags


def _plain(value: Any) -> Any:
    """From Python, a value may be a path or one of NumPy's numbers."""
    return (
        os.fspath(value)
        if isinstance(value, os.PathLike)
        else value.item()
        if getattr(value, "ndim", None) == 0
        else value
    )


def _parse(each: Declared, given: Any) -> Any:
    value, item = _plain(given), typing.get_args(each.base)[0] if each.many else each.base
    if each.many:
        value = list(map(_plain, value)) if isinstance(value, list | tuple) else [value]
        if each.about.commas:
            value = [part.strip() for text in value for part in str(text).split(",") if part.strip()]
    elif isinstance(value, str) and item is not str:
        value = value.strip().lower()
        value = None if value == "none" and each.hint is not each.base and not each.choices else value
        value = _SWITCHES.get(value or "", value) if item is bool else value
    try:
        value = msgspec.convert(value, each.hint, strict=False)
        msgspec.json.encode(value)
    except (msgspec.ValidationError, UnicodeEncodeError, TypeError):
        wanted = f"one of {', '.join(each.choices)}" if each.choices else _WORDS[item]
        shown = "" if each.name in _MAY_HOLD_KEYS else f", not {given!r}"
        raise BadInput(f"{each.flag} must be {wanted}{shown}") from None
    for number in value if each.many else [value]:
        if isinstance(number, int | float) and not isinstance(number, bool):
            _check_bounds(each, number)
    return value


def _check_bounds(each: Declared, value: float) -> None:
    low = -(2**62) if each.about.low is None else each.about.low
    high = 2**62 if each.about.high is None else each.about.high
    if low <= value <= high:
        return
    if each.about.low is not None and each.about.high is not None:
        wanted = f"from {low:,} to {high:,}"
    else:
        wanted = f"at least {low:,}" if value < low else f"at most {high:,}"
    raise BadInput(f"{each.flag} must be {wanted}, not {value}")
