"""its_hub's side of `against_its_hub`, for an environment that has it."""

import asyncio
import json
import re
import sys
from pathlib import Path

from its_hub import AbstractProcessRewardModel, OpenAICompatibleLanguageModel, StepGeneration
from its_hub.core.algorithms.particle_gibbs import ParticleFiltering, ResamplingMethod


class Sums(AbstractProcessRewardModel):
    """About as the arithmetic verifier scores."""

    def score(self, prompt, texts):
        sums = (re.findall(r"(\d+) \+ (\d+) = (\d+)", text) for text in texts)
        return [0.6 if all(int(a) + int(b) == int(c) for a, b, c in found) else 0.2 for found in sums]

    async def ascore(self, prompt, texts):
        return self.score(prompt, texts)


async def main(url, dataset, particles, side):
    model = OpenAICompatibleLanguageModel(url, "none", "paced")
    steps = StepGeneration(max_steps=40, step_token="\n\n", stop_token="\\boxed")
    search = ParticleFiltering(steps, Sums(), resampling_method=ResamplingMethod.SYSTEMATIC)
    lines = Path(dataset).read_text().splitlines()
    work = (search.ainfer(model, json.loads(line)["problem"], int(particles)) for line in lines)
    if side == "at-once":
        await asyncio.gather(*work)
    for each in work:
        await each


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
