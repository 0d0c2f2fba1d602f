"""Guided decoding of masked diffusion models. Importing this package does not load torch."""

from prism_tui_storage.errors import require


def require_libraries() -> None:
    from prism_tui_engine.backends import local  # it sets torch's threads up, before torch loads

    require("local", "a diffusion model", "peft")
    local.require_libraries("a diffusion model")
