"""The in-process back end against llama-server, on the calls of one PRISM iteration with SmolLM3-3B.

python -m tests.benchmarks.against_llama_cpp LLAMA_SERVER GGUF [FLAG ...]

Both get the same prompts and must write the same number of tokens for each. Loading is not timed.
"""

import asyncio
import resource
import sys
import time

import aiohttp
import psutil
from transformers import GenerationConfig

from prism_tui_engine.backends.local.chat import Chat
from prism_tui_engine.backends.local.loading import load_tokenizer
from tests.benchmarks.local_throughput import ours, stages
from tests.support.real_servers import BUILD, serving

MODEL, PARTICLES = "HuggingFaceTB/SmolLM3-3B", 8
WORK = stages(MODEL, 1, PARTICLES, rubric=400, traces=(80, 180), reviews=(40, 80))


async def replay(url, chat):
    """The prompt tokens that the server computed."""

    async def call(request):
        sampling = request.sampling
        body = {"prompt": chat.prompt(request)[0], "n_predict": sampling.max_tokens, "ignore_eos": True}
        body |= {"temperature": sampling.temperature, "top_p": sampling.top_p, "seed": request.seed or 0}
        async with session.post(url.removesuffix("v1") + "completion", json=body) as response:
            timings = (await response.json())["timings"]
        assert timings["predicted_n"] == sampling.max_tokens
        return timings["prompt_n"]

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session:
        return sum([sum(await asyncio.gather(*map(call, stage))) for stage in WORK])


def theirs(program, weights, *flags):
    chat = Chat(load_tokenizer(MODEL), GenerationConfig())
    BUILD.mkdir(exist_ok=True)
    command = [program, "--model", weights, "--parallel", str(PARTICLES), "--ctx-size", "8192", *flags]
    with serving("llama", command, {}) as url:
        (server,) = psutil.Process().children()
        start, used = time.perf_counter(), sum(server.cpu_times()[:2])
        computed = asyncio.run(replay(url, chat))
        wall, cpu = time.perf_counter() - start, sum(server.cpu_times()[:2]) - used
        memory = server.memory_info().rss / 1e9
    asked = sum(len(chat.prompt(request)[0]) for stage in WORK for request in stage)
    print(f"llama-server: {wall:.0f} s, {cpu:.0f} s of CPU, {memory:.1f} GB at the end")
    print(f"It computed {computed:,} of {asked:,} prompt tokens", flush=True)
    return wall, cpu


def main():
    if len(sys.argv) < 3:
        print("skipped: give the paths of a llama-server and of SmolLM3-3B as a GGUF file")
        return
    their_wall, their_cpu = theirs(*sys.argv[1:])
    wall, cpu = asyncio.run(ours(WORK)).tolist()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    written = sum(request.sampling.max_tokens for stage in WORK for request in stage)
    print(f"in process: {wall:.0f} s, {cpu:.0f} s of CPU, {peak:.1f} GB at most; {written:,} tokens written")
    print(f"ours is {their_wall / wall:.2f}x ({their_cpu / cpu:.2f}x by CPU time)")


if __name__ == "__main__":
    main()
