"""`prism-tui run`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from prism_tui.commands.support.flags import given, with_settings

PANEL = "Run"


@with_settings()
def command(
    out: Annotated[Path | None, typer.Option(help="The new file. By default, one in ./runs.")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings, or of a sweep.")] = None,
    live: Annotated[bool, typer.Option("--live", help="Detach the engine and open the live view.")] = False,
    **flags: Any,
) -> None:
    """Run methods on problems, and log every call and decision.

    \b
    Example:
      prism-tui run --dataset aime25 --model openai/gpt-oss-20b --live
    """
    from prism_tui.commands.support import launching

    launching.run(given(flags), out, config, live=live)
