"""`prism-tui diffusion-study`."""

from pathlib import Path
from typing import Annotated

import typer

PANEL = "Run"


def command(
    folder: Annotated[Path, typer.Argument(help="For the models and experiments.")] = Path("diffusion-study"),
    quick: Annotated[bool, typer.Option("--quick", help="Try each stage; the models learn little.")] = False,
    seed: Annotated[
        int, typer.Option(min=0, max=2**31, help="Seeds the problems, training and samples.")
    ] = 0,
) -> None:
    """Train a tiny diffusion model and its scorers, and compare the four methods.

    It takes a few minutes on a CPU and downloads nothing. If it is stopped, the same command goes on.

    \b
    Example:
      prism-tui diffusion-study
    """
    from prism_tui.commands import report
    from prism_tui.commands.support.diffusion.study import run_study

    report.command([run_study(folder, seed, quick=quick)])
