"""Convolutions of (B, H, W, C) features, each in the form that its device does best."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.ops.linear import eager_on_cpu, linear


def spatial(layer: Callable[[Tensor], Tensor], features: Tensor) -> Tensor:
    """Apply a layer that takes channels first."""
    return layer(features.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def pointwise(features: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A 1x1 convolution; `weight` is (outputs, C) or (outputs, C, 1, 1)."""
    return linear(features, weight.flatten(1), bias)


def sum_taps(taps: Tensor) -> Tensor:
    """Finish a zero-padded 3x3 convolution from its products, whose channels run over row, column and output."""
    above, level, below = taps.chunk(3, dim=3)
    rows = F.pad(above, (0, 0, 0, 0, 1, -1)) + level + F.pad(below, (0, 0, 0, 0, -1, 1))
    left, middle, right = rows.chunk(3, dim=3)
    return F.pad(left, (0, 0, 1, -1)) + middle + F.pad(right, (0, 0, -1, 1))


def _depthwise(image: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.conv2d(image, weight, bias, padding=weight.shape[-1] // 2, groups=len(weight))


class _Depthwise(torch.autograd.Function):
    """For one image. oneDNN has no fast weight gradient beyond 3x3, but that gradient is itself a convolution."""

    @staticmethod
    def forward(ctx: Any, image: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(image, weight)
        return _depthwise(image, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (image, weight), [gradient] = ctx.saved_tensors, gradients
        taps = F.conv2d(image, gradient.transpose(0, 1), padding=weight.shape[-1] // 2, groups=len(weight))
        return _depthwise(gradient, weight.flip(2, 3)), taps.transpose(0, 1), gradient.sum((0, 2, 3))


def depthwise_each(features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A depthwise convolution with each image's own `weight` (B, C, k, k) and `bias` (B, C)."""
    batch, height, width, channels = features.shape
    weight, bias = weight.flatten(0, 1)[:, None].to(features.dtype), bias.flatten().to(features.dtype)
    convolve: Any = _Depthwise.apply if eager_on_cpu(features) and weight.requires_grad else _depthwise
    abreast = features.permute(1, 2, 0, 3).reshape(1, height, width, -1)
    mixed = spatial(lambda image: convolve(image, weight, bias), abreast)
    return mixed.reshape(height, width, batch, channels).permute(2, 0, 1, 3)
