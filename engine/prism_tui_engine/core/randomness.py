"""Keyed randomness: a draw is a function of its position, so no result depends on scheduling."""

import hashlib
import random

import msgspec

from prism_tui_engine.core.particles import Position


class KeyedRandom:
    def __init__(self, seed: int, repeat: int, problem: str) -> None:
        self._prefix = (seed, repeat, problem)
        self._drawn: dict[Position, int] = {}  # look-ahead asks for the same ones often

    def bits(self, at: Position) -> int:
        if (bits := self._drawn.get(at)) is None:
            digest = hashlib.blake2b(msgspec.json.encode((*self._prefix, *at)), digest_size=16).digest()
            bits = self._drawn[at] = int.from_bytes(digest)
        return bits

    def uniform(self, at: Position) -> float:
        """In [0, 1)."""
        return (self.bits(at) >> 75) / 2**53

    def seed(self, at: Position) -> int:
        """For a model's sampler. Some servers take no more than 31 bits."""
        return self.bits(at) % 2**31

    def generator(self, at: Position) -> random.Random:
        return random.Random(self.bits(at))
