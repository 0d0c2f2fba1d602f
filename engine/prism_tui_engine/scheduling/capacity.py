"""Finding how many calls a server holds: from which ones it is writing, or else from its pace under load."""

import math
from dataclasses import dataclass

START, START_BLIND = 32, 256
LEAST, LEAST_BLIND, MOST = 2, 16, 4096
_RATIO = 1.2  # between the loads of neighbouring bands
_MEMORY = 0.95  # of a band, for each new reading
_ENOUGH = 3.0  # readings in a band before it counts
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


class _Paces:
    """Seconds per token, by band of load."""

    def __init__(self) -> None:
        self._bands: dict[int, _Pace] = {}

    def add(self, load: int, seconds: float, tokens: int) -> None:
        self._bands.setdefault(int(math.log(load, _RATIO)), _Pace()).add(seconds, tokens, _MEMORY)

    def known(self) -> dict[float, float]:
        return {
            _RATIO ** (index + 1): band.seconds / band.tokens
            for index, band in self._bands.items()
            if band.calls >= _ENOUGH and band.seconds > 0
        }


def _room(paces: dict[float, float]) -> float:
    best = min(paces.values())
    easy = max(load for load, pace in paces.items() if pace <= best * _UNHURRIED)
    return easy * (_RATIO if easy == max(paces) else 1)


class Capacity:
    """We are `blind` to a server that hides its reasoning or does not stream token by token.

    Its silent calls may be at work, so there only more seconds per token show that it is full.
    """

    def __init__(self, fixed: int | None) -> None:
        self._fixed = fixed
        self._of_calls, self._of_streams = _Paces(), _Paces()  # the first includes any time in a queue
        self._at_limit = _Pace()
        self._wanted = float(START)
        self._most = self._ceiling = float(MOST)
        self._hidden: float | None = None  # the recent share of replies whose tokens did not show
        self._queue = self._costly = False
        self._writing = 0
        self.blind = False
        self.room = 0  # open calls that it serves with no loss of pace

    @property
    def limit(self) -> int:
        """Open calls that keep the server full."""
        return self._fixed or int(max(LEAST, min(self._wanted, self._ceiling)))

    def stated(self, places: float) -> None:
        """Some servers say how many calls they serve at once. Twice that keeps one full."""
        self._most = self._ceiling = min(MOST, 2 * places)
        self._wanted = min(self._most, START_BLIND)

    def shown(self, token_by_token: bool) -> None:
        """Whether one more reply could be followed as it was written."""
        hidden = float(not token_by_token)
        self._hidden = hidden if self._hidden is None else 0.8 * self._hidden + 0.2 * hidden
        if self.blind != (blind := self._hidden > (0.2 if self.blind else 0.6)):
            self.blind, self._queue = blind, False
            if blind:
                self._wanted = self._most if self._most < MOST else max(self._wanted, START_BLIND)

    def unheard(self) -> None:
        """Nothing has come for a while from the first calls, which may all be thinking out of sight."""
        self._wanted = max(self._wanted, min(2 * self._wanted, START_BLIND))

    def holding(self, writing: int, waiting: int, turnover: int) -> None:
        """What a server that we can see is doing. `turnover` calls ended in the time that counts as waiting.

        A few calls beyond those that it holds keep it full, and show when it could hold more.
        """
        self._writing = writing
        if not self.blind and (writing or turnover):
            enough = writing + max(1, writing // 4) + turnover
            self._queue, self._wanted = bool(waiting), enough if waiting else max(self._wanted, enough)

    def streamed(self, load: int, seconds: float, tokens: int) -> None:
        """So many seconds of writing gave so many tokens, while `load` calls were being written."""
        if tokens:
            self._of_streams.add(load, seconds, tokens)

    def answered(self, load: int, seconds: float, tokens: int | None) -> None:
        """One reply, sent when `load` calls were open."""
        self._ceiling = min(self._most, self._ceiling + (0.2 / self._ceiling if self._costly else 0.1))
        if tokens:
            self._of_calls.add(load, seconds, tokens)
            if self.blind and 0.9 * self.limit <= load <= self.limit:
                self._at_limit.add(seconds, tokens)

    def refused(self, load: int) -> None:
        """The server asked us to wait."""
        self._ceiling = max(LEAST, min(self._ceiling, load * 0.9))

    def dropped(self) -> None:
        """A call that the server had put back in its queue was cut, as an idle connection, and its text lost.

        Overfilling now costs tokens, so the limit stays below what the server holds, and rises slowly.
        """
        self._costly, self._ceiling = True, max(LEAST, min(self._ceiling, 0.8 * self._writing))

    def review(self) -> None:
        calls = self._of_calls.known()
        # Long and short calls come in waves, so the limit moves only on a whole turnover of them.
        if calls and self._at_limit.calls >= max(64, self.limit):
            slowness = self._at_limit.seconds / self._at_limit.tokens / min(calls.values())
            if not _SHORT <= slowness <= _QUEUED:
                self._wanted = max(LEAST_BLIND, self.limit * (2 if slowness < _SHORT else 0.5))
            self._at_limit = _Pace()
        rooms = [_room(paces) for paces in (calls, {} if self.blind else self._of_streams.known()) if paces]
        self.room = 0 if self._queue or not rooms else int(min(*rooms, self.limit))
