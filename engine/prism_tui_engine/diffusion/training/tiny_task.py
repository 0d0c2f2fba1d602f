"""Chains of sums and products that keep only the last digit, so that no step can be estimated."""

import random
from typing import NamedTuple

from prism_tui_engine.problems.problem import Problem

OPENING = "Keep only the last digit. Start at "
OPERATIONS = (*(f"+{n}" for n in range(1, 10)), "×2", "×4", *("×3", "×7", "×9") * 2)
CHAIN_LENGTH = 5
SOLUTION_TOKENS = 2 * CHAIN_LENGTH + 2
WORDS = (
    OPENING,
    "Answer: ",
    *(word for digit in range(10) for word in (str(digit), f" → {digit}\n")),
    *(word for operation in dict.fromkeys(OPERATIONS) for word in (operation, f", {operation}")),
)


class Chain(NamedTuple):
    start: int
    operations: tuple[str, ...]

    def values(self) -> list[int]:
        values = [self.start]
        for sign, digit in map(tuple, self.operations):
            values.append((values[-1] + int(digit) if sign == "+" else values[-1] * int(digit)) % 10)
        return values[1:]

    def question(self) -> list[str]:
        return [OPENING, str(self.start), *(f", {operation}" for operation in self.operations)]

    def solution(self) -> list[str]:
        values = self.values()
        lines = [
            (operation, f" → {value}\n") for operation, value in zip(self.operations, values, strict=True)
        ]
        return [*(word for line in lines for word in line), "Answer: ", str(values[-1])]

    def problem(self, name: str) -> Problem:
        return Problem(name, "".join(self.question()), str(self.values()[-1]))


def chains(count: int, seed: int) -> list[Chain]:
    """All different, so that disjoint slices share no problem. A longer list begins with a shorter one."""
    draw = random.Random(seed)
    found: dict[Chain, None] = {}
    while len(found) < count:
        found[Chain(draw.randrange(10), tuple(draw.choices(OPERATIONS, k=CHAIN_LENGTH)))] = None
    return list(found)
