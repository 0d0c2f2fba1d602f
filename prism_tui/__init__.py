"""A workbench for the population dynamics of LLM reasoning. See docs/python.md for this interface."""

TYPE_CHECKING = False  # importing typing would be most of the time that importing this package takes
if TYPE_CHECKING:
    from prism_tui.api.experiment import (
        BadInput,
        Experiment,
        Unfinished,
        estimate,
        fork,
        load,
        report,
        resume,
        run,
    )

__all__ = ["BadInput", "Experiment", "Unfinished", "estimate", "fork", "load", "report", "resume", "run"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'prism_tui' has no attribute {name!r}")
    from prism_tui.api import experiment

    return getattr(experiment, name)


def __dir__() -> list[str]:
    return __all__
