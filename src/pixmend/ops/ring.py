"""Layers for (B, C, H, W) maps of a panorama, whose left and right edges meet."""

from typing import Any

import torch
from torch import Tensor, nn


def wrap(maps: Tensor, margin: int = 1) -> Tensor:
    """`maps` continued by `margin` columns, at most W, on each side."""
    if not maps.requires_grad or maps.shape[-1] <= 2 * margin:
        return torch.cat([maps[..., -margin:], maps, maps[..., :margin]], dim=-1)
    # The gradient of a split is one copy, where that of each slice is a whole map of zeros.
    left, middle, right = maps.split([margin, maps.shape[-1] - 2 * margin, margin], dim=-1)
    return torch.cat([right, left, middle, right, left], dim=-1)


class WrapConv(nn.Conv2d):
    """A convolution that reads across the seam, and zeros beyond the poles."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, **settings: Any) -> None:
        super().__init__(inputs, outputs, kernel, padding=((kernel - 1) // 2, 0), **settings)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(wrap(input, (self.kernel_size[1] - 1) // 2))
