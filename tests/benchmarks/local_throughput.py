"""The in-process back end against transformers' batched `generate`, on one PRISM iteration.

Both sides get the same prompts and must write the same number of tokens for each. `generate` gets each
stage as one batch, and stops when its longest row is done. Times are of the wall clock, then of the CPU.
First comes what the host does for one decoding step, as on a GPU.
"""

import asyncio
import random
import time
from statistics import median

import torch
from transformers import AutoModelForCausalLM

from prism_tui_engine.backends import local
from prism_tui_engine.backends.local.loading import load_tokenizer, load_weights
from prism_tui_engine.backends.local.packing import pack_linear_layers
from prism_tui_engine.core.calls import Request, RoleSpec, Sampling
from prism_tui_engine.settings import Settings
from prism_tui_storage.pieces import Message
from tests.support.dry_passes import DryPasses

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = [
    "the",
    "sum",
    "of",
    "two",
    "numbers",
    "is",
    "even",
    "so",
    "we",
    "check",
    "each",
    "step",
    "and",
    "then",
    "find",
    "that",
    "value",
    "again",
]


def stages(model=MODEL, problems=2, particles=5, rubric=120, traces=(30, 110), reviews=(15, 40)):
    """Solutions, verifications and refinements. A word is one token."""
    draws = random.Random(0)

    def text(count):
        return " ".join(draws.choices(WORDS, k=count))

    def request(role, problem, parts, tokens):
        hot = role != "verifier"
        sampling = Sampling(model, 0.8 * hot, 0.9 if hot else 1.0, tokens)
        messages = (Message("system", (rules[role],)), Message("user", ("\n".join(parts),)))
        return Request(role, messages, sampling, draws.getrandbits(31) if hot else None, problem)

    rules = {"generator": text(20), "verifier": text(rubric), "iterator": text(60)}
    found = [[], [], []]
    for problem in range(problems):
        question = text(40)
        for _ in range(particles):
            length, labels = draws.randint(*traces), draws.randint(*reviews)
            trace = text(length)
            found[0].append(request("generator", problem, [question], length))
            found[1].append(request("verifier", problem, [question, trace], labels))
            found[2].append(
                request("iterator", problem, [question, trace, text(labels)], draws.randint(*traces))
            )
    return found


def clocks():
    return torch.tensor([time.perf_counter(), time.process_time()], dtype=torch.float64)


async def ours(work):
    need = RoleSpec("generator", Settings(model=work[0][0].sampling.model, device="cpu"))
    async with local.connect([need], lambda _: None) as backends:
        backends[need]._chat.ends = []  # so that every reply has its full length
        start = clocks()
        for stage in work:
            replies = await asyncio.gather(*map(backends[need].complete, stage))
            assert [r.completion_tokens for r in replies] == [r.sampling.max_tokens for r in stage]
        return clocks() - start


def theirs(work, model, tokenizer):
    start = clocks()
    for stage in work:
        chats = [[{"role": m.role, "content": m.text} for m in request.messages] for request in stage]
        batch = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        longest = max(request.sampling.max_tokens for request in stage)
        hot = {"do_sample": True, "temperature": 0.8, "top_p": 0.9} if stage[0].sampling.temperature else {}
        model.generate(**batch, min_new_tokens=longest, max_new_tokens=longest, **hot)
    return clocks() - start


def host_work(rows=64):
    """The time leaves out the launching of each layer's operations, which is the same at any length."""
    for length in (500, 4000, 16000):
        dry = DryPasses(rows, length)
        seconds = median(dry.seconds_to_prepare() for _ in range(50))
        operations, sent, copied = dry.traffic()
        print(
            f"{rows} rows of {length:,} tokens: {seconds * 1e3:.2f} ms to prepare a step; with one "
            f"layer, {operations} operations, {sent / 1e3:.0f} kB sent and {copied:,} bytes of cache copied",
            flush=True,
        )


def main():
    host_work()
    work = stages()
    tokens = sum(request.sampling.max_tokens for stage in work for request in stage)
    tokenizer = load_tokenizer(MODEL)
    tokenizer.padding_side = "left"
    own = asyncio.run(ours(work))
    print(f"in-process back end: {tokens / own[0]:.0f} tokens/s ({tokens} tokens, {MODEL})", flush=True)
    model = load_weights(AutoModelForCausalLM, MODEL, torch.device("cpu"))
    for name in ("batched generate", "batched generate, given our packed layers"):
        peer = theirs(work, model, tokenizer)
        wall, cpu = peer / own
        print(
            f"{name}: {tokens / peer[0]:.0f} tokens/s; ours is {wall:.1f}x ({cpu:.1f}x by CPU time)",
            flush=True,
        )
        pack_linear_layers(model)


if __name__ == "__main__":
    main()
