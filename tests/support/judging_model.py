"""A back end that adds up, now and then wrongly, and judges solutions as a test tells it to."""

import math
import re
from contextlib import asynccontextmanager

from prism_tui_engine.core.calls import Reply
from prism_tui_engine.planning.plan import plan_experiment
from prism_tui_engine.running.execution import execute
from prism_tui_engine.verifiers.references import REFERENCES
from prism_tui_storage.creation import create
from prism_tui_storage.records import Logprobs

QUESTION = "What is {} + 1?"


def is_sound(prompt):
    for each in REFERENCES:
        if each.steps[1] in prompt:
            return each.sound
    return all(int(a) + 1 == int(b) for a, b in re.findall(r"(\d+) \+ 1 = (\d+)", prompt))


def yes_or_no(log_odds, words=("Yes", "No")):
    chances = (1 / (1 + math.exp(-log_odds)), 1 / (1 + math.exp(log_odds)))
    first = tuple(zip(words, map(math.log, chances), strict=True))
    return Reply(words[0], "", "length", 50, 1, logprobs=Logprobs(1, 1, 1, first))


def labels(prompt, sound):
    label = "+1" if sound else "-1"
    lines = [f'<step i="{k}">checked {label}</step>' for k in re.findall(r"^\[(\d+)\]", prompt, re.M)]
    return Reply("\n".join([*lines, f"<step>FINAL ANSWER CHECK: {label}</step>"]), "", "stop", 50, 30)


class JudgingModel:
    """Its chance of Yes is over 0.99 for every solution. If `blind`, it finds them all sound."""

    free = False

    def __init__(self, *, blind=False, words=("Yes", "No")):
        self.blind, self.words, self.requests = blind, words, []

    async def gauges(self):
        return {}

    async def complete(self, request):
        self.requests.append(request)
        prompt = request.messages[-1].text
        if request.role == "verifier":
            sound = self.blind or is_sound(prompt)
            one_token = request.sampling.max_tokens == 1
            return yes_or_no(9 if sound else 5, self.words) if one_token else labels(prompt, sound)
        if request.role == "comparator":
            return Reply("<verdict>NEITHER</verdict>", "", "stop", 50, 5)
        start = int(re.search(QUESTION.format(r"(\d+)").replace(" + ", r" \+ "), prompt)[1])
        right = request.seed % 3 == 0
        result = start + 1 + (not right)
        text = f"Draft {request.seed}.\n\n{start} + 1 = {result}\n\nIt is \\boxed{{{result}}}."
        sure = Logprobs(20 if right else 10, 12, 5 if right else 8) if request.sampling.logprobs else None
        return Reply(text, "", "stop", 20, 15, logprobs=sure)

    @asynccontextmanager
    async def connect(self, specs, notify):
        yield dict.fromkeys(specs, self)

    async def run(self, path, count=2, variants=None, **settings):
        rows = (f'{{"problem": "{QUESTION.format(k)}", "answer": "{k + 1}"}}' for k in range(count))
        (dataset := path.with_suffix(".jsonl")).write_text("\n".join(rows))
        own = {"model": "m", "dataset": str(dataset), "particles": 6, "depth": 1}
        plan = plan_experiment(own | settings, variants)
        create(path, plan.experiment("test"), [run.row() for run in plan.runs], plan.problems)
        await execute(plan, path, connect=self.connect)
        return path
