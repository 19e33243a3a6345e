"""Convolution units that FGT and LAFC share."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

SLOPE = 0.2


class Conv(nn.Conv2d):
    """A convolution that keeps the size, then LeakyReLU. `up` first doubles the size by repeating pixels."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, *, up: bool = False, **settings: Any) -> None:
        super().__init__(inputs, outputs, kernel, padding="same" if "dilation" in settings else kernel // 2, **settings)
        self.up = up

    def forward(self, input: Tensor) -> Tensor:
        if not self.up:
            return F.leaky_relu_(super().forward(input), SLOPE)
        # Taps that read the same repeated pixel are added first, which leaves four products of nine.
        kernels = self.weight.transpose(0, 1).contiguous(memory_format=torch.channels_last)
        merged = 4 * F.avg_pool2d(kernels.flip(2, 3), 2, 1, 1)
        return F.leaky_relu_(F.conv_transpose2d(input, merged, self.bias, 2, 1), SLOPE)


def weighted_layers(network: nn.Module) -> list[nn.Conv2d | nn.Conv3d | nn.Linear]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d | nn.Linear)]


def initialise(network: nn.Module, std: float | None = None) -> None:
    """Normal weights of deviation `std`, or else Kaiming's, and zero biases."""
    for layer in weighted_layers(network):
        if std:
            nn.init.normal_(layer.weight, std=std)
        else:
            nn.init.kaiming_normal_(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
