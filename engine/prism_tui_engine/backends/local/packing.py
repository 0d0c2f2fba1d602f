"""Faster linear layers on a CPU.

Decoding multiplies each weight matrix by only a few rows, and the default kernel then spends most of its
time rearranging the matrix. oneDNN can do that once, with no change of precision. Its operators are private,
but the public `torch.utils.mkldnn.to_mkldnn` takes up to twice as long.
"""

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 16


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight.to("meta")  # some models read its shape or type
        self.bias = linear.bias
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)

    def forward(self, rows: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, "none", [], "")
        return product


def pack_linear_layers(model: nn.Module) -> None:
    """Does nothing where this build of torch lacks the kernel."""
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")):
        return
    for name, child in model.named_children():
        if type(child) is nn.Linear and child.weight.dtype == torch.float32:
            setattr(model, name, _PackedLinear(child))
        else:
            pack_linear_layers(child)
