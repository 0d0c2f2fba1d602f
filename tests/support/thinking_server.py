"""A stand-in for a GPU server whose model thinks for minutes. Its replies are not a model's.

It plays the paced server's world, after streaming filler as reasoning. Lengths come from a pool of real
samples if one is named, each of our problems taking one of its problems. It slows with load, and is bound by
a KV cache: as vLLM does, it admits calls in order of priority while they fit, and preempts the last when
they have outgrown it. Run it with `python -m tests.support.thinking_server`.
"""

import argparse
import asyncio
import math
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from tests.support import paced_server as paced
from tests.support.paced_server import dice, now
from tests.support.pools import read_pool

SCRIPT = "-mtests.support.thinking_server"
SHARE = {"generator": 1.0, "refiner": 0.8, "verifier": 0.3, "comparator": 0.4}  # of a sample's length
WORD = 4  # characters a token


@cache
def filler():
    draws = random.Random(0)
    return (
        "".join(" " + "".join(draws.choices("abcdefghijklmnopqrstuvwxyz", k=WORD - 1)) for _ in range(60_000))
        * 3
    )


@dataclass(eq=False)
class Sequence:
    peer: paced.Peer
    order: tuple
    prompt: int
    thinking: float  # tokens
    offset: int  # into the filler
    text: str
    limit: float
    fails: bool
    counting: bool
    done: asyncio.Future
    heard: float
    written: int = 0
    owed: float = 0.0

    @property
    def length(self):
        return min(self.limit, self.thinking + math.ceil(len(self.text) / WORD))

    def delta(self, start, end):
        if self.thinking == math.inf and start >= 500:
            return {
                "reasoning": "".join(filler()[k % 50 * WORD : (k % 50 + 1) * WORD] for k in range(start, end))
            }
        if start < self.thinking:
            return {"reasoning": filler()[(self.offset + start) * WORD : (self.offset + end) * WORD]}
        return {"content": self.text[(start - self.thinking) * WORD : (end - self.thinking) * WORD]}


class Server(paced.Server):
    def __init__(self, options):
        super().__init__(options)
        self.waiting, self.running, self.counts = [], [], Counter()
        self.began, self.arrival = now(), asyncio.Event()
        self.stepping = asyncio.ensure_future(self.keep_stepping())

    @property
    def down(self):
        return 0 <= now() - self.began - self.options.outage_at < self.options.outage

    def thinking(self, problem, role, draws):
        options, own = self.options, dice("length", self.options.seed, problem and problem.text)
        if role == "verifier" and draws.random() < options.loops:
            return math.inf
        if options.pool:
            sample = draws.choice(own.choice(read_pool(options.pool))["completion_tokens"])
        else:
            sample = options.median * own.lognormvariate(0, 0.7) * draws.lognormvariate(0, 0.45)
        return min(100_000, math.ceil(sample * SHARE[role]))

    def dealt(self, problem, draws):
        """One of the pool's samples, as a reply that is right, wrong or answerless, and its thinking."""
        row = dice("length", self.options.seed, problem.text).choice(read_pool(self.options.pool))
        answers, k = row["final_answers"], draws.randrange(len(row["final_answers"]))
        value = problem.answer + (0 if answers[k] == row["answer"] else 1 + answers.index(answers[k]))
        text = f"\\boxed{{{value}}}" if answers[k] else "I cannot tell."
        return text, max(0, row["completion_tokens"][k] - math.ceil(len(text) / WORD))

    async def route(self, peer, target, body):
        if self.down:
            peer.fail(503, "no healthy upstream")
        elif target == "GET /v1/models":
            peer.send(200, {"data": [{"id": "paced", "owned_by": self.options.owner}]})
        elif target == "GET /stats":
            peer.send(200, self.report())
        elif target == "GET /mark":  # every open reply says a new word at once
            self.counts["marks"] += 1
            word = f"MARK{self.counts['marks']}X"
            for each in self.running:
                self.send(each, {"delta": {"reasoning": f" {word} "}}, counting=False)
            peer.send(200, {"word": word})
        else:
            await super().route(peer, target, body)

    def report(self):
        return self.stats.report() | {
            name: self.counts[name] for name in ("written", "discarded", "preempted", "peak_open")
        }

    async def chat(self, peer, request):
        options, texts = self.options, [paced.text_of(message) for message in request["messages"]]
        prompt, seed = "\n".join(texts), request.get("seed")
        role, problem, draws = paced.role_of(prompt), paced.Problem.find(prompt), dice(texts, seed)
        self.stats.first = now() if self.stats.first is None else self.stats.first
        self.stats.roles[role]["requests"] += 1
        if any(word in prompt for word in options.refuse):
            return peer.fail(400, "this prompt is against our policy")
        if options.deal and role == "generator":
            text, thinking = self.dealt(problem, draws)
        else:
            text, thinking = (
                self.compose(role, texts, draws, paced.LONGEST)[0],
                self.thinking(problem, role, draws),
            )
        sequence = Sequence(
            peer,
            order=(request.get("priority", 0), now()),
            prompt=len(prompt) // WORD,
            thinking=thinking,
            offset=draws.randrange(60_000),
            text=text,
            limit=request.get("max_tokens") or options.context,
            fails=bool(problem) and dice("fails", texts, seed).random() < options.bad_seeds,
            counting=request.get("stream_options", {}).get("continuous_usage_stats", False),
            done=asyncio.get_running_loop().create_future(),
            heard=now(),
        )
        peer.writer.write(peer.head(200, "Content-Type: text/event-stream\r\nTransfer-Encoding: chunked"))
        self.waiting.append(sequence)
        self.arrival.set()
        await sequence.done
        peer.event("[DONE]")
        return peer.writer.write(b"0\r\n\r\n")

    async def keep_stepping(self):
        while True:
            if not (self.waiting or self.running):
                self.arrival.clear()
                await self.arrival.wait()
            self.schedule()
            await asyncio.sleep(self.options.step)
            self.write()

    def schedule(self):
        options = self.options
        for each in [*self.waiting, *self.running]:
            gone = each.peer.reader.at_eof() or each.peer.writer.is_closing()
            if gone or (self.down and options.crash) or now() - each.heard > options.idle:
                self.counts["discarded"] += each.written
                self.leave(each).set_exception(ConnectionError())
        self.counts["peak_open"] = max(self.counts["peak_open"], len(self.waiting) + len(self.running))
        self.running.sort(key=lambda each: each.order)
        used = sum(each.prompt + each.written for each in self.running)
        while used > options.kv and len(self.running) > 1:
            self.waiting.append(last := self.running.pop())
            used, self.counts["preempted"] = used - last.prompt - last.written, self.counts["preempted"] + 1
        self.waiting.sort(key=lambda each: each.order)
        while self.waiting and len(self.running) < options.slots:
            if (
                used := used + self.waiting[0].prompt + self.waiting[0].written
            ) > options.kv and self.running:
                break
            self.running.append(self.waiting.pop(0))
        self.stats.peak = max(self.stats.peak, len(self.running))

    def leave(self, sequence):
        (self.running if sequence in self.running else self.waiting).remove(sequence)
        return sequence.done

    def write(self):
        options = self.options
        pace = options.pace / (1 + options.slowdown * len(self.running) / 64)
        self.stats.last, self.stats.slot_seconds = (
            now(),
            self.stats.slot_seconds + len(self.running) * options.step,
        )
        for each in list(self.running):
            each.owed += pace * options.step
            while each.owed >= 1 and each.written < each.length:
                most = each.thinking if each.written < each.thinking else each.length
                end = min(
                    most,
                    each.length,
                    each.written + (1 if options.by_token or not each.written else int(each.owed)),
                )
                delta, each.owed = each.delta(each.written, end), each.owed - (end - each.written)
                self.counts["written"] += end - each.written
                each.written = end
                if "content" in delta or not options.hidden:
                    self.send(each, {"delta": delta, "finish_reason": None}, each.counting)
            if each.written >= each.length:
                if each.fails:
                    self.counts["discarded"] += each.written
                    each.peer.event({"error": {"message": "unexpected token in the reply", "code": 500}})
                else:
                    self.send(
                        each,
                        {"delta": {}, "finish_reason": "length" if each.written >= each.limit else "stop"},
                        True,
                    )
                self.leave(each).set_result(None)

    def send(self, sequence, choice, counting):
        usage = {"prompt_tokens": sequence.prompt, "completion_tokens": sequence.written}
        usage["total_tokens"] = sequence.prompt + sequence.written
        about = {
            "id": "chatcmpl-0123456789abcdef",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": "paced",
        }
        choice = {"index": 0, "logprobs": None} | choice
        sequence.peer.event(
            about | {"choices": [choice]} | ({"usage": usage} if counting and self.options.usage else {})
        )
        sequence.heard = now()


def parse_options(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default, meaning in [
        ("port", 0, "0 picks a free one; the URL is the first line of output"),
        ("seed", 0, "deals the pool's problems to ours"),
        ("pool", "", "a .jsonl.gz of real lengths; without one they are log-normal"),
        ("deal", 0, "1 takes the answers of samples from the pool too"),
        ("median", 6000, "tokens of a sample, without a pool"),
        ("owner", "vllm", "what it says that it is"),
        ("slots", 256, "calls written at once, at most"),
        ("kv", 400_000, "tokens that its cache holds: about Qwen3-8B's on an 80 GB card"),
        ("context", 131_072, "tokens at which a reply is cut off"),
        ("pace", 100.0, "tokens a second for a call alone"),
        ("slowdown", 1.5, "how much longer a token takes with 64 calls: 1 is twice as long"),
        ("step", 0.025, "seconds between its writes"),
        ("by-token", 1, "1 sends an event for each token, and 0 one for each step"),
        ("hidden", 0, "1 hides the reasoning"),
        ("usage", 1, "0 gives no token counts"),
        ("idle", math.inf, "seconds after which a proxy cuts an idle connection"),
        ("outage-at", 0.0, "seconds after its start"),
        ("outage", 0.0, "seconds"),
        ("crash", 1, "1 makes an outage end the open calls, and 0 only refuses new ones"),
        ("loops", 0.0, "share of verifier replies that loop"),
        ("bad-seeds", 0.0, "share of requests that fail at their end, again with the same seed"),
    ]:
        parser.add_argument(
            f"--{flag}", type=type(default), default=default, help=f"{meaning} (default {default})"
        )
    parser.add_argument("--refuse", action="append", default=[], help="text that earns a prompt a 400")
    return argparse.Namespace(**vars(paced.parse_options([])) | vars(parser.parse_args(arguments)))


async def serve(options):
    listener = await asyncio.start_server(Server(options).connection, "127.0.0.1", options.port, backlog=2048)
    print(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1", flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(parse_options()))
