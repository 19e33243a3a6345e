"""JCD's correlation and deformable convolution, in plain PyTorch. Feature maps are (B, C, H, W)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops.linear import eager_on_cpu
from pixmend.ops.strips import strips

REACH = 4
"""How far `correlate` looks along each axis."""
_SPAN = 2 * REACH + 1
_TILE = 16
_STRIP_PIXELS = 10_000


def cache_strips(shape: Sequence[int], like: Tensor) -> list[slice]:
    """Runs of rows to work on in turn. Only inference on a CPU gains by more than one: training keeps them all."""
    return strips(shape, _STRIP_PIXELS) if eager_on_cpu(like) and not torch.is_grad_enabled() else [slice(0, shape[0])]


def correlate(first: Tensor, second: Tensor) -> Tensor:
    """(B, 81, H, W): channel 9(dy+4) + (dx+4) is the channel mean of `first[y, x] * second[y+dy, x+dx]`.

    A matrix product compares a run of pixels with all the pixels that any of them reaches. That wastes
    most products, but beats 81 passes over memory.
    """
    batch, channels, height, width = first.shape
    if torch.compiler.is_exporting():  # the number of runs would tie the graph to one width
        cols = torch.arange(_SPAN)[:, None] + torch.arange(width)
        reached, own = F.pad(second, (REACH,) * 4)[..., cols], first[:, :, :, None]
        return torch.cat([(own * reached.narrow(2, dy, height)).mean(1) for dy in range(_SPAN)], 2).transpose(1, 2)
    spare, window = -width % _TILE, _TILE + 2 * REACH
    runs = F.pad(first.permute(0, 2, 3, 1), (0, 0, 0, spare)).unflatten(2, (-1, _TILE))
    padded = F.pad(second.permute(0, 2, 3, 1), (0, 0, REACH, REACH + spare, REACH, REACH))
    windows = padded.unfold(2, window, _TILE).contiguous()
    bands = []
    for dy in range(_SPAN):
        products = (runs @ windows[:, dy : dy + height]).flatten(3)
        # In rows one longer than they were, the diagonals line up as columns.
        bands.append(F.pad(products, (0, _TILE)).unflatten(3, (_TILE, window + 1))[..., :_SPAN])
    return torch.cat(bands, -1).view(batch, height, -1, _SPAN**2)[:, :, :width].permute(0, 3, 1, 2) / channels


def deform(values: Tensor, control: Tensor, convolution: nn.Conv2d, top: int = 0) -> Tensor:
    """A modulated deformable 3x3 convolution, for the rows from `top` that `control` covers.

    `control` has 27 channels for each group of input channels: first every group's nine (dy, dx) offsets,
    then every group's nine gains, before their sigmoid.
    """
    batch, channels, height, width = values.shape
    groups, rows = control.shape[1] // 27, control.shape[2]
    offsets, gains = control.float().split([18 * groups, 9 * groups], 1)

    def counting(start: int, count: int) -> Tensor:
        return torch.arange(start, start + count, device=values.device)

    # In `grid_sample`'s -1..1. It takes x first, so it is given the picture transposed.
    y = (counting(0, 9) // 3)[:, None, None] + counting(top, rows)[:, None] - 0.5
    x = (counting(0, 9) % 3)[:, None, None] + counting(0, width) - 0.5
    scale = 2 / torch.where(counting(0, 2) == 0, height, width).view(2, 1, 1)
    rest = torch.stack(torch.broadcast_tensors(y, x), 1) * scale - 1
    places = torch.addcmul(rest, offsets.reshape(batch * groups, 9, 2, rows, width), scale)
    gains = gains.sigmoid().reshape(batch * groups, 9, 1, rows, width)
    grouped = values.float().contiguous().view(batch * groups, channels // groups, height, width).mT
    assert convolution.bias is not None
    total = convolution.bias[:, None]
    taps = 9 if torch.compiler.is_exporting() else 1  # at a time: one stays in the cache, and all make a short graph
    weights = convolution.weight.flatten(2).split(taps, 2)
    for place, gain, weight in zip(places.split(taps, 1), gains.split(taps, 1), weights, strict=True):
        taken = F.grid_sample(grouped, place.movedim(2, -1).flatten(1, 2), align_corners=False)
        taken = (taken * gain.transpose(1, 2).flatten(2, 3)).reshape(batch, channels * taps, rows * width)
        total = torch.baddbmm(total, weight.flatten(1).expand(batch, -1, -1), taken)
    return total.view(batch, channels, rows, width).contiguous(memory_format=torch.channels_last)
