"""Reading a completion, wherever its server put the reasoning."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct

from prism_tui_engine.core.calls import BackendError, Reply, RequestFailed
from prism_tui_engine.core.replies import split_reasoning
from prism_tui_storage.pieces import storable

_Count = Annotated[int, Meta(ge=0, le=2**40)]
_BROKEN_OFF = ("abort", "error")
_FINAL_CHANNEL = "<|channel|>final<|message|>"  # gpt-oss, from a server that does not parse its channels
_ANALYSIS_CHANNEL = "<|channel|>analysis<|message|>"


class _Part(Struct):
    text: str = ""
    thinking: "str | list[_Part]" = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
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
    reasoning, content = _separate(choice.message or _Message(choice.text))
    written = usage.completion_tokens
    if usage.total_tokens and usage.prompt_tokens is not None:  # some count reasoning only in the total
        written = max(written or 0, usage.total_tokens - usage.prompt_tokens)
    stops = [
        s
        for s in (choice.stop_reason, choice.matched_stop, completion.verbose.stopping_word)
        if s is not UNSET
    ]
    return Reply(
        content=storable(content),
        reasoning=storable(reasoning),
        finish_reason=storable(choice.finish_reason or "stop"),
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=written,
        stop_text=next((storable(stop) if isinstance(stop, str) else "" for stop in stops), None),
    )


def _separate(message: _Message) -> tuple[str, str]:
    reasoning, content = message.reasoning or message.reasoning_content or "", message.content or ""
    if isinstance(content, list):
        reasoning += "".join(_text(part.thinking) for part in content)
        content = _text(content)
    if reasoning:  # the server has split them, so a tag that is left is the model's own text
        return reasoning, content.lstrip("\n")
    if content.startswith((_ANALYSIS_CHANNEL, _FINAL_CHANNEL)):
        reasoning, _, content = content.partition(_FINAL_CHANNEL)
        return reasoning.removeprefix(_ANALYSIS_CHANNEL).partition("<|end|>")[0], content
    return split_reasoning(content)


def _text(parts: str | list[_Part]) -> str:
    return parts if isinstance(parts, str) else "".join(part.text for part in parts)
