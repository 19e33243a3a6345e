"""Per-pixel distances, by the names that recipes use."""

from collections.abc import Callable, Mapping
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.errors import PixmendError

PixelLoss = Literal["l1", "smooth_l1", "mse", "charbonnier"]


def charbonnier(result: Tensor, truth: Tensor) -> Tensor:
    return torch.sqrt((result - truth).square() + 1e-6).mean()


PIXEL_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "l1": F.l1_loss,
    "smooth_l1": F.smooth_l1_loss,
    "mse": F.mse_loss,
    "charbonnier": charbonnier,
}


def require_same_shape(result: Tensor, truth: Tensor) -> None:
    """A loss would broadcast them, and learn the wrong thing without a word."""
    if result.shape != truth.shape:
        raise PixmendError(f"The network gives {tuple(result.shape)}, but targets are {tuple(truth.shape)}.")


def pixel_losses(weights: Mapping[PixelLoss, float], result: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Each loss of non-zero weight, times that weight."""
    result, truth = result.float(), truth.float()
    return {name: weight * PIXEL_LOSSES[name](result, truth) for name, weight in weights.items() if weight}


def unit_range(pictures: Tensor) -> Tensor:
    """A batch of display pictures as float32 in 0..1, whether it was loaded as uint8 or as floats."""
    return pictures / 255 if pictures.dtype == torch.uint8 else pictures.float()
