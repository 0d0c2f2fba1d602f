"""A denoising state, which holds all its earlier snapshots, and the sampler that advances it."""

import msgspec
from msgspec import Struct

from prism_tui_engine.settings.search import Unmasking

MASK = "░"
DENOISE, PROBE, ROLLOUT = "denoise", "probe", "rollout"  # what a run uses a call for


def rollout_purpose(step: int, number: int) -> str:
    return f"{ROLLOUT} {number} from step {step}"


def rollout_step(purpose: str) -> int | None:
    return int(purpose.rpartition(" ")[2]) if purpose.startswith(ROLLOUT) else None


class State(Struct, frozen=True, array_like=True):
    """The solution's positions after `step` denoising steps. As a JSON array, it is the denoiser's reply."""

    step: int
    tokens: tuple[int, ...]  # 0 while it is masked
    revealed: tuple[int, ...]  # the step, from 1, that revealed each token; 0 while it is masked
    pieces: tuple[str, ...]  # each token's text; blank if it is masked, special or past the end

    def __post_init__(self) -> None:
        if not 0 < len(self.tokens) == len(self.revealed) == len(self.pieces):
            raise ValueError("a state has one token, step and piece for each position")

    def at(self, step: int) -> "State":
        """The snapshot after an earlier step."""
        rows = zip(self.tokens, self.revealed, self.pieces, self.shown(step), strict=True)
        return State(step, *zip(*(row if shown else (0, 0, "") for *row, shown in rows), strict=True))

    def shown(self, step: int) -> list[bool]:
        return [0 < when <= step for when in self.revealed]

    def tokens_at(self, step: int, mask: int) -> list[int]:
        return [token if shown else mask for token, shown in zip(self.tokens, self.shown(step), strict=True)]

    def text_at(self, step: int) -> str:
        return "".join(p if shown else MASK for p, shown in zip(self.pieces, self.shown(step), strict=True))

    def mask_ratio_at(self, step: int) -> float:
        return self.shown(step).count(False) / len(self.tokens)

    def unlike(self, other: "State", step: int) -> list[int]:
        """The positions that both have revealed by `step`, with different tokens."""
        pairs = zip(self.tokens_at(step, -1), other.tokens_at(step, -1), strict=False)
        return [place for place, (a, b) in enumerate(pairs) if a != b and min(a, b) >= 0]

    def parting(self, other: "State") -> int | None:
        """The first step after which the two differ, if they do before either has stopped."""
        ours, theirs = (zip(state.revealed, state.tokens, strict=True) for state in (self, other))
        pairs = zip(ours, theirs, strict=False)
        first = min((when for a, b in pairs if a != b for when in (a[0], b[0]) if when), default=None)
        return first if first and first <= min(self.step, other.step) else None

    @property
    def text(self) -> str:
        return self.text_at(self.step)

    @property
    def finished(self) -> bool:
        return all(self.revealed)


decode_state = msgspec.json.Decoder(State).decode


def write_state(state: State) -> str:
    return msgspec.json.encode(state).decode()


def read_state(reply: str) -> State | None:
    """None for any reply but a denoiser's."""
    try:
        return decode_state(reply)
    except msgspec.DecodeError:
        return None


LLADA_RULES = ("low_confidence", "random")  # the others are Dream's


class Sampler(Struct, frozen=True):
    length: int  # of a solution, in tokens
    steps: int
    temperature: float
    top_p: float = 1.0
    unmasking: Unmasking = "auto"
    order_temperature: float = 0.0  # Dream's alg_temp
    block: int | None = None  # LLaDA's block length
