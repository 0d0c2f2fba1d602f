"""A few solutions of our own, each once sound and once flawed, on which a verifier is tried."""

from typing import NamedTuple


class Reference(NamedTuple):
    question: str
    steps: tuple[str, ...]
    answer: str
    sound: bool


def _pair(question: str, start: str, right: tuple[str, str], wrong: tuple[str, str]) -> list[Reference]:
    """Both begin with `start`. Each goes on with a step of its own, to an answer of its own."""
    return [
        Reference(question, (start, step, f"So the answer is $\\boxed{{{answer}}}$."), answer, sound)
        for (step, answer), sound in ((right, True), (wrong, False))
    ]


REFERENCES = (
    *_pair(
        "A shelf holds 12 boxes of 7 pens. Then 9 pens are taken. How many pens are left?",
        r"The boxes hold $12 \times 7 = 84$ pens in all.",
        ("Taking 9 away leaves $84 - 9 = 75$ pens.", "75"),
        ("Taking 9 away leaves $84 - 9 = 63$ pens.", "63"),
    ),
    *_pair(
        "A coat costs 80 dollars. In a sale its price is cut by 25%. What does it cost in the sale?",
        r"The cut is $0.25 \times 80 = 20$ dollars.",
        ("The price in the sale is $80 - 20 = 60$ dollars.", "60"),
        ("The price in the sale is $80 + 20 = 100$ dollars.", "100"),
    ),
    *_pair(
        "Solve $5x - 4 = 2x + 17$.",
        "Taking $2x$ from both sides gives $3x - 4 = 17$.",
        ("Then $3x = 21$, and $x = 7$.", "7"),
        (r"Then $3x = 13$, and $x = \frac{13}{3}$.", r"\frac{13}{3}"),
    ),
    *_pair(
        "A rectangle has a perimeter of 26 and a width of 4. What is its area?",
        "The area is the width times the length, so we need the length.",
        (r"The length is $26 / 2 - 4 = 9$, which gives an area of $4 \times 9 = 36$.", "36"),
        (r"The length is $26 - 4 = 22$, which gives an area of $4 \times 22 = 88$.", "88"),
    ),
)
