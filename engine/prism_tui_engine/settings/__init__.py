"""Every setting of a run, in groups that are each declared once."""

from dataclasses import dataclass
from typing import Any

from prism_tui_engine.settings.models import ModelSettings
from prism_tui_engine.settings.search import (
    DiffusionSettings,
    MethodSettings,
    PrismSettings,
    ProblemSettings,
    VerifierSettings,
)
from prism_tui_engine.settings.serving import LocalSettings, RunningSettings, ServerSettings


@dataclass(frozen=True, kw_only=True)
class Settings(
    ProblemSettings,
    ModelSettings,
    MethodSettings,
    PrismSettings,
    VerifierSettings,
    ServerSettings,
    RunningSettings,
    LocalSettings,
    DiffusionSettings,
):
    """A group may define `check(self)`, raising BadInput, for rules that bounds cannot state."""

    own: tuple[tuple[str, Any], ...] = ()  # the values of settings that plugins declare
    named_urls: frozenset[str] = frozenset()  # those that the user gave, and no file: only they get a key

    def value(self, name: str) -> Any:
        """Of a built-in setting or a plugin's."""
        return dict(self.own).get(name, getattr(self, name, None))
