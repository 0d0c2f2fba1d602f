"""Noticing that a server has read only a part of a prompt, and answered all the same."""

import re
import secrets
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from prism_tui_engine.core.calls import Reply, Request
from prism_tui_storage.pieces import Message

_PIECE = re.compile(r"[^\W\d]+|\d+|[^\w\s]+")  # a tokenizer seldom joins two of these
_SHORTEST = 2000  # characters; a prompt below this fits any context


def far_too_few(request: Request, counted: int | None) -> bool:
    """Whether no tokenizer would make so few tokens of this prompt."""
    characters = sum(len(message.text) for message in request.messages)
    if not counted or characters < max(_SHORTEST, 5 * counted):
        return False
    return counted < 0.6 * sum(len(_PIECE.findall(message.text)) for message in request.messages)


async def still_too_few(request: Request, ask: Callable[[Request], Awaitable[Reply]]) -> bool:
    """Some servers leave a cached prefix out of their count, so ask for one token after a new prefix."""
    first, *others = request.messages
    fresh = Message(first.role, (f"{secrets.token_hex(4)}\n{first.text}",))
    sampling = replace(request.sampling, max_tokens=1, regex=None)
    reply = await ask(replace(request, messages=(fresh, *others), sampling=sampling, listener=None))
    return far_too_few(request, reply.prompt_tokens)
