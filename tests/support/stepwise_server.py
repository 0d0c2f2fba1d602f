"""A stand-in that continues a begun reply and honours stop strings, as vLLM does. Some of its steps slip."""

import json
import random
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(body, slips):
    """Its problems read "Start at 4 and add 3, 2 times."."""
    messages, draws = body["messages"], random.Random(body.get("seed"))
    begun = messages[-1]["content"] if messages[-1]["role"] == "assistant" else ""
    value, term, times = map(int, re.search(r"Start at (\d+) and add (\d+), (\d+)", str(messages)).groups())
    done = re.findall(r"= (\d+)", begun)
    value, text = int(done[-1]) if done else value, ""
    for _ in range(times - len(done)):
        result = value + term + (draws.randint(1, 2) if draws.random() < slips else 0)
        value, text = result, f"{text}{value} + {term} = {result}\n\n"
    text += f"\\boxed{{{value}}}"
    stop = next((stop for stop in body.get("stop", ()) if stop in text), None)
    text = text.partition(stop)[0] if stop else text
    choice = {"message": {"content": text}, "finish_reason": "stop", "stop_reason": stop}
    return {
        "choices": [choice],
        "usage": {"prompt_tokens": len(str(messages)), "completion_tokens": len(text)},
    }


@contextmanager
def stepwise_server(slips=0.25):
    class Handler(BaseHTTPRequestHandler):
        def answer(self, payload):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(payload).encode())

        def do_GET(self):
            self.answer({"data": [{"id": "paced", "owned_by": "vllm"}]})

        def do_POST(self):
            self.answer(completion(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), slips))

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 1024

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
