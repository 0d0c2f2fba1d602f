"""Reading a completion, wherever its server put the reasoning."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct
from msgspec.structs import replace

from prism_tui_engine.core.calls import BackendError, Reply, RequestFailed
from prism_tui_engine.core.replies import as_reply
from prism_tui_storage.pieces import storable

_Count = Annotated[int, Meta(ge=0, le=2**40)]
_BROKEN_OFF = ("abort", "error")


class _Message(Struct):
    content: str | list[Any] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(Struct):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None
    stop_reason: Any = UNSET  # vLLM's: the stop string, or else a token's id or null
    matched_stop: Any = UNSET  # SGLang's, likewise


class _Verbose(Struct):
    stopping_word: Any = UNSET  # llama.cpp's


class _Usage(Struct):
    prompt_tokens: _Count | None = None
    completion_tokens: _Count | None = None
    total_tokens: _Count | None = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    usage: _Usage | None = None
    verbose: _Verbose = msgspec.field(default_factory=_Verbose, name="__verbose")


def read_reply(body: Any, url: str) -> Reply:
    try:
        completion = msgspec.convert(body, _Completion)
    except (msgspec.ValidationError, RecursionError) as error:
        raise BackendError(f"{url} did not answer with a completion: {error}") from None
    choice, usage = completion.choices[0], completion.usage or _Usage()
    if choice.finish_reason in _BROKEN_OFF:
        raise RequestFailed(f"{url} broke the reply off ({choice.finish_reason})")
    if choice.message is None and choice.text is None:
        raise BackendError(f"{url} answered with a completion that has no message")
    message = choice.message or _Message(choice.text)
    reasoning = message.reasoning or message.reasoning_content or ""
    written = usage.completion_tokens
    if usage.total_tokens and usage.prompt_tokens is not None:  # some count reasoning only in the total
        written = max(written or 0, usage.total_tokens - usage.prompt_tokens)
    stops = [
        s
        for s in (choice.stop_reason, choice.matched_stop, completion.verbose.stopping_word)
        if s is not UNSET
    ]
    return replace(
        as_reply(message.content, choice.finish_reason or "stop", reasoning),
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=written,
        stop_text=next((storable(stop) if isinstance(stop, str) else "" for stop in stops), None),
    )
