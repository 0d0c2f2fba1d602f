"""Attention of queries to runs of cached cells, each run apart from the others.

A kernel takes queries as [pairs, group, key heads, width], a pair being one row with one of its runs, and
keys and values as [cells, key heads, width]. It gives outputs shaped as the queries and, for each, the
log-sum-exp of its scores, by which a row's outputs are then weighed.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import torch
from torch import Tensor


class Runs:
    """Runs of cells, each read for the next `readers` pairs."""

    def __init__(
        self, starts: np.ndarray, lengths: np.ndarray, readers: np.ndarray, group: int, device: torch.device
    ) -> None:
        self.starts, self.lengths, self.readers = starts, lengths, readers
        self.longest, self.most_queries = int(lengths.max()), int(readers.max()) * group
        self.queries, self._device = readers * group, device

    @cached_property
    def bounds(self) -> tuple[Tensor, ...]:
        """On the device: where each run's queries start, where its cells start, and its length."""
        table = (np.r_[0, self.queries.cumsum()], np.r_[self.starts, 0], self.lengths)
        return tuple(torch.from_numpy(part).to(self._device, torch.int32) for part in table)

    @cached_property
    def padded(self) -> tuple[Tensor, Tensor]:
        """On the device: each pair's cells, padded with its last, and the mask that hides the padding."""
        table = np.stack([self.starts, self.lengths]).repeat(self.readers, axis=1)
        starts, lengths = torch.from_numpy(table).to(self._device)[..., None]
        offsets = torch.arange(self.longest, device=self._device)
        mask = torch.where(offsets < lengths, 0.0, -torch.inf)
        return starts + offsets.minimum(lengths - 1), mask[:, None, None]


Kernel = Callable[[Tensor, Tensor, Tensor, Runs, float], tuple[Tensor, Tensor]]


def plain_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, scale: float, cap: float | None
) -> tuple[Tensor, Tensor]:
    scores = (q @ k.mT).float() * scale
    scores = (scores if cap is None else torch.tanh(scores / cap) * cap) + mask
    return scores.softmax(-1).to(v.dtype) @ v, scores.logsumexp(-1)


def gathering(
    q: Tensor, keys: Tensor, values: Tensor, runs: Runs, scale: float, cap: float | None = None
) -> tuple[Tensor, Tensor]:
    """Serves any device and model, but copies the cells that it reads."""
    cells, mask = runs.padded
    q, keys, values = (part.transpose(1, 2) for part in (q, keys[cells], values[cells]))
    output, totals = plain_attention(q, keys, values, mask, scale, cap)
    return output.transpose(1, 2), totals.transpose(1, 2)


def in_place_on_cpu(
    q: Tensor, keys: Tensor, values: Tensor, runs: Runs, scale: float
) -> tuple[Tensor, Tensor]:
    attend = torch._scaled_dot_product_flash_attention_for_cpu
    rows, keys, values = (part.transpose(0, 1)[None] for part in (q.flatten(0, 1), keys, values))
    parts = [
        attend(part, keys.narrow(2, start, length), values.narrow(2, start, length), scale=scale)
        for part, start, length in zip(
            rows.split(runs.queries.tolist(), 2), runs.starts.tolist(), runs.lengths.tolist(), strict=True
        )
    ]
    output, totals = (torch.cat(column, 2)[0].transpose(0, 1) for column in zip(*parts, strict=True))
    return output.reshape(q.shape), totals.reshape(q.shape[:3])


def in_place_on_cuda(
    q: Tensor, keys: Tensor, values: Tensor, runs: Runs, scale: float
) -> tuple[Tensor, Tensor]:
    """One launch of the kernel behind torch's `varlen_attn`, whose older versions take no `seqused_k`."""
    query_starts, starts, lengths = runs.bounds
    sizes = query_starts, starts, runs.most_queries, runs.longest
    output, totals, *_ = torch.ops.aten._flash_attention_forward(
        q.flatten(0, 1), keys, values, *sizes, 0.0, False, False, scale=scale, seqused_k=lengths
    )
    return output.view(q.shape), totals.T.reshape(q.shape[:3])


IN_PLACE: dict[str, Kernel] = {"cpu": in_place_on_cpu, "cuda": in_place_on_cuda}


@cache
def choose_kernel(device: torch.device, dtype: torch.dtype, key_width: int, value_width: int) -> Kernel:
    """The device's in-place kernel, if on a trial it runs and agrees with plain arithmetic."""
    kernel, seeded = IN_PLACE.get(device.type, gathering), torch.Generator().manual_seed(0)
    q, keys, values = (
        torch.randn(shape, generator=seeded).to(device, dtype)
        for shape in ((4, 3, 2, key_width), (24, 2, key_width), (24, 2, value_width))
    )
    runs = Runs(np.array([2, 2, 16]), np.array([3, 9, 1]), np.array([1, 2, 1]), 3, device)
    case = q, keys, values, runs, key_width**-0.5
    try:
        torch.testing.assert_close(kernel(*case), gathering(*case), atol=0.05, rtol=0.05)
    except (AssertionError, AttributeError, RuntimeError, TypeError):
        return gathering
    return kernel
