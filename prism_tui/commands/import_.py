"""`prism-tui import`."""

from pathlib import Path
from typing import Annotated

import typer

from prism_tui_engine.settings.parse import DECLARED

PANEL = "Exchange"


def command(
    file: Annotated[Path, typer.Argument(help="The PRISM authors' depth CSV, or populations as JSONL.")],
    out: Annotated[Path | None, typer.Option(help="The new file. By default, one in ./runs.")] = None,
    question_column: Annotated[str | None, typer.Option(help=DECLARED["question_column"].about.help)] = None,
    answer_column: Annotated[str | None, typer.Option(help=DECLARED["answer_column"].about.help)] = None,
    id_column: Annotated[str | None, typer.Option(help=DECLARED["id_column"].about.help)] = None,
    options_column: Annotated[str | None, typer.Option(help=DECLARED["options_column"].about.help)] = None,
    no_answer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MARK", help="What the source writes for a solution with no answer. Repeatable."
        ),
    ] = None,
) -> None:
    """Grade another program's results, and save them as an experiment.

    A row of JSONL has "problem", "answer" and "completions", and perhaps "id", "options", "scores",
    "completion_tokens" and "finish_reasons".

    \b
    Example:
      prism-tui import best_of_n_completions.jsonl --out imported.db
    """
    import shlex

    from prism_tui.api.progress import summary
    from prism_tui.console import counting, say
    from prism_tui_engine.importing.recording import record
    from prism_tui_engine.importing.sources import read_results
    from prism_tui_engine.problems.columns import Columns
    from prism_tui_engine.running.execution import run_blocking
    from prism_tui_engine.settings.search import ProblemSettings
    from prism_tui_storage.creation import check_free
    from prism_tui_storage.pieces import storable
    from prism_tui_storage.presence import runs_folder
    from prism_tui_storage.reader import Reader

    check_free(path := out or runs_folder() / f"{file.stem}.db")
    named = ProblemSettings(
        question_column=question_column,
        answer_column=answer_column,
        id_column=id_column,
        options_column=options_column,
    )
    with counting("rows read") as count:
        results = read_results(file, Columns.of(named), count, no_answer or ())
    for note in results.notes:
        say(note)
    name = storable(file.name)
    with counting("problems graded", len(results.problems)) as count:
        typed = shlex.join(["prism-tui", "import", name])
        run_blocking(record(results, name, path, typed, count))
    print(summary(Reader(path)))
