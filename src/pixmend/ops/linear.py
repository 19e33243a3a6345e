"""Linear layers that are fast in float32 on any CPU.

PyTorch gives matrix products to MKL, which runs at under half speed on AMD processors, and convolutions to oneDNN,
which does not. So large products are made as 1x1 convolutions.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LEAST_PRODUCTS = 1 << 24
_LEAST_WIDTH = 32
"""Below these, preparing a convolution costs more than it saves."""


def eager_on_cpu(tensor: Tensor) -> bool:
    """Whether PyTorch itself is computing with `tensor` on the CPU, with no tracer or compiler watching."""
    return tensor.is_cpu and not (torch.compiler.is_compiling() or torch.jit.is_tracing())


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        eager_on_cpu(x)
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and min(weight.shape) >= _LEAST_WIDTH
        and x.numel() * len(weight) >= _LEAST_PRODUCTS
        and torch.backends.mkl.is_available()
    )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`."""
    if not _suits_onednn(x, weight):
        return F.linear(x, weight, bias)
    row = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    # Dilating one tap changes nothing, but on one thread it keeps PyTorch from going back to MKL.
    result = F.conv2d(row, weight[..., None, None], bias, dilation=2)
    return result.permute(0, 2, 3, 1).reshape(*x.shape[:-1], len(weight))


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)
