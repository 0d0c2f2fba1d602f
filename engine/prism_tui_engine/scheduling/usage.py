"""Counting the calls and tokens that an experiment has spent."""

from collections import defaultdict
from dataclasses import dataclass

from prism_tui_engine.core.calls import Reply, Request
from prism_tui_storage.records import CallTotal
from prism_tui_storage.writer import Writer


@dataclass
class Usage:
    calls: float = 0
    prompt: float = 0
    completion: float = 0

    def add(self, other: "Usage", times: float = 1) -> None:
        self.calls += times * other.calls
        self.prompt += times * other.prompt
        self.completion += times * other.completion


ByRole = defaultdict[str, Usage]


def by_role() -> ByRole:
    return defaultdict(Usage)


class Meter:
    """`calls` are those that got a reply, and `spent` covers every resume."""

    def __init__(self, writer: Writer) -> None:
        self.spent = by_role()
        self._seconds = self._tokens = 0.0
        for total in writer.rows(CallTotal):
            answered = total.count - total.errors - total.cancelled
            self.spent[total.role] = Usage(answered, total.prompt_tokens, total.completion_tokens)

    @property
    def pace(self) -> float | None:
        """One call's tokens a second, of late."""
        return self._tokens / self._seconds if self._seconds else None

    def timed(self, seconds: float, tokens: int) -> None:
        self._seconds, self._tokens = 0.99 * self._seconds + seconds, 0.99 * self._tokens + tokens

    def add(self, request: Request, reply: Reply, *, whole: bool) -> None:
        self.spent[request.role].add(Usage(whole, reply.prompt_tokens or 0, reply.completion_tokens or 0))
