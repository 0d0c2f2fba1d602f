"""From a data set's name or a file to problems."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from prism_tui_engine.problems import choices
from prism_tui_engine.problems.columns import Columns, completed
from prism_tui_engine.problems.files import SUFFIXES, read_rows
from prism_tui_engine.problems.hub import ALIASES, NAMED, HubSet, hub_rows
from prism_tui_engine.problems.labelled import labelled_problems
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.problems.rows import InputRow
from prism_tui_engine.settings import Settings
from prism_tui_storage.errors import BadInput, unknown

log = logging.getLogger(__name__)
FROM_PYTHON = "(given from Python)"  # in place of a data set's name


def load_problems(
    settings: Settings, rows: Iterable[InputRow] | None = None, *, labelled: bool = False
) -> list[Problem]:
    """The whole set is read even under a limit, so that a problem's name never depends on the limit."""
    columns = Columns.of(settings)
    rows = _rows(settings, columns) if rows is None else rows
    if labelled:
        return labelled_problems(rows, columns, settings.dataset)[: settings.limit]
    problems = _problems(rows, columns, settings.seed)
    if not problems:
        raise BadInput(f"{settings.dataset} holds no problems: it needs a header, and rows below it")
    problems = problems[: settings.limit]
    if blank := sum(problem.gold is None and "tests" not in problem.details for problem in problems):
        hint = " If a column holds them, name it with --answer-column." if blank == len(problems) else ""
        log.warning(f"{blank} of {len(problems)} problems have no gold answer, and are not graded.{hint}")
    return problems


def _rows(settings: Settings, columns: Columns) -> Iterator[InputRow]:
    name, path = settings.dataset, Path(settings.dataset).expanduser()
    short = name.lower().replace("_", "-")
    source = NAMED.get(ALIASES.get(short, short))
    if not name:
        raise BadInput(f"name the problems with --dataset: a file, a hub id, or one of {', '.join(NAMED)}")
    if name == FROM_PYTHON:
        raise BadInput("these problems were given from Python, so there is no file to read them from again")
    if short == "demo":
        return read_rows(Path(__file__).with_name("demo.jsonl"), columns.known)
    if source is None and not path.is_dir():
        if (
            path.exists()
            or path.suffix.lower() in SUFFIXES
            or not re.fullmatch(r"(\w[\w.-]*/)?[\w.-]+", name)
        ):
            if settings.subset or settings.split:
                raise BadInput(f"--subset and --split are for hub data sets, and {name} is a file")
            return read_rows(path, columns.known)
        if "/" not in name:
            raise unknown("data set or file", name, [*NAMED, "demo"])
    source = source or HubSet(str(path))
    return hub_rows(
        replace(source, subset=settings.subset or source.subset, split=settings.split or source.split)
    )


def _problems(rows: Iterable[InputRow], columns: Columns, seed: int) -> list[Problem]:
    problems: list[Problem] = []
    ids, with_options = [], {}
    for place, row in enumerate(columns.checked(rows)):
        ids.append(columns.id_of(row))
        problem = Problem(
            "", columns.question_of(row), columns=columns.others(row, "completions", "test_list")
        )
        if "test_list" in row.fields:
            problem = _with_tests(problem, row)
        elif "incorrect_answer_1" in row.fields:
            problem = choices.shuffled(problem, row, seed)
        else:
            problem = replace(problem, gold=columns.gold_of(row))
            if options := choices.listed_options(row, columns):
                with_options[place] = (problem, InputRow(row.where, {}), options)
        problems.append(problem)
    for place, problem in zip(with_options, choices.keyed(list(with_options.values())), strict=True):
        problems[place] = problem
    return completed(problems, ids)


def _with_tests(problem: Problem, row: InputRow) -> Problem:
    """MBPP's shape. The tests are shown, because only they give the function's name."""
    tests, imports = row.value("test_list"), row.value("test_imports") or []
    if not tests or not isinstance(tests, list) or not isinstance(imports, list):
        raise row.fault("'test_list' and 'test_imports' must be lists of Python statements")
    details = {
        "tests": [row.as_text(test, "test_list") for test in tests],
        "imports": [row.as_text(line, "test_imports") for line in imports],
    }
    shown = "\n".join(details["tests"])
    question = (
        f"{problem.question}\n\nIt must pass these tests:\n{shown}\n\nGive the code in a ```python block."
    )
    return replace(problem, question=question, details=details)
