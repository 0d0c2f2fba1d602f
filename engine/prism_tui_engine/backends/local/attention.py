"""Attention for a pass whose tokens come from many calls, laid end to end with no padding.

Rows that decode come first. They read the cache page by page, each page once however many of them share it.
Each piece of a prompt follows, and reads a copy of its own cells.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from prism_tui_engine.backends.local.kernels import Runs, choose_kernel, gathering, plain_attention
from prism_tui_engine.backends.local.prefixes import Path

NAME = "prism_pages"


class Stretch(NamedTuple):
    """The tokens of one call that a pass computes: the last `fresh` of its path."""

    path: Path
    fresh: int


class _Options(NamedTuple):
    scale: float
    cap: float | None
    sinks: Tensor | None


class KeyValues:
    """Keys and values by layer and cell. A layer's memory is claimed when it is first written."""

    def __init__(self, pages: int, page_size: int) -> None:
        self._capacity, self.page_size = pages * page_size, page_size
        self._layers: list[tuple[Tensor, Tensor]] = []

    @property
    def bytes_per_cell(self) -> int:
        return sum(store[0].nbytes for layer in self._layers for store in layer)

    def write(self, layer: int, cells: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if layer == len(self._layers):
            self._layers.append((self._claim(key), self._claim(value)))
        keys, values = self._layers[layer]
        keys[cells], values[cells] = key, value
        return keys, values

    def _claim(self, like: Tensor) -> Tensor:
        return like.new_empty((self._capacity, *like.shape[1:]))


class _Decoding:
    """Rows with one fresh token each. The host handles a number for each page, and none for each token."""

    def __init__(
        self, paths: Sequence[Path], page_size: int, window: int | None, group: int, device: torch.device
    ) -> None:
        self.size = len(paths)
        rows = np.arange(self.size).repeat([len(path.ends) for path in paths])
        ends = np.fromiter(chain.from_iterable(path.ends for path in paths), np.int64, len(rows))
        lengths = ends % page_size + 1
        if window:
            later = np.cumsum([path.length for path in paths])[rows] - lengths.cumsum()
            seen = later < window
            rows, ends, lengths = rows[seen], ends[seen], np.minimum(lengths, window - later)[seen]
        names = ends * (page_size + 1) + lengths  # equal for the pairs of a row and a run that share the run
        order = names.argsort()
        firsts = np.flatnonzero(np.diff(names[order], prepend=-1))
        ends, lengths = ends[order[firsts]], lengths[order[firsts]]
        self._runs = Runs(ends + 1 - lengths, lengths, np.diff(firsts, append=len(order)), group, device)
        counts = np.bincount(rows)
        pairs = np.full((self.size, counts.max()), -1)  # where each row's pairs are in that order
        pairs[rows[order], order - (counts.cumsum() - counts)[rows[order]]] = np.arange(len(order))
        self._rows, self._pairs = (torch.from_numpy(part).to(device) for part in (rows[order], pairs))
        self._absent = self._pairs[..., None, None] < 0
        self._pairs = self._pairs.where(self._pairs >= 0, self._pairs[:, :1])

    def attend(self, q: Tensor, keys: Tensor, values: Tensor, options: _Options) -> Tensor:
        kernel = (
            partial(gathering, cap=options.cap)
            if options.cap
            else choose_kernel(q.device, q.dtype, keys.shape[2], values.shape[2])
        )
        outputs, totals = kernel(
            q.transpose(1, 2)[self._rows].contiguous(), keys, values, self._runs, options.scale
        )
        totals = totals[self._pairs].masked_fill_(self._absent, -torch.inf)
        output = (outputs[self._pairs] * totals.softmax(1)[..., None]).sum(1).transpose(1, 2)
        if options.sinks is not None:
            output = _less_sinks(output, totals.logsumexp(1).transpose(1, 2), options.sinks)
        return output.to(q.dtype)


class _Prompt:
    """One row with several fresh tokens."""

    def __init__(self, cells: Tensor, fresh: int, window: int | None, group: int, dtype: torch.dtype) -> None:
        self.size = fresh
        self._cells = cells[-(window + fresh - 1) :] if window else cells
        positions = torch.arange(len(self._cells), device=cells.device)
        latest = positions[-fresh:, None].repeat_interleave(group, 0)
        hidden = positions > latest
        if window:
            hidden |= positions <= latest - window
        self._mask = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)

    def attend(self, q: Tensor, keys: Tensor, values: Tensor, options: _Options) -> Tensor:
        k, v = (store.index_select(0, self._cells).transpose(0, 1)[None] for store in (keys, values))
        # Heads that share a key head become extra rows, so that keys need no copy for each.
        rows = q.transpose(0, 1).flatten(1, 2)[None]

        def by_token(part: Tensor) -> Tensor:
            return torch.unflatten(part[0], 1, (self.size, q.shape[2])).transpose(0, 1)

        if options.cap is None and options.sinks is None:
            attend = torch.nn.functional.scaled_dot_product_attention
            return by_token(attend(rows, k, v, self._mask, scale=options.scale))
        output, totals = map(by_token, plain_attention(rows, k, v, self._mask, options.scale, options.cap))
        return output if options.sinks is None else _less_sinks(output, totals, options.sinks)


def _less_sinks(output: Tensor, totals: Tensor, sinks: Tensor) -> Tensor:
    """A sink is one more score for each head, with no value."""
    return (output * torch.sigmoid(totals - sinks.view(totals.shape[1:]))[..., None]).to(output.dtype)


class Layout:
    """What the attention layers must know of one pass. Stretches of one token must come first."""

    def __init__(self, stretches: Sequence[Stretch], cache: KeyValues, device: torch.device) -> None:
        self.cache = cache
        self.layer = 0
        self._decoding = [path for path, fresh in stretches if fresh == 1]
        self._prompts = [
            (torch.tensor(path.cells(cache.page_size), device=device), fresh)
            for path, fresh in stretches[len(self._decoding) :]
        ]
        lasts = torch.tensor([path.last for path in self._decoding], dtype=torch.long, device=device)
        self.cells = torch.cat([lasts, *(cells[-fresh:] for cells, fresh in self._prompts)])
        positions = [n for path, fresh in stretches for n in range(path.length - fresh, path.length)]
        self.positions = torch.tensor(positions, device=device)
        self._parts: dict[tuple[int | None, int], list[_Decoding | _Prompt]] = {}

    def parts(self, window: int | None, group: int, dtype: torch.dtype) -> list[_Decoding | _Prompt]:
        """Made once for all the layers of a kind."""
        if (window, group) not in self._parts:
            parts = self._parts[window, group] = []
            if self._decoding:
                parts.append(
                    _Decoding(self._decoding, self.cache.page_size, window, group, self.cells.device)
                )
            parts += [_Prompt(cells, fresh, window, group, dtype) for cells, fresh in self._prompts]
        return self._parts[window, group]


def _window(module: Any) -> int | None:
    """For models that leave their sliding window to the mask."""
    kinds = getattr(module.config, "layer_types", None)
    sliding = not kinds or kinds[module.layer_idx] == "sliding_attention"
    return getattr(module.config, "sliding_window", None) if sliding else None


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, layout: Layout, **given: Any
) -> tuple[Tensor, None]:
    """Takes [1, heads, tokens, width] and gives [1, tokens, heads, width], as transformers expects."""
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    keys, values = layout.cache.write(layout.layer, layout.cells, key, value)
    layout.layer += 1
    query = query.unflatten(1, (key.shape[1], -1))  # [tokens, key heads, group, width]
    window = given["sliding_window"] if "sliding_window" in given else _window(module)
    options = _Options(
        given.get("scaling") or query.shape[-1] ** -0.5, given.get("softcap"), given.get("s_aux")
    )
    parts = layout.parts(window, query.shape[2], query.dtype)
    queries = query.split([part.size for part in parts])
    outputs = [part.attend(q, keys, values, options) for part, q in zip(parts, queries, strict=True)]
    return torch.cat(outputs).flatten(1, 2)[None].contiguous(), None


AttentionInterface.register(NAME, _attention)
