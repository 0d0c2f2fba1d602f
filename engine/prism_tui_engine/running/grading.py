"""Which of one problem's answers are the same, and which are right."""

import asyncio
from collections.abc import Awaitable, Callable

from prism_tui_engine.answers import sandbox
from prism_tui_engine.answers.compare import quick_equal, read
from prism_tui_engine.answers.extract import extract_answer, extract_code, mentions
from prism_tui_engine.answers.grader import Grader
from prism_tui_engine.answers.options import as_choice, letters_in, options_in
from prism_tui_engine.problems.problem import Problem
from prism_tui_engine.running.stored_readings import StoredReadings
from prism_tui_storage.records import EquivalenceRow
from prism_tui_storage.texts import Sink

TESTS = "<tests>"  # stands for the gold answer, in a journalled verdict on a program


class Equivalence:
    """Slow verdicts are journalled, so that one near the time limit cannot differ on a resume."""

    def __init__(self, index: int, problem: Problem, grader: Grader, writer: Sink | None = None) -> None:
        self._index, self._problem, self._grader, self._writer = index, problem, grader, writer
        rows = writer.rows(EquivalenceRow, problem=index) if writer else []
        self._known = {(row.a, row.b): row.equal for row in rows}
        self._options = problem.details.get("options") or options_in(problem.question)
        self._lettered = bool(self._options or not problem.gold or read(problem.gold).choice)
        self._turn = asyncio.Lock()
        self.stored = StoredReadings()

    def extract(self, text: str) -> str | None:
        return extract_answer(text, lettered=self._lettered)

    async def equal(self, a: str, b: str) -> bool:
        """An option's text is the same answer as its letter."""
        if self._options and a != b:
            a, b = [await as_choice(each, self._options, self._same) for each in (a, b)]
            if any(letters_in(each, len(self._options)) for each in (a, b)):
                return a == b
        return await self._same(a, b)

    async def _same(self, a: str, b: str) -> bool:
        if (quick := quick_equal(a, b)) is not None:
            return quick
        return await self._journalled(a, b, lambda: self._grader.equal(a, b))

    async def _journalled(self, a: str, b: str, decide: Callable[[], Awaitable[bool | None]]) -> bool:
        if (a, b) not in self._known:
            async with self._turn:
                if (a, b) not in self._known:
                    self._known[a, b] = await decide()
                    if self._writer:
                        self._writer.put(EquivalenceRow(self._index, a, b, self._known[a, b]))
        return bool(self._known[a, b])

    async def correct(self, answer: str | None) -> bool | None:
        gold = self._problem.gold
        right = None if gold is None else answer is not None and await self.equal(gold, answer)
        return self.stored.get(("correct", answer), right)

    def suspect(self, text: str, correct: bool | None) -> bool:
        gold = self._problem.gold
        return self.stored.get(
            ("suspect", text), correct is False and gold is not None and mentions(text, gold)
        )


class Programs(Equivalence):
    """For a problem with tests: answers are programs, the same only when their text is."""

    def extract(self, text: str) -> str | None:
        return extract_code(text)

    async def equal(self, a: str, b: str) -> bool:
        return a == b

    async def correct(self, answer: str | None) -> bool | None:
        return None


class TestedPrograms(Programs):
    """Only where the user asked for generated code to be run."""

    async def correct(self, answer: str | None) -> bool | None:
        if answer is None:
            return False
        return await self._journalled(
            TESTS, answer, lambda: sandbox.passes_tests(answer, self._problem.details)
        )


def equivalence_for(problem: Problem, run_code: bool) -> type[Equivalence]:
    if "tests" not in problem.details:
        return Equivalence
    return TestedPrograms if run_code else Programs


class Groups:
    """Numbers one run's answers. Equivalence need not be transitive, so the order of asking is fixed."""

    def __init__(self, equivalence: Equivalence, run: int) -> None:
        self._equivalence, self._stored = equivalence, equivalence.stored.groups.get(run, {})
        self._firsts: list[str] = []
        self.known: dict[str, int] = {}

    async def of(self, answer: str | None) -> int | None:
        if answer is None:
            return None
        if answer not in self.known:
            self.known[answer] = await self._find(answer)
        return self.known[answer]

    async def _find(self, answer: str) -> int:
        for group, first in enumerate(self._firsts):
            same = await self._equivalence.equal(first, answer)
            stored = self._stored.get(first), self._stored.get(answer)
            if None not in stored and same != (stored[0] == stored[1]):
                self._equivalence.stored.differing.add(("group", answer))
                same = not same
            if same:
                return group
        self._firsts.append(answer)
        return len(self._firsts) - 1
