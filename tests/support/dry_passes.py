"""Decoding steps as a GPU's host runs them, on torch's meta device, where tensors have shapes and no data."""

import time
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoConfig, AutoModelForCausalLM

from prism_tui_engine.backends.local import attention
from prism_tui_engine.backends.local.kernels import in_place_on_cuda
from prism_tui_engine.backends.local.passes import SharedPasses

_READERS = (torch.ops.aten._flash_attention_forward, torch.ops.aten.index_put_)  # these work in place


class Row:
    def __init__(self, tokens):
        self.tokens = tokens

    def found_cached(self, start, end):
        pass


class _Traffic(TorchDispatchMode):
    def __init__(self, cells):
        super().__init__()
        self.cells, self.operations, self.sent, self.copied = cells, 0, 0, 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        taken, given = ([t for t in tree_leaves(side) if torch.is_tensor(t)] for side in (args, result))
        self.operations += 1
        made = sum(t.nbytes for t in given if t.is_meta)
        if any(t.is_cpu for t in taken):
            self.sent += made
        if any(self.cells in t.shape for t in taken) and not (
            operation.is_view or operation.overloadpacket in _READERS
        ):
            self.copied += made
        return result


class DryPasses:
    """Rows that share nothing, with `length` tokens cached, and one layer of a 4B model."""

    def __init__(self, rows, length):
        config = AutoConfig.for_model(
            "qwen3", hidden_size=2560, num_hidden_layers=1, num_attention_heads=32, num_key_value_heads=8
        )
        with torch.device("meta"):
            self._model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        self._model.set_attn_implementation(attention.NAME)
        self._rows = [Row([row] * length) for row in range(rows)]
        self._passes = SharedPasses(self, rows * length + 2**15, rows, 0)
        self._forward = self._no_layers
        while len(self._passes.run(self._rows)) < rows:
            pass

    device = torch.device("meta")

    def __call__(self, **inputs):
        return self._forward(**inputs)

    def seconds_to_prepare(self):
        """CPU time of a step, from choosing its rows to having all that the attention kernel needs."""
        start = time.process_time()
        self._step(self._prepare)
        return time.process_time() - start

    def traffic(self, kernel=in_place_on_cuda):
        """A whole step's operations, bytes sent to the device, and bytes copied out of the cache."""
        with patch.object(attention, "choose_kernel", lambda *_: kernel), torch.no_grad():
            self._step(self._model)  # claims the cache
            with _Traffic(self._passes.capacity) as traffic:
                self._step(self._model)
        return traffic.operations, traffic.sent, traffic.copied

    def _step(self, forward):
        self._forward = forward
        for row in self._rows:
            row.tokens.append(0)
        assert len(self._passes.run(self._rows)) == len(self._rows)

    def _no_layers(self, logits_to_keep, **_):
        return SimpleNamespace(logits=torch.empty(1, len(logits_to_keep), 1, device=self.device))

    def _prepare(self, layout, **inputs):
        (decoding,) = layout.parts(None, 4, torch.bfloat16)
        assert decoding._runs.bounds
        return self._no_layers(**inputs)
