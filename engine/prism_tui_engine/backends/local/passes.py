"""Forward passes: each takes the open rows, most urgent first, and gives next-token logits for some."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prism_tui_engine.backends.local import attention
from prism_tui_engine.backends.local.attention import KeyValues, Layout, Stretch
from prism_tui_engine.backends.local.generation import Generation
from prism_tui_engine.backends.local.prefixes import PrefixTree

_STATE_NAMES = ("cache", "past_key_values", "cache_params")  # by model and version of transformers


def _forward(model: Any, tokens: list[int], layout: Layout, keep: list[int]) -> Tensor:
    logits: Tensor = model(
        input_ids=torch.tensor([tokens], device=model.device),
        position_ids=layout.positions[None],
        logits_to_keep=torch.tensor(keep, dtype=torch.long, device=model.device),
        use_cache=False,
        layout=layout,
    ).logits[0]
    return logits


class SharedPasses:
    """Many rows in one pass, over one cache in which equal prefixes are computed and kept once."""

    def __init__(self, model: Any, capacity: int, width: int) -> None:
        self._model = model
        self.capacity, self.width = capacity, width  # the most tokens in a row, and rows in a pass
        self._tokens_per_pass = max(width, 256 if model.device.type == "cpu" else 2048)
        self.reset()

    def reset(self) -> None:
        """Forget everything, after a pass that failed half way."""
        self._tree = PrefixTree(self.capacity)
        self._cache = KeyValues(self.capacity)
        self._paths: dict[Generation, list[int]] = {}

    @property
    def fullness(self) -> float:
        return 1 - self._tree.room / self.capacity

    def release(self, row: Generation) -> None:
        self._tree.release(self._paths.pop(row, []))

    def run(self, rows: Sequence[Generation]) -> list[tuple[Generation, Tensor]]:
        plan, ready = self._plan(rows)
        plan.sort(key=lambda entry: entry[0].tokens)  # so that neighbours in a tile share the most
        stretches = [Stretch(np.array(self._paths[row]), fresh) for row, fresh in plan]
        tokens = [t for row, fresh in plan for t in row.tokens[: len(self._paths[row])][-fresh:]]
        layout = Layout(stretches, self._cache, self._model.device)
        last = {self._paths[row][-1]: end - 1 for (row, _), end in zip(plan, layout.ends, strict=True)}
        # The output layer is costly, and its kernel refuses an empty input.
        logits = _forward(self._model, tokens, layout, [last[self._paths[row][-1]] for row in ready] or [0])
        return list(zip(ready, logits, strict=False))

    def _plan(self, rows: Sequence[Generation]) -> tuple[list[tuple[Generation, int]], list[Generation]]:
        """How many tokens each row computes, and which rows then have logits."""
        plan: list[tuple[Generation, int]] = []
        ready, ends = [], set()
        budget = self._tokens_per_pass
        for rank, row in enumerate(rows):
            if not budget or len(plan) == self.width:
                break
            path = self._paths.setdefault(row, [])
            self._tree.follow(path, row.tokens)
            if not self._make_room(len(row.tokens) - len(path), rows[rank + 1 :]):
                break
            fresh = min(len(row.tokens) - len(path), budget)
            for token in row.tokens[len(path) : len(path) + fresh]:
                self._tree.grow(path, token)
            if fresh or path[-1] not in ends:  # logits are not cached, but equal rows share them
                plan.append((row, fresh or 1))
                ends.add(path[-1])
                budget -= fresh or 1
            if len(path) == len(row.tokens):
                ready.append(row)
        return plan, ready

    def _make_room(self, cells: int, less_urgent: Sequence[Generation]) -> bool:
        """A row that loses its cells keeps its tokens, and computes them again later."""
        for row in reversed(less_urgent):
            if self._tree.room >= cells:
                break
            self.release(row)
        return self._tree.room >= cells


class SinglePasses:
    """One row at a time, on the model's own cache, for models that carry more state than attention's."""

    width = 1
    fullness = 0.0

    def __init__(self, model: Any, capacity: int) -> None:
        self._model = model
        self.capacity = capacity
        self._argument = "cache" if "cache" in inspect.signature(model.forward).parameters else None
        self.reset()

    def reset(self) -> None:
        self._row: Generation | None = None
        self._state: dict[str, Any] = {}

    def release(self, row: Generation) -> None:
        if row is self._row:
            self.reset()

    def run(self, rows: Sequence[Generation]) -> list[tuple[Generation, Tensor]]:
        row = self._row = self._row or rows[0]
        tokens = torch.tensor([row.tokens[-1:] if self._state else row.tokens], device=self._model.device)
        output = self._model(input_ids=tokens, use_cache=True, logits_to_keep=1, **self._state)
        self._state = {
            self._argument or name: state for name, state in output.items() if name in _STATE_NAMES
        }
        return [(row, output.logits[0, -1])]


Passes = SharedPasses | SinglePasses


def switch_to_tiles(model: Any) -> int | None:
    """Give the model tiled attention and return its bytes per cached token, if a trial shows it sound."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    # LongRoPE picks its frequencies by the longest sequence in the pass, which would couple the rows.
    long_rope = "longrope" in str(getattr(config, "rope_parameters", ""))
    if long_rope or kinds - {"full_attention", "sliding_attention"}:
        return None
    tokens = [5, 9, 2, 7]
    expected = model(input_ids=torch.tensor([tokens], device=model.device)).logits[0, -1].float()
    own, cache = model.config._attn_implementation, KeyValues(len(tokens))
    model.set_attn_implementation(attention.NAME)
    try:
        for start, end in ((0, 3), (3, 4)):
            layout = Layout([Stretch(np.arange(end), end - start)], cache, model.device)
            logits = _forward(model, tokens[start:end], layout, [end - start - 1])[-1].float()
        if cache.bytes_per_cell and (logits - expected).norm() < 0.1 * expected.norm():
            return cache.bytes_per_cell
    except (TypeError, AttributeError, ValueError, RuntimeError):
        pass  # the model does not hand its keyword arguments on to its attention layers
    model.set_attn_implementation(own)
    return None
