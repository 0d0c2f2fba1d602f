"""`prism-tui report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from prism_tui_storage.errors import BadInput, unknown

PANEL = "Look"
_FORMATS = ("text", "markdown", "latex", "json")


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Experiments, live or finished.")],
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    format: Annotated[
        str | None, typer.Option(metavar="|".join(_FORMATS), help="What to print. By default, text.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the figures, and for the tables in every format.")
    ] = None,
    prices: Annotated[
        str | None,
        typer.Option(metavar="PROMPT,COMPLETION", help="Dollars for a million tokens of each kind."),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD[:AGGREGATOR]", help="What the others are compared with. By default, prism."
        ),
    ] = None,
) -> None:
    """Print the paper's tables, with intervals, and draw its figures.

    Repeats are pooled, also across files. Files on different problems get a column each.

    \b
    Examples:
      prism-tui report run.db
      prism-tui report aime.db hmmt.db --prices 0.05,0.20 --out paper
    """
    chosen = (format or ("json" if json else "text")).lower()
    if chosen not in _FORMATS:
        raise unknown("format", chosen, _FORMATS)
    if json and chosen != "json":
        raise BadInput(f"--json and --format {chosen} ask for different things; choose one")

    import prism_tui
    from prism_tui.api.reporting import check_folder
    from prism_tui.console import say

    if out:
        check_folder(out)
    report = prism_tui.report(*files, prices=prices, against=against)
    if out:
        say(report.save(out))
    sys.stdout.buffer.write(report.written(chosen).encode())
