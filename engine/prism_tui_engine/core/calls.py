"""A model call: what is asked, what comes back, and what a back end must offer."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from prism_tui_engine.settings import Settings
from prism_tui_storage.pieces import Message
from prism_tui_storage.records import Logprobs

CUT_OFF = "length"
OVERFLOW = "overflow"  # the finish reason of a prompt that does not fit the model's context
LOOP, REFUSED, GIVEN_UP = "loop", "refused", "given-up"  # the engine's own finish reasons


class Sampling(Struct, frozen=True, omit_defaults=True):
    """All that shapes a reply besides the messages and the seed. It is part of the journal key."""

    model: str
    temperature: float = 0.0
    top_p: float = 1.0
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    reasoning_effort: str | None = None
    regex: str | None = None  # a constraint on the visible reply, where the back end has them
    extra: dict[str, Any] = {}
    thinking: bool | None = None  # None leaves it to the model
    logprobs: int = 0  # of how many of the likeliest tokens at each place


class Listener(Protocol):
    """Hears a reply as it is written."""

    def add(self, text: str, *, reasoning: bool = False, tokens: int | None = None) -> None:
        """The next piece. `tokens` counts all of the reply so far, where that is known."""


class Request(Struct, frozen=True):
    """A last message from the assistant is the start of the reply, which the model continues."""

    role: str
    messages: tuple[Message, ...]
    sampling: Sampling
    seed: int | None = None  # below 2**31; None at temperature 0
    problem: int = 0  # calls of one problem share prefixes, and a lower number is older
    guess: bool = False  # sent by look-ahead, so less urgent than any needed call
    run: int = 0
    at: tuple[int, int, str] = (0, 0, "")  # its position, for the live view
    listener: Listener | None = None
    patience: float = 1.0  # multiplies the silence that a server is allowed
    deployment: int = 0  # which of the ways that its experiment serves this model; part of the journal key
    unhidden: dict[str, Any] = {}  # the sampling's further fields with their keys, which are never stored


class Reply(Struct, frozen=True):
    content: str
    reasoning: str = ""
    finish_reason: str = "stop"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    passes: int | None = None  # forward passes, for diffusion models and their scorers
    seconds: float | None = None  # its share of a batch's time, where that is known
    stop_text: str | None = None  # the stop string that ended it, or blank; None if the server does not say
    estimated: bool = False  # the token counts are worked out from the text
    logprobs: Logprobs | None = None
    cached_tokens: int | None = None  # those of the prompt that were not computed again


class Call(Struct, frozen=True):
    """A request that was answered, as the journal holds it."""

    id: int
    role: str
    model: str
    reply: Reply


class BackendError(Exception):
    """An attempt gave no reply. This is never a score or an answer."""

    def __init__(self, message: str, *, retry: bool = True, wait: float | None = None) -> None:
        super().__init__(message)
        self.retry = retry
        self.wait = wait  # seconds, where the server asked for them


class Silence(BackendError):
    """A server said nothing, to any call, for as long as it was allowed."""


class RequestFailed(BackendError):
    """The server is there, and answered this request with an error. The request may be at fault."""


class Offline(Exception):
    """A call is not in the journal, and there is no model to ask."""


class Backend(Protocol):
    @property
    def free(self) -> bool:
        """Whether calls cost only time, so that look-ahead may guess unasked."""

    async def complete(self, request: Request) -> Reply:
        """Make one attempt, or raise BackendError. Cancelling it frees the model."""

    async def gauges(self) -> Mapping[str, float]:
        """Whichever are known of `running`, `waiting`, `capacity`, `kv_cache` and `gpu` (both 0 to 1)."""


class RoleSpec(NamedTuple):
    """A role that some run will call, under that run's settings."""

    role: str
    settings: Settings


Notify = Callable[[str], None]
"""Tells the user what a slow start is doing."""

Connect = Callable[[Sequence[RoleSpec], Notify], AbstractAsyncContextManager[Mapping[RoleSpec, Backend]]]
"""Opens one family of back ends. It raises BadInput on entry if a model cannot be had."""
