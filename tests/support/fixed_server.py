"""A server in a thread that gives one answer to everything, and whose model a test may swap."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS = 50


@dataclass
class Fixed:
    """A reply takes `needs` tokens, and is cut off if the context or the limit is shorter."""

    answer: str = "4"
    root: str | None = "m"
    context: int = 8192
    states_context: bool = True
    needs: int = 100
    complaint: str = ""  # if there is one, every call gets it as an error
    url: str = ""
    bodies: list = field(default_factory=list)

    def listing(self):
        context = self.context if self.states_context else None
        return {"data": [{"id": "m", "owned_by": "vllm", "root": self.root, "max_model_len": context}]}

    def completion(self, body):
        self.bodies.append(body)
        written = min(self.needs, self.context - PROMPT_TOKENS, body.get("max_tokens") or self.needs)
        text, finish = (f"\\boxed{{{self.answer}}}", "stop") if written == self.needs else ("So", "length")
        return {
            "choices": [{"message": {"content": text}, "finish_reason": finish}],
            "usage": {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": written},
        }


@contextmanager
def fixed_server(**options):
    fixed = Fixed(**options)

    class Handler(BaseHTTPRequestHandler):
        def send(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.send(*((200, fixed.listing()) if self.path == "/v1/models" else (404, {})))

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if fixed.complaint:
                return self.send(400, {"error": {"message": f"{fixed.complaint}: {body}"}})
            return self.send(200, fixed.completion(body))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        fixed.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield fixed
        finally:
            server.shutdown()
