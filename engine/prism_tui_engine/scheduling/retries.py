"""What to do after a failed attempt: wait an outage out, try another seed, or take the prompt as refused."""

import asyncio
import random
from dataclasses import dataclass

from msgspec.structs import replace

from prism_tui_engine.core.calls import Backend, BackendError, Request, RequestFailed, Silence
from prism_tui_engine.core.drafts import Draft
from prism_tui_engine.settings import Settings
from prism_tui_storage.pieces import Message

FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # seconds
_COSTLY = 3  # attempts that may break off after writing tokens
_SLOW = 30.0  # seconds after which a failure may have cost unseen tokens
# Server errors for one request while the server answers others, before its seed is blamed, and its prompt.
# Chance errors must not change a seed, as that changes results.
_BAD_SEED, _BAD_PROMPT = 3, 6


@dataclass
class Health:
    """One back end's."""

    heard: float = 0.0
    failing_since: float = 0.0  # of the first failure after it was last heard
    error: str = ""

    def failed(self, now: float, error: str) -> None:
        self.failing_since, self.error = self.failing_since if self.down else now, error

    @property
    def down(self) -> bool:
        return self.failing_since > self.heard


class PromptRefused(Exception):
    """The server will never answer this prompt, although it answers others."""


def reseeded(request: Request) -> Request:
    """The journal's key holds no seed, so the reply takes the same place."""
    return (
        request
        if request.seed is None
        else replace(request, seed=random.Random(request.seed).getrandbits(31))
    )


async def _answers_others(backend: Backend, request: Request) -> bool:
    """Send the same roles and settings with a harmless text, and hang up at the first token."""
    messages = tuple(Message(message.role, ("Say OK.",)) for message in request.messages)
    try:
        await Draft(replace(request, messages=messages), limit=1).answer(backend)
    except BackendError:
        return False
    return True


class Retries:
    """One call's."""

    def __init__(self, backend: Backend, health: Health, settings: Settings) -> None:
        self._backend, self._health, self._settings = backend, health, settings
        self.failures = self._errors = self._strikes = self._costly = 0

    async def after(
        self, request: Request, error: BackendError, draft: Draft, *, preempted: bool
    ) -> tuple[Request, float]:
        """What to send next, and after how many seconds. Raises PromptRefused, or the error if it stands."""
        clock, most = asyncio.get_running_loop().time, self._settings.retries
        wrote, answered = bool(draft.pieces), isinstance(error, RequestFailed)
        dear = wrote or clock() - draft.sent > _SLOW
        self.failures, self._errors = self.failures + 1, self._errors + answered
        self._costly += wrote and not preempted
        # A first server error that cost nothing is most likely chance, and not worth a probe.
        suspect = answered and (dear or not error.retry or self._errors > 1)
        if suspect and await _answers_others(self._backend, request):
            self._strikes, self._health.heard = self._strikes + 1, clock()
            if self._strikes >= (_BAD_PROMPT if error.retry else 2) or self._costly >= _COSTLY:
                raise PromptRefused(str(error))
            if dear or self._strikes >= _BAD_SEED or not error.retry:
                request = reseeded(request)
        else:
            self._health.failed(clock(), str(error))
            if (
                not error.retry
                or self._costly >= _COSTLY
                or clock() - self._health.failing_since >= self._settings.outage
            ):
                raise error
        if most is not None and self.failures > most:
            raise error
        if isinstance(error, Silence):  # a server that does not stream may only have needed longer
            request = replace(request, patience=2 * request.patience)
        back_off = min(LONGEST_WAIT, FIRST_WAIT * 2 ** min(self.failures - 1, 16))
        return request, max(error.wait or 0, back_off * random.uniform(0.5, 1))
