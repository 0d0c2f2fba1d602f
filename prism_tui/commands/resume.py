"""`prism-tui resume`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from prism_tui.commands.support.flags import ConfigAgain, given, with_settings

PANEL = "Run"


@with_settings(lambda setting: setting.about.transport or setting.name == "extra_body")
def command(
    file: Annotated[Path, typer.Argument(help="The experiment to finish.")],
    live: Annotated[bool, typer.Option("--live", help="Detach the engine and open the live view.")] = False,
    set_aside: Annotated[list[str] | None, typer.Option(metavar="PROBLEM", help="Finish without it.")] = None,
    restore: Annotated[list[str] | None, typer.Option(metavar="PROBLEM", help="Take it up again.")] = None,
    config: ConfigAgain = None,
    **flags: Any,
) -> None:
    """Finish an interrupted experiment. No finished call is made again.

    \b
    Example:
      prism-tui resume runs/aime.db --base-url http://localhost:8000/v1
    """
    from prism_tui.commands.support import launching

    launching.resume(file, given(flags), set_aside or [], restore or [], config, live=live)
