"""One model on one server."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from prism_tui_engine.backends.http.client import Client, HttpError
from prism_tui_engine.backends.http.dialects import GENERIC, OPENAI, Body, compose, without_echo
from prism_tui_engine.backends.http.discovery import Served, discover
from prism_tui_engine.backends.http.gauges import read_metrics
from prism_tui_engine.backends.http.logprobs import add_logprobs
from prism_tui_engine.backends.http.replies import read_reply
from prism_tui_engine.backends.http.streaming import StreamedCompletion
from prism_tui_engine.core.calls import OVERFLOW, BackendError, Notify, Reply, Request
from prism_tui_engine.core.drafts import CHARACTERS_PER_TOKEN, prompt_estimate
from prism_tui_engine.core.endings import with_plain_ending
from prism_tui_storage.errors import BadInput

_GAUGE_SECONDS = 3.0
_BLAMES_LIMIT = re.compile(r"(in|for) the (completion|output)|max_(completion_)?tokens|requested \d+ output")
_BLAMES_STREAM = re.compile(r"\bstream(ing|_options)?\b", re.IGNORECASE)
_NO_TEMPLATE = re.compile(r"must provide a chat template|chat_template is not set|not a chat model")


class Server:
    def __init__(self, client: Client, model: str, notify: Notify) -> None:
        self.client, self.model = client, model
        self.served: Served | None = None
        self._notify = notify
        self._plain = False
        self._has_metrics = True
        self._constraint_tried = False

    @property
    def free(self) -> bool:
        """A loopback address may be a proxy to a paid server, and so may vLLM behind HTTPS."""
        near = self.client.loopback or self.client.url.startswith("http://")
        return near and self.served is not None and self.served.dialect.own

    async def discover(self) -> Served:
        self.served = await discover(self.client, self.model, self._notify)
        self._has_metrics = self.served.dialect not in (GENERIC, OPENAI)
        return self.served

    async def complete(self, request: Request) -> Reply:
        try:
            served = self.served or await self.discover()  # a replica that was down at the start
        except BadInput as error:
            raise BackendError(str(error)) from None
        path, body = compose(request, served.dialect, served.context, plain=self._plain)
        streamed = StreamedCompletion(self.client, request.listener)
        try:
            whole = await self.client.stream(path, body, streamed.take, request.patience)
            reply = read_reply(streamed.body() if whole is None else whole, self.client.url)
        except HttpError as error:
            if not streamed.pieces and (rephrased := self._rephrase(request, body, served, error)):
                return await self.complete(rephrased)
            if error.overflow:
                return Reply("", finish_reason=OVERFLOW)
            if "Context size has been exceeded" in str(error):  # a cache that its slots share is full
                raise BackendError(f"{error}; give llama-server a larger -c, or pass it -np") from None
            raise
        if request.sampling.logprobs:
            if whole is not None:
                add_logprobs(streamed.tally, whole["choices"][0].get("logprobs"))
            reply = replace(reply, logprobs=streamed.tally.summary())
        if reply.completion_tokens is None or reply.prompt_tokens is None:
            written = max(streamed.pieces, len(reply.reasoning + reply.content) // CHARACTERS_PER_TOKEN)
            reply = replace(
                reply,
                prompt_tokens=reply.prompt_tokens or prompt_estimate(request),
                completion_tokens=reply.completion_tokens or written,
                estimated=True,
            )
        reply = with_plain_ending(reply, request.sampling.max_tokens)
        if body.get("continue_final_message") and reply.finish_reason == "stop" and not reply.content:
            reply = replace(reply, content=reply.reasoning, reasoning="")  # its parser awaited a closing tag
        if served.dialect.echoes:
            reply = replace(reply, content=without_echo(reply.content, body))
        if request.sampling.regex and not self._constraint_tried and reply.finish_reason == "stop":
            self._constraint_tried = True
            if served.dialect.constraint and not re.fullmatch(request.sampling.regex, reply.content):
                self._notify(f"{self.client.url} ignored a constraint, so replies may be unreadable")
        return reply

    def _rephrase(self, request: Request, body: Body, served: Served, error: HttpError) -> Request | None:
        """Some refusals are of the wording alone. They cost no model time, and would only come again."""
        chat, limit = "messages" in body, body.get("max_tokens") or body.get("max_completion_tokens")
        if error.overflow and _BLAMES_LIMIT.search(str(error)):
            # The prompt may fit, with less room after it than the limit. Then the context is the limit.
            smaller = None if chat else (limit or 0) // 2
            if limit and smaller != 0:
                return replace(request, sampling=replace(request.sampling, max_tokens=smaller))
        elif chat and _NO_TEMPLATE.search(str(error)):
            self._plain = True
            return request
        elif served.dialect.priority and "Priority scheduling is not enabled" in str(error):
            self.served = served._replace(dialect=served.dialect._replace(priority=False))
            return request
        elif error.status in (400, 422, 501) and served.dialect.streams and _BLAMES_STREAM.search(str(error)):
            counting = served.dialect.stream_options and "stream_options" in str(error)
            self.served = served._replace(
                dialect=served.dialect._replace(stream_options=None, streams=bool(counting))
            )
            return request
        return None

    async def gauges(self) -> Mapping[str, float]:
        if self.served is None:
            return {}
        known = {"capacity": float(self.served.slots)} if self.served.slots else {}
        if self._has_metrics:
            try:
                known |= read_metrics(await self.client.get_text("/metrics", _GAUGE_SECONDS))
            except BackendError as error:
                self._has_metrics = error.retry
        return known
