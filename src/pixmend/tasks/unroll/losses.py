"""JCD's losses at one level, on (B, C, H, W) float32."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.losses.pixel import PIXEL_LOSSES

_SMOOTHING = 1e-6


def charbonnier_colour(result: Tensor, truth: Tensor) -> Tensor:
    return ((result - truth).square().mean(1) + _SMOOTHING).sqrt().mean()


def gradient(result: Tensor, truth: Tensor) -> Tensor:
    def steepness(picture: Tensor) -> Tensor:
        x = F.pad(picture, (2, 2, 2, 2))  # as published, one more than a central difference needs
        across, down = x[..., 1:-1, 2:] - x[..., 1:-1, :-2], x[..., 2:, 1:-1] - x[..., :-2, 1:-1]
        return torch.sqrt(across.square() + down.square() + _SMOOTHING)

    return F.l1_loss(steepness(result), steepness(truth))


def variation(shift: Tensor) -> Tensor:
    """The mean squared step between neighbours, counting zero beyond the last row and column."""
    return (shift.diff(dim=2).square().sum() + shift.diff(dim=3).square().sum()) / shift.numel()


PICTURE_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    **PIXEL_LOSSES,
    "l1_sum": lambda result, truth: (result - truth).abs().sum(),
    "charbonnier_colour": charbonnier_colour,
    "gradient": gradient,
}
