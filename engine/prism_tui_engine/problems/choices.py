"""Multiple-choice problems: their options, and which letter is right."""

import hashlib
import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from prism_tui_engine.problems.columns import Columns
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.problems.rows import InputRow

LETTERS = ascii_uppercase[:10]
_INSTRUCTION = "Choose one option, and give only its letter as your final answer."
_LETTER_COLUMNS = ("{}", "option_{}", "choice_{}")

Reading = Callable[[str, list[str]], list[int]]
_READINGS: dict[str, Reading] = {
    "a letter": lambda gold, options: [
        place for place in range(len(options)) if re.fullmatch(rf"\(?{LETTERS[place]}[).]?", gold, re.I)
    ],
    "an option's text": lambda gold, options: [place for place, text in enumerate(options) if text == gold],
    "a place counted from 0": lambda gold, options: [p for p in range(len(options)) if gold == str(p)],
    "a place counted from 1": lambda gold, options: [p for p in range(len(options)) if gold == str(p + 1)],
}


def listed_options(row: InputRow, columns: Columns) -> list[str]:
    """From a list, or from columns named A, B, C and so on. Empty for other problems."""
    column = row.column(columns.options)
    options = row.value(column)
    if isinstance(options, dict):
        options = options.get("text", list(options.values()))
    elif isinstance(options, str) and options.strip():
        raise row.fault(f"{column!r} must be a list; in a table, give the options columns named A, B, C…")
    if not isinstance(options, list):
        options = _lettered(row)
    if len(options) > len(LETTERS):
        raise row.fault(f"it has {len(options)} options, and the limit is {len(LETTERS)}")
    return [row.as_text(option, column).strip() for option in options]


def _lettered(row: InputRow) -> list[str]:
    for pattern in _LETTER_COLUMNS:
        if pattern.format("a") in row.fields and pattern.format("b") in row.fields:
            texts = [row.text(pattern.format(letter)) or "" for letter in LETTERS.lower()]
            return texts[: max((place for place, text in enumerate(texts, 1) if text), default=0)]
    return []


def shuffled(problem: Problem, row: InputRow, seed: int) -> Problem:
    """GPQA's shape. The order depends on the seed and the question, not on which other rows are used."""
    columns = ["correct_answer", *(name for name in row.fields if re.fullmatch(r"incorrect_answer_\d", name))]
    options = [row.as_text(row.value(column), column).strip() for column in columns]
    if not all(options):
        raise row.fault(f"{columns[options.index('')]!r} is empty")
    order = sorted(
        range(len(options)), key=lambda k: hashlib.sha256(f"{seed} {k} {problem.question}".encode()).digest()
    )
    return _posed(problem, [options[k] for k in order], order.index(0))


def unshuffled(problem: Problem) -> Problem:
    """The same for every order of a problem's options."""
    options = problem.details.get("options")
    if not options or f"\n\n({LETTERS[0]}) {options[0]}" not in problem.question:
        return problem
    stem = problem.question.rpartition(f"\n\n({LETTERS[0]}) {options[0]}")[0]
    right = dict(zip(LETTERS, options, strict=False)).get(problem.gold or "", problem.gold)
    return replace(problem, question=stem, gold=right, details={"options": sorted(options)})


def keyed(entries: Sequence[tuple[Problem, InputRow, list[str]]]) -> list[Problem]:
    """An answer of 2 may be an option's text or its place, so one reading must fit the whole file."""
    readings = dict(_READINGS)
    for problem, row, options in entries:
        if problem.gold is not None:
            fitting = {name: read for name, read in readings.items() if read(problem.gold, options)}
            if not fitting:
                raise row.fault(
                    f"the answer {problem.gold!r} is not {' or '.join(readings)}; give its letter"
                )
            readings = fitting
    if "a letter" in readings:
        readings = {"a letter": readings["a letter"]}
    posed = []
    for problem, row, options in entries:
        places = (
            {p for read in readings.values() for p in read(problem.gold, options)} if problem.gold else ()
        )
        if len(places) > 1:
            raise row.fault(
                f"the answer {problem.gold!r} fits several options, as {' or '.join(readings)}; "
                "give its letter"
            )
        posed.append(_posed(problem, options, min(places, default=None)))
    return posed


def _posed(problem: Problem, options: list[str], right: int | None) -> Problem:
    listing = "\n".join(f"({letter}) {option}" for letter, option in zip(LETTERS, options, strict=False))
    return replace(
        problem,
        question=f"{problem.question}\n\n{listing}\n\n{_INSTRUCTION}",
        gold=None if right is None else LETTERS[right],
        details={"options": options},
    )
