"""Faster linear layers on a CPU.

Decoding multiplies each weight matrix by only a few rows, and the default kernel then spends most of its
time rearranging the matrix. oneDNN can do that once, with no change of precision. Its operators are private,
but the public `torch.utils.mkldnn.to_mkldnn` takes up to twice as long.
"""

import ctypes
import mmap
import sys
from collections import Counter

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 16
_MADV_PAGEOUT = 21  # Linux's; unlike MADV_DONTNEED it never loses what the pages hold


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight.to("meta")  # some models read its shape or type
        self.bias = linear.bias
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)

    def forward(self, rows: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, "none", [], "")
        return product


def _can_pack() -> bool:
    return torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")


def fast_in_bfloat16() -> bool:
    """Whether this processor has bfloat16 instructions. Without them float32 is several times faster."""
    return _can_pack() and bool(torch.cpu._is_avx512_bf16_supported())


def _give_back(weight: Tensor, still_used: bool) -> None:
    """Weights are mapped from their file, and would stay resident beside their packed copies."""
    if sys.platform == "linux" and weight.is_contiguous():
        skipped = -weight.data_ptr() % mmap.PAGESIZE
        length = max(0, weight.nbytes - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
        advice = _MADV_PAGEOUT if still_used else mmap.MADV_DONTNEED
        ctypes.CDLL(None).madvise(
            ctypes.c_void_p(weight.data_ptr() + skipped), ctypes.c_size_t(length), advice
        )


def pack_linear_layers(model: nn.Module) -> None:
    """Does nothing where this build of torch lacks the kernel."""
    if not _can_pack():
        return
    types = (torch.float32, torch.bfloat16) if fast_in_bfloat16() else (torch.float32,)
    users = Counter(weight.data_ptr() for _, weight in model.named_parameters(remove_duplicate=False))
    for parent in [module for module in model.modules() if list(module.children())]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear and child.weight.dtype in types:
                setattr(parent, name, _PackedLinear(child))
                if child.weight.dtype == torch.bfloat16:
                    _give_back(child.weight, still_used=users[child.weight.data_ptr()] > 1)
