"""The diffusion back end against a plain loop that denoises one candidate at a time.

Both use the paper's sampler, the same weights and the same prompts, on one thread, so CPU time is fair.
"""

import asyncio
import tempfile
import time
from pathlib import Path

import msgspec
import torch

from prism_tui_engine.core.calls import Request, RoleSpec, Sampling
from prism_tui_engine.diffusion.backend import connect
from prism_tui_engine.diffusion.states import Sampler, read_state
from prism_tui_engine.settings import Settings
from prism_tui_storage.pieces import Message
from tests.engine.diffusion import tiny
from tests.support.plain_diffusion import plain_sample, same_distribution

QUESTIONS = (
    "A shelf holds 18 books, and a library has 13 full shelves and 79 loose books. How many books has it?",
    "A train covers 240 miles in 4 hours. How far does it go in 7 hours at the same speed?",
)


async def ours(model, prompts, sampler):
    need = RoleSpec("denoiser", Settings(model=model, device="cpu"))
    sampling = Sampling(model, extra={"sampler": msgspec.to_builtins(sampler), "until": sampler.steps})
    async with connect([need], lambda _: None) as backends:
        began = time.process_time()
        replies = await asyncio.gather(
            *(backends[need].complete(Request("denoiser", p, sampling, k)) for k, p in enumerate(prompts))
        )
        return [read_state(reply.content).tokens for reply in replies], time.process_time() - began


def plain(model, prompts, sampler):
    backbone = tiny.load(model)
    shifted, began = backbone.family == "Dream", time.process_time()
    encoded = [backbone.prompt(prompt, sampler.length) for prompt in prompts]
    samples = [plain_sample(backbone.model, each, backbone.mask, sampler, shifted) for each in encoded]
    return samples, time.process_time() - began


def compare(label, model, questions, candidates, length, steps):
    prompts = [(Message("user", (question,)),) for question in questions for _ in range(candidates)]
    sampler = Sampler(length, steps, 0.5, order_temperature=0.5)
    (theirs, slow), (own, quick) = plain(model, prompts, sampler), asyncio.run(ours(model, prompts, sampler))
    same = f"; same distribution, p = {same_distribution(own, theirs):.2f}" if candidates >= 100 else ""
    print(
        f"{label}, {len(prompts)} samples of {length} tokens in {steps} steps: {len(prompts) / quick:.3g} a "
        f"second against {len(prompts) / slow:.3g}, {slow / quick:.1f} times{same}",
        flush=True,
    )


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        compare("a tiny random Dream", str(tiny.save_dream(Path(folder))), ["2 + 3?"], 1000, 12, 8)
    compare("roberta-base", "FacebookAI/roberta-base", QUESTIONS, 8, 32, 8)


if __name__ == "__main__":
    main()
