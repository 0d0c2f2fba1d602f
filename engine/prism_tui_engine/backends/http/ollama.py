"""Ollama's own API. Through /v1 it cuts a long prompt, drops context in mid-reply and adds a top-k of 40."""

import json
from typing import Any

import msgspec
from msgspec import Struct

from prism_tui_engine.backends.http.dialects import Body

UNCUT = {"truncate": False, "shift": False}
_NEUTRAL = {"top_k": 0, "min_p": 0, "repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
_TOP_LEVEL = (
    "model",
    "messages",
    "prompt",
    "stream",
    "think",
    "format",
    "keep_alive",
    "logprobs",
    "top_logprobs",
    *UNCUT,
)
_RENAMED = {"max_tokens": "num_predict", "repetition_penalty": "repeat_penalty", "reasoning_effort": "think"}


class _Message(Struct):
    content: str = ""
    thinking: str = ""


class _Line(Struct):
    done: bool
    message: _Message | None = None
    response: str = ""
    done_reason: str | None = None
    prompt_eval_count: int | None = None
    eval_count: int | None = None
    logprobs: Any = None


def as_native(body: Body, context: int | None) -> tuple[str, Body]:
    """The path and the body of a call that was composed in OpenAI's terms."""
    fields = {_RENAMED.get(name, name): value for name, value in body.items()}
    own = {name: fields.pop(name) for name in _TOP_LEVEL if name in fields}
    if own.get("think") == "none":
        own["think"] = False
    given = fields.pop("options", None)
    options = _NEUTRAL | fields | ({"num_ctx": context} if context else {})
    native = UNCUT | own | {"options": options | given if isinstance(given, dict) else options}
    return ("/api/chat", native) if "messages" in own else ("/api/generate", native | {"raw": True})


def as_event(data: bytes) -> bytes:
    """A line of its stream, as OpenAI would send it. One that is not a reply's raises ValueError."""
    try:
        line = msgspec.convert(json.loads(data.decode(errors="replace")), _Line)
    except RecursionError:
        raise ValueError from None
    message = line.message or _Message(line.response)
    delta = {"content": message.content, "reasoning": message.thinking}
    ending = (line.done_reason or "stop") if line.done else None
    event: dict[str, Any] = {"choices": [{"delta": delta, "finish_reason": ending}]}
    if line.logprobs:
        event["choices"][0]["logprobs"] = {"content": line.logprobs}
    if line.done:
        event["usage"] = {"prompt_tokens": line.prompt_eval_count, "completion_tokens": line.eval_count}
    return json.dumps(event).encode()
