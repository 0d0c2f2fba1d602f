"""Forward passes: each takes the open rows, most urgent first, and gives next-token logits for some."""

import inspect
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from prism_tui_engine.backends.local import attention
from prism_tui_engine.backends.local.attention import KeyValues, Layout, Stretch
from prism_tui_engine.backends.local.generation import Generation
from prism_tui_engine.backends.local.prefixes import Path, PrefixTree

_FEWEST_PAGES = 64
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

    def __init__(self, model: Any, capacity: int, width: int, kept: int) -> None:
        """The cache has `capacity` cells, of which only `kept` are spent on calls that have ended."""
        self._model, self.width = model, width
        cpu = model.device.type == "cpu"
        # A larger page wastes more cells on each row; a smaller one is more work for each step.
        self._page_size = max(1, min(128 if cpu else 256, capacity // _FEWEST_PAGES))
        self._pages, self._kept = (math.ceil(cells / self._page_size) for cells in (capacity, kept))
        self.capacity = self._pages * self._page_size  # the most tokens that a row can hold
        self._tokens_per_pass = max(width, 256 if cpu else 2048)
        self.reset()

    def reset(self) -> None:
        """Forget everything, as after a pass that failed half way."""
        self._tree = PrefixTree(self._pages, self._page_size, self._kept)
        self._cache = KeyValues(self._pages, self._page_size)
        self._paths: defaultdict[Generation, Path] = defaultdict(Path)

    @property
    def fullness(self) -> float:
        return 1 - self._tree.room / self._pages

    def release(self, row: Generation) -> None:
        self._tree.release(self._paths.pop(row, Path()))

    def run(self, rows: Sequence[Generation]) -> list[tuple[Generation, Tensor]]:
        plan, ready = self._plan(rows)
        if not plan:  # the first row's cached prefix is spread over more pages than it can afford
            self.reset()
            plan, ready = self._plan(rows)
        plan.sort(key=lambda entry: entry[1].fresh)
        tokens: list[int] = []
        last = {}
        for row, (path, fresh) in plan:
            tokens += row.tokens[path.length - fresh : path.length]
            last[path.last] = len(tokens) - 1
        layout = Layout([stretch for _, stretch in plan], self._cache, self._model.device)
        # The output layer is costly, and its kernel refuses an empty input.
        logits = _forward(self._model, tokens, layout, [last[self._paths[row].last] for row in ready] or [0])
        return list(zip(ready, logits, strict=False))

    def _plan(self, rows: Sequence[Generation]) -> tuple[list[tuple[Generation, Stretch]], list[Generation]]:
        """Which tokens each row computes, and which rows then have logits."""
        plan: list[tuple[Generation, Stretch]] = []
        ready, ends = [], set()
        budget = self._tokens_per_pass
        for rank, row in enumerate(rows):
            if not budget or len(plan) == self.width:
                break
            path = self._paths[row]
            self._tree.follow(path, row.tokens)
            missing = len(row.tokens) - path.length
            if not self._make_room(path, missing, rows[rank + 1 :]):
                break
            fresh = min(missing, budget)
            for token in row.tokens[path.length : path.length + fresh]:
                self._tree.grow(path, token)
            if fresh or path.last not in ends:  # logits are not cached, but equal rows share them
                plan.append((row, Stretch(path, fresh or 1)))
                ends.add(path.last)
                budget -= fresh or 1
            if fresh == missing:
                ready.append(row)
        return plan, ready

    def _make_room(self, path: Path, count: int, less_urgent: Sequence[Generation]) -> bool:
        """A row that loses its cells keeps its tokens, and computes them again later."""
        for row in reversed(less_urgent):
            if self._tree.fits(path, count):
                return True
            self.release(row)
        return self._tree.fits(path, count)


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


def switch_to_pages(model: Any) -> int | None:
    """Give the model paged attention and return its bytes per cached token, if a trial shows it sound."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ())
    # LongRoPE picks its frequencies by the longest sequence in the pass, which would couple the rows.
    long_rope = "longrope" in str(getattr(config, "rope_parameters", ""))
    if long_rope or kinds - {"full_attention", "sliding_attention"}:
        return None
    tokens = [5, 9, 2, 7]
    expected = model(input_ids=torch.tensor([tokens], device=model.device)).logits[0, -1].float()
    own, cache = model.config._attn_implementation, KeyValues(2, 2)
    model.set_attn_implementation(attention.NAME)
    try:
        for start, end, ends in ((0, 3, [3, 0]), (3, 4, [3, 1])):
            layout = Layout([Stretch(Path(ends, end), end - start)], cache, model.device)
            logits = _forward(model, tokens[start:end], layout, [end - start - 1])[-1].float()
        if cache.bytes_per_cell and (logits - expected).norm() < 0.1 * expected.norm():
            return cache.bytes_per_cell
    except (TypeError, AttributeError, ValueError, RuntimeError):
        pass  # the model does not hand its keyword arguments on to its attention layers
    model.set_attn_implementation(own)
    return None
