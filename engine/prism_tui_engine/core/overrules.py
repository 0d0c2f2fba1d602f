"""A person's change to one label or decision, written RUN:ITERATION:SLOT:WHAT=VALUE@PROBLEM."""

import re
from typing import NamedTuple

from prism_tui_engine.core.scoring import FINAL
from prism_tui_storage.errors import BadInput
from prism_tui_storage.records import NO_SLOT, Verdict

_FORM = re.compile(r"(\d{1,6}):(\d{1,6}):(\d{0,6}):(step[1-9]\d{0,5}|[a-z]+)=([-+\w]+)@(.+)", re.DOTALL)
_LABELS, _YES_NO = ("+1", "0", "-1"), ("yes", "no")
VALUES = {
    "step": _LABELS,  # step1, step2 and so on, of the trace that was made at that iteration and slot
    "final": _LABELS,
    "accept": _YES_NO,
    "resample": _YES_NO,
    "arbitration": ("A", "B", "NEITHER"),
}
_OF_A_POPULATION = ("resample", "arbitration")


class Overrule(NamedTuple):
    run: int
    iteration: int
    slot: int
    what: str
    value: str
    problem: str

    def __str__(self) -> str:
        slot = "" if self.slot == NO_SLOT else self.slot
        return f"{self.run}:{self.iteration}:{slot}:{self.what}={self.value}@{self.problem}"


def parse_overrule(text: str) -> Overrule:
    if not (found := _FORM.fullmatch(text)) or found[4] == "step" or not (kind := _kind(found[4])):
        raise BadInput(
            f"cannot read the overrule {text!r}; write RUN:ITERATION:SLOT:WHAT=VALUE@PROBLEM, where WHAT is "
            "step1, step2, …, final, accept, resample or arbitration"
        )
    run, iteration, slot, what, value, problem = found.groups()
    if value not in VALUES[kind]:
        raise BadInput(f"in the overrule {text!r}, the value must be one of {', '.join(VALUES[kind])}")
    if bool(slot) == (kind in _OF_A_POPULATION):
        raise BadInput(f"in the overrule {text!r}, {kind} takes {'no' if slot else 'a'} slot")
    return Overrule(int(run), int(iteration), int(slot or NO_SLOT), what, value, problem)


def _kind(what: str) -> str | None:
    return kind if (kind := what.rstrip("0123456789")) in VALUES else None


Overrules = dict[tuple[int, int], dict[str, str]]
"""By iteration and slot, then by what is overruled."""


def overrules_for(texts: tuple[str, ...], run: int, problem: str) -> Overrules:
    overrules: Overrules = {}
    for rule in map(parse_overrule, texts):
        if (rule.run, rule.problem) == (run, problem):
            overrules.setdefault((rule.iteration, rule.slot), {})[rule.what] = rule.value
    return overrules


def relabelled(
    labels: tuple[int, ...], verdict: Verdict, steps: int, ruled: dict[str, str]
) -> tuple[tuple[int, ...], Verdict] | None:
    """The labels and the verdict after any overrules. A trace that had no labels starts from neutral ones."""
    names = [f"step{k + 1}" for k in range(steps)]
    if ruled.keys().isdisjoint([*names, "final"]):
        return None
    before = labels or (0,) * steps
    after = tuple(int(ruled.get(name, label)) for name, label in zip(names, before, strict=True))
    if "final" in ruled:
        return after, FINAL[int(ruled["final"])]
    return after, verdict if labels else "missing"
