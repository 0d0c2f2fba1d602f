"""Finding how many calls a server can take, from how its pace changes with load."""

import math
from dataclasses import dataclass

START = 256
LEAST, MOST = 16, 4096
_RATIO = 1.2  # between the loads of neighbouring bands
_MEMORY = 0.95  # of a band, for each new call
_ENOUGH = 3.0  # calls in a band before it counts
# Paces, as multiples of the best one:
_UNHURRIED = 1.12  # the server had room
_SHORT = 1.5  # it could take more
_QUEUED = 4.0  # more than batching explains: calls are only waiting


@dataclass
class _Pace:
    calls: float = 0.0
    seconds: float = 0.0
    tokens: float = 0.0

    def add(self, seconds: float, tokens: int, memory: float = 1.0) -> None:
        self.calls = self.calls * memory + 1
        self.seconds = self.seconds * memory + seconds
        self.tokens = self.tokens * memory + tokens


class Capacity:
    """A full server either queues calls or slows them all; both show as more seconds per token."""

    def __init__(self, fixed: int | None) -> None:
        self._fixed = fixed
        self._bands: dict[int, _Pace] = {}
        self._at_limit = _Pace()
        self._wanted = float(START)
        self._most = self._ceiling = float(MOST)
        self.room = 0  # open calls that it serves with no loss of pace

    @property
    def limit(self) -> int:
        """Open calls that keep the server full."""
        return self._fixed or int(max(LEAST, min(self._wanted, self._ceiling)))

    def stated(self, places: float) -> None:
        """Some servers say how many calls they serve at once. Twice that keeps one full."""
        self._wanted = self._most = self._ceiling = max(LEAST, min(MOST, 2 * places))

    def observe(self, load: int, seconds: float, tokens: int | None) -> None:
        """One reply, sent when `load` calls were open."""
        if not tokens:
            return
        self._bands.setdefault(int(math.log(load, _RATIO)), _Pace()).add(seconds, tokens, _MEMORY)
        if 0.9 * self.limit <= load <= self.limit:
            self._at_limit.add(seconds, tokens)
        self._ceiling = min(self._most, self._ceiling + 0.1)

    def refused(self, load: int) -> None:
        """The server asked us to wait."""
        self._ceiling = max(LEAST, min(self._ceiling, load * 0.9))

    def review(self) -> None:
        paces = {
            _RATIO ** (index + 1): band.seconds / band.tokens
            for index, band in self._bands.items()
            if band.calls >= _ENOUGH and band.seconds > 0
        }
        if not paces:
            return
        best = min(paces.values())
        # Long and short calls come in waves, so the limit moves only on a whole turnover of them.
        if self._at_limit.calls >= max(64, self.limit):
            slowness = self._at_limit.seconds / self._at_limit.tokens / best
            if not _SHORT <= slowness <= _QUEUED:
                self._wanted = self.limit * (2 if slowness < _SHORT else 0.5)
            self._at_limit = _Pace()
        easy = max(load for load, pace in paces.items() if pace <= best * _UNHURRIED)
        self.room = int(min(easy * (_RATIO if easy == max(paces) else 1), self.limit))
