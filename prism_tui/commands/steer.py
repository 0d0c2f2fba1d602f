"""`prism-tui steer`."""

from pathlib import Path
from typing import Annotated

import typer

from prism_tui_storage.errors import BadInput

PANEL = "Run"


def command(
    file: Annotated[Path | None, typer.Argument(help="By default, the newest in ./runs.")] = None,
    retry: Annotated[
        list[int] | None, typer.Option(metavar="CALL", help="Send it again, with another seed.")
    ] = None,
    give_up: Annotated[
        list[int] | None, typer.Option(metavar="CALL", help="End it now. It has no answer.")
    ] = None,
    set_aside: Annotated[list[str] | None, typer.Option(metavar="PROBLEM", help="Finish without it.")] = None,
    restore: Annotated[list[str] | None, typer.Option(metavar="PROBLEM", help="Take it up again.")] = None,
    pause: Annotated[bool | None, typer.Option("--pause/--go-on", help="Send no more calls for now.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Stop once the open calls have finished.")] = False,
    stop_now: Annotated[bool, typer.Option("--stop-now", help="Stop, and lose the open calls.")] = False,
) -> None:
    """Retry or give up a call, set a problem aside, or pause or stop a running experiment.

    `prism-tui status` lists the calls. What you do is stored, and the report says so.

    \b
    Example:
      prism-tui steer runs/aime.db --give-up 412 --set-aside 14
    """
    import prism_tui
    from prism_tui.samples import newest_or
    from prism_tui_storage import presence

    if not (retry or give_up or set_aside or restore or stop or stop_now or pause is not None):
        raise BadInput(
            "say what to do, such as --retry CALL, --set-aside PROBLEM or --stop; --help lists all"
        )
    experiment = prism_tui.load(newest_or(file))
    experiment.steer(
        retry=retry or (), give_up=give_up or (), set_aside=set_aside or (), restore=restore or ()
    )
    if stop or stop_now or pause is not None:
        presence.give_order(
            experiment.path, "stop" if stop_now else "drain" if stop else "pause" if pause else None
        )
    print(f"Told the engine of {experiment.path}.")
