"""The particle filter beside its_hub's, on one stand-in server that only sleeps.

    python -m tests.benchmarks.against_its_hub PYTHON [ours] [ours-at-once] [at-once] [in-turn]

PYTHON is that of an environment with `its_hub[lm]`. Its own benchmark takes the problems in turn, which
needs ten minutes here. `ours-at-once` sets --concurrency, so that no limit has to be found first. Both sides
resample systematically after every step, by the odds of a check of the sums that calls no model. The k-th
call for a step is equally long for both. The span is from the first call's arrival to the last one's end.
"""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from aiohttp import web

from tests.support.harness import PRISM_TUI
from tests.support.stepwise_server import completion, sums

PROBLEMS, PARTICLES = sums(30, 5), 16
PLACES, SECONDS_PER_TOKEN, TOKENS = 256, 0.025, 60  # calls written at once; a step's median length
_PIECE = 20  # tokens in a streamed event


class Server:
    def __init__(self):
        self.places, self.asked = asyncio.Semaphore(PLACES), Counter()
        self.first = self.last = self.open = 0

    async def models(self, _):
        return web.json_response({"data": [{"id": "paced", "owned_by": "vllm"}]})

    async def metrics(self, _):
        running = min(self.open, PLACES)
        lines = f"vllm:num_requests_running {running}\nvllm:num_requests_waiting {self.open - running}\n"
        return web.Response(text=lines)

    async def chat(self, request):
        body, self.first = await request.json(), self.first or time.monotonic()
        texts = {message["role"]: message["content"] for message in body["messages"]}
        self.asked[step := (texts["user"], texts.get("assistant", "").count("="))] += 1
        tokens = round(TOKENS * random.Random(f"{step} {self.asked[step]}").lognormvariate(0, 0.4))
        reply, stream = completion(body), web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        reply["usage"]["completion_tokens"] = tokens
        self.open += 1
        async with self.places:
            began = time.monotonic()
            for written in [1, *range(_PIECE, tokens, _PIECE)] if body.get("stream") else ():
                await asyncio.sleep(began + written * SECONDS_PER_TOKEN - time.monotonic())
                await stream.prepare(request)
                usage = {"prompt_tokens": 1, "completion_tokens": written}
                await stream.write(_event({"choices": [{"delta": {"content": " "}}], "usage": usage}))
            await asyncio.sleep(began + tokens * SECONDS_PER_TOKEN - time.monotonic())
        self.open, self.last = self.open - 1, time.monotonic()
        if not stream.prepared:
            return web.json_response(reply)
        reply["choices"][0]["delta"] = reply["choices"][0].pop("message")
        await stream.write_eof(_event(reply) + b"data: [DONE]\n\n")
        return stream


def _event(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


async def measure(python, side, folder):
    server, app = Server(), web.Application()
    app.add_routes([web.get("/v1/models", server.models), web.get("/metrics", server.metrics)])
    app.add_routes([web.post("/v1/chat/completions", server.chat)])
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    url, dataset = f"http://127.0.0.1:{runner.addresses[0][1]}/v1", Path(folder, "sums.jsonl")
    dataset.write_text("\n".join(map(json.dumps, PROBLEMS)))
    command = [python, Path(__file__).parents[1] / "support/its_hub_client.py", url, dataset, PARTICLES, side]
    if side.startswith("ours"):
        command = [*PRISM_TUI, "run", "--method=particle-filter", "--verifier=arithmetic", "--model=paced"]
        command += [f"--dataset={dataset}", f"--base-url={url}", f"--particles={PARTICLES}"]
        command += [f"--out={folder}/ours.db"]
        command += [f"--concurrency={len(PROBLEMS) * PARTICLES}"] if side == "ours-at-once" else []
    await asyncio.to_thread(subprocess.run, list(map(str, command)), check=True, capture_output=True)
    await runner.cleanup()
    print(f"{side}: {server.last - server.first:.1f} s, {server.asked.total():,} calls", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print("skipped: it takes the path of a Python that has its_hub")
        sys.exit()
    for side in sys.argv[2:] or ("ours", "ours-at-once", "at-once", "in-turn"):
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(measure(sys.argv[1], side, folder))
