"""A network from and to 8-bit pictures, so that a quarter of the bytes leave the back end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


def to_planes(pixels: Tensor) -> Tensor:
    """(B, H, W, C) uint8 as (B, C, H, W) in 0..1, which leaves it channels-last in memory."""
    return pixels.permute(0, 3, 1, 2).float() / 255


def to_levels(planes: Tensor) -> Tensor:
    return (255 * planes.float() + 0.5).clamp(0, 255).to(torch.uint8)


class _LastShuffle(TorchFunctionMode):
    """Notes the arguments and result of the latest pixel shuffle."""

    arguments: Sequence[Any] = ()
    result: Tensor | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is F.pixel_shuffle and not kwargs:
            self.arguments, self.result, self.version = args, result, result._version
        return result


class EightBit(nn.Module):
    """For tracing. Gives (B, H, W, C) uint8, and the sum of the values, since rounding hides a NaN."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.inner = module

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        with _LastShuffle() as shuffle:
            result = self.inner(to_planes(pixels))
        if result is not shuffle.result or result._version != shuffle.version:
            return to_levels(result).permute(0, 2, 3, 1), result.sum()
        # Most upscalers end in a shuffle. Rounding first makes it cheap, and the trace drops the float one.
        cells, scale = shuffle.arguments
        return F.pixel_shuffle(to_levels(cells), scale).permute(0, 2, 3, 1), cells.sum()
