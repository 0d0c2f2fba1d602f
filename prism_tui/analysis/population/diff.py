"""Comparing two traces: their steps are aligned first, and then the words of each pair."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from prism_tui.text.latex import sentences

_TOKEN = re.compile(r"\d+(?:\.\d+)?|\w+|\S")
_LIKE = 0.35  # the share of their words that two steps must have in common to be paired
_COMPARISONS = 20_000  # for one pair of traces; past it, only steps near the diagonal are compared
_LONG = 4000  # characters; a longer step is compared sentence by sentence, as each comes into view
_OPENING = 200  # words of a step that are compared to pair it

Bounds = tuple[int, int]  # start and end, in characters


class Pair(NamedTuple):
    """Steps by their index. One side is None for a step that was removed or added."""

    old: int | None
    new: int | None
    same: bool = False


class Piece(NamedTuple):
    """A step, or a sentence of a long one."""

    text: str
    first: bool = True
    last: bool = True


class Hunk(NamedTuple):
    """What stands side by side: a pair of steps, or a part of it."""

    steps: Pair
    pieces: tuple[Piece | None, Piece | None]
    same: bool


def hunks(old: Sequence[str], new: Sequence[str], pairs: Sequence[Pair]) -> Iterator[Hunk]:
    for pair in pairs:
        texts = [[] if k is None else [steps[k]] for steps, k in ((old, pair.old), (new, pair.new))]
        if all(len(text) <= _LONG for side in texts for text in side):
            yield Hunk(pair, (_piece(texts[0], 0), _piece(texts[1], 0)), pair.same)
            continue
        a, b = ((sentences(side[0]) or side) if side else side for side in texts)
        for i, j, same in align(a, b):
            yield Hunk(pair, (_piece(a, i), _piece(b, j)), same or pair.same)


def _piece(texts: Sequence[str], k: int | None) -> Piece | None:
    return Piece(texts[k], k == 0, k == len(texts) - 1) if texts and k is not None else None


def align(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Every step of both, in order."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    a, b = ([numbers[" ".join(step.split())] for step in steps] for steps in (old, new))
    pairs: list[Pair] = []
    i = j = 0
    for block in Indel.opcodes(a, b).as_matching_blocks():
        reach = max(4, _COMPARISONS // (2 * max(len(a), len(b), 1)))
        alike = _alike(old[i : block.a], new[j : block.b], reach)
        pairs += _filled([(i + x, j + y) for x, y in alike], (i, j), (block.a, block.b))
        pairs += [Pair(block.a + k, block.b + k, same=True) for k in range(block.size)]
        i, j = block.a + block.size, block.b + block.size
    return pairs


def _alike(old: Sequence[str], new: Sequence[str], reach: int) -> list[tuple[int, int]]:
    """The pairs, in order on both sides, whose likeness adds up to the most."""
    if not old or not new:
        return []
    a, b = ([" ".join(_TOKEN.findall(step[: 8 * _OPENING])[:_OPENING]) for step in s] for s in (old, new))
    codes: defaultdict[str, str] = defaultdict(map(chr, count(0x10000)).__next__)
    a, b = (["".join(map(codes.__getitem__, step.split())) for step in steps] for steps in (a, b))
    # best[j] is the best chain that uses no step of `new` from j on: its total, last pair and the rest.
    best: list[_Chain | None] = [None] * (len(b) + 1)
    filled = 0
    for i, step in enumerate(a):
        centre = i * len(b) // len(a)
        low, high = max(0, centre - reach), min(len(b), centre + reach + 1)
        best[filled + 1 : high + 1] = [best[filled]] * (high - filled)
        filled, diagonal = high, best[low]
        for j in range(low, high):
            above, left = best[j + 1], best[j]
            chain = left if _total(left) > _total(above) else above
            likeness = Indel.normalized_similarity(step, b[j], score_cutoff=_LIKE)
            if likeness and (total := _total(diagonal) + likeness) > _total(chain):
                chain = _Chain(total, (i, j), diagonal)
            best[j + 1], diagonal = chain, above
    chain, pairs = best[filled], []
    while chain:
        pairs.append(chain.pair)
        chain = chain.rest
    return pairs[::-1]


class _Chain(NamedTuple):
    total: float
    pair: tuple[int, int]
    rest: "_Chain | None"


def _total(chain: _Chain | None) -> float:
    return chain.total if chain else 0.0


def _filled(alike: list[tuple[int, int]], start: tuple[int, int], end: tuple[int, int]) -> Iterator[Pair]:
    """Unlike steps in the same gap stand side by side too, since one was written in the other's place."""
    i, j = start
    for x, y in [*alike, end]:
        for k in range(max(x - i, y - j)):
            yield Pair(i + k if i + k < x else None, j + k if j + k < y else None)
        if (x, y) != end:
            yield Pair(x, y)
        i, j = x + 1, y + 1


def changed_words(old: str, new: str) -> tuple[list[Bounds], list[Bounds]]:
    """What was removed from `old`, and what was added to `new`."""
    a, b = (list(_TOKEN.finditer(text)) for text in (old, new))
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    words = [[numbers[token[0]] for token in tokens] for tokens in (a, b)]
    # Indel keeps the most words, but needs memory for every pair of them.
    metric = Indel if len(a) * len(b) < 10**8 else Levenshtein
    changes = [change for change in metric.opcodes(*words) if change.tag != "equal"]
    return (
        [(a[c.src_start].start(), a[c.src_end - 1].end()) for c in changes if c.src_end > c.src_start],
        [(b[c.dest_start].start(), b[c.dest_end - 1].end()) for c in changes if c.dest_end > c.dest_start],
    )
