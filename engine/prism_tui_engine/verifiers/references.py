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


# The flaws are glaring: they are to show a verifier that is broken, and not one that is middling.
REFERENCES = (
    *_pair(
        "A shelf holds 12 boxes of 7 pens. Then 9 pens are taken. How many pens are left?",
        r"The boxes hold $12 \times 7 = 84$ pens in all.",
        ("Taking 9 away leaves $84 - 9 = 75$ pens.", "75"),
        (r"Taking 9 away leaves $84 \times 9 = 300$ pens.", "300"),
    ),
    *_pair(
        "A coat costs 80 dollars. In a sale its price is cut by 25%. What does it cost in the sale?",
        r"The cut is $0.25 \times 80 = 20$ dollars.",
        ("The price in the sale is $80 - 20 = 60$ dollars.", "60"),
        ("The price in the sale is $80 + 20 = 100$ dollars.", "100"),
    ),
    *_pair(
        "What number $x$ satisfies $3x + 6 = 21$?",
        "Taking 6 from both sides gives $3x = 15$.",
        ("Dividing both sides by 3 gives $x = 5$.", "5"),
        ("Dividing both sides by 3 gives $x = 45$.", "45"),
    ),
    *_pair(
        "A train goes at 60 km an hour for 2 hours, and then 30 km further. How far does it go in all?",
        r"In the first 2 hours it goes $60 \times 2 = 120$ km.",
        ("With the further 30 km, it goes $120 + 30 = 150$ km.", "150"),
        ("With the further 30 km, it goes $120 / 30 = 4$ km.", "4"),
    ),
)
