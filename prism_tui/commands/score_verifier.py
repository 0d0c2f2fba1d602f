"""`prism-tui score-verifier`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from prism_tui.commands.support.flags import Config, given, with_settings
from prism_tui_storage.errors import BadInput

PANEL = "Check"
_LISTED = (
    "verifier",
    "prm_",
    "model",
    "base_url",
    "limit",
    "prompts",
    "plugin",
    "concurrency",
    "reasoning",
    "likelihood",
    "thinking",
)


@with_settings(lambda setting: setting.name.startswith(_LISTED))
def command(
    file: Annotated[
        Path, typer.Argument(help="Solutions with people's step labels, or an experiment (.db).")
    ],
    out: Annotated[Path | None, typer.Option(help="The new experiment. By default, one in ./runs.")] = None,
    config: Config = None,
    json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
    **flags: Any,
) -> None:
    """Tell how good a verifier is, against people's step labels or an experiment's gold answers.

    Labelled solutions have "problem", "steps", and either "label" (the first wrong step from 0, or -1, as
    in ProcessBench) or "rating" (1, 0 or -1 for each step, as in PRM800K). Verifying them makes an
    experiment, which resume finishes and the clinic shows. Given an experiment, it calls no model.

    \b
    Examples:
      prism-tui score-verifier processbench.jsonl --model Qwen/Qwen3-8B
      prism-tui score-verifier runs/aime.db
    """
    from prism_tui.commands.support import verifier_report
    from prism_tui.samples import found
    from prism_tui_storage.reader import Reader

    file, flags = found(file), given(flags)
    if file.suffix.lower() == ".db":
        if flags or out or config:
            raise BadInput(f"{file} is only read, so it takes no settings; prism-tui fork tries other ones")
    elif fixed := sorted(flags.keys() & {"dataset", "method"}):
        raise BadInput(f"score-verifier takes no --{fixed[0]}: it verifies the solutions in {file}")
    else:
        import prism_tui

        experiment = prism_tui.run(**flags, dataset=file, method="step-labels", out=out, config=config)
        print(experiment, file=sys.stderr)
        file = experiment.path
    verifier_report.quality_of(Reader(file)).show(as_json=json)
