"""The layers in which S2Net spends its time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops import healpix
from pixmend.ops.constants import constant
from pixmend.ops.linear import Linear, linear


class Mlp(nn.Module):
    """timm's, on our faster linear layers."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(x)))


def _taps(nside: int, children: int) -> np.ndarray:
    """(9, N): each pixel's neighbours, in a map whose pixels have so many `children` at level `nside`."""
    return np.ascontiguousarray(healpix.neighbours(nside).T // children)


def _bags(nside: int, children: int, batch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nine terms that each pixel of a batch sums, each term's readers in turn, and where each turn starts."""
    count = 9 * (healpix.pixel_count(nside) // children + 1)
    terms = (9 * _taps(nside, children).T + np.arange(9) + count * np.arange(batch)[:, None, None]).ravel()
    reads = np.bincount(terms, minlength=batch * count)
    return terms.reshape(-1, 9), np.argsort(terms, kind="stable") // 9, reads.cumsum() - reads


class _SumTerms(torch.autograd.Function):
    """Sums of rows by the tables of `_bags`. The gradient is such a sum too, so nothing is scattered or sorted."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, terms: Tensor, readers: Tensor, starts: Tensor) -> Tensor:
        ctx.save_for_backward(readers, starts)
        return F.embedding_bag(terms, rows.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        readers, starts = ctx.saved_tensors
        return F.embedding_bag(readers, gradients[0].contiguous(), starts, mode="sum"), None, None, None


class SphereConv(nn.Module):
    """A linear map of each pixel's nine neighbours at level `nside`; with `doubling`, of a map one level coarser.

    Multiplying comes before gathering, so a map that is only copied to its children is multiplied once.
    """

    def __init__(self, inputs: int, outputs: int, nside: int, doubling: bool = False) -> None:
        super().__init__()
        template = nn.Conv1d(inputs, outputs, 9)  # for PyTorch's initialisation
        self.weight, self.bias = template.parameters()
        self.level = nside, 4 if doubling else 1

    def forward(self, x: Tensor) -> Tensor:
        x = F.pad(x, (0, 0, 0, 1))  # missing neighbours read this pixel
        weights = self.weight.permute(2, 0, 1).contiguous()
        if torch.is_grad_enabled():
            rows = linear(x, weights.flatten(0, 1)).reshape(-1, len(self.bias))
            sums: Any = _SumTerms.apply(rows, *constant(_bags, *self.level, int(x.shape[0]), device=x.device))
            return sums.unflatten(0, (x.shape[0], -1)) + self.bias.to(sums.dtype)
        # One neighbour at a time needs a ninth of the memory, and only operations that every graph format has.
        neighbours = zip(weights, constant(_taps, *self.level, device=x.device), strict=True)
        return sum((linear(x, weight).index_select(1, taps) for weight, taps in neighbours), self.bias.to(x.dtype))
