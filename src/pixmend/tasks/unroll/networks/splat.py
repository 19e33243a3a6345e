"""JCD's forward warp, in plain PyTorch.

Each pixel is spread over a block of 5x5 targets, whose weights are a column times a row. Pixels are numbered row by
row through the batch. Taps beyond a frame's edge weigh nothing, so they may run on into the next row or frame.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.tasks.unroll.networks.operations import cache_strips

_TAPS = 5
_EMPTY = 1e-8
"""What is added to each sum of weights."""


def _taps(landing: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """The first of the five pixels along one axis that each of N landing points may reach, and (N, 5) weights."""
    fixed = landing.detach().nan_to_num()[:, None]
    first = (fixed - 1.5).floor().clamp(0, length - 1)
    targets = first + torch.arange(_TAPS, device=landing.device)
    # Truncation, not flooring, is the published rule: pixel 0 is reached from one pixel further out.
    reached = (targets <= (fixed + 2.5).trunc().clamp(max=length - 1)) & (fixed - 1.5 < length)
    distance = (targets - landing[:, None]) * reached
    return first[:, 0].int(), torch.exp(-distance.square()) * reached


def _block(width: int, corners: Tensor) -> Tensor:
    """(N, 25): the targets of the blocks with these top left `corners`."""
    steps = torch.arange(_TAPS, dtype=corners.dtype, device=corners.device)
    return corners[:, None] + (steps[:, None] * width + steps).flatten()


class _Spread(torch.autograd.Function):
    """The weighted sums of (N, C) `sources` at `count` targets, and at the four rows and four pixels after them.

    Sorting by target turns the scatter into weighted sums of rows, which is faster, and gives the same bits on every
    run. One order serves all five rows of the blocks, and the gradients are read from the targets without any.
    """

    @staticmethod
    def forward(
        ctx: Any, sources: Tensor, across: Tensor, down: Tensor, corners: Tensor, width: int, count: int
    ) -> Tensor:
        ctx.save_for_backward(sources, across, down, corners)
        ctx.width = width
        places = torch.arange(count + _TAPS - 1, dtype=corners.dtype, device=corners.device)
        targets, order = (corners[:, None] + places[:_TAPS]).flatten().sort(stable=True)
        starts, senders = torch.searchsorted(targets, places), order // _TAPS
        weights = across.flatten().gather(0, order)
        sums = sources.new_zeros(len(places) + (_TAPS - 1) * width, sources.shape[1])
        for row, shares in enumerate(down.T.contiguous()):
            sums[row * width :][: len(places)] += F.embedding_bag(
                senders, sources, starts, mode="sum", per_sample_weights=weights * shares.gather(0, senders)
            )
        return sums

    @staticmethod
    def backward(ctx: Any, *pushes: Tensor) -> tuple[Tensor | None, ...]:
        sources, across, down, corners = ctx.saved_tensors
        with torch.enable_grad():  # reading is the adjoint of spreading
            across, down = across.detach().requires_grad_(), down.detach().requires_grad_()
            weights = (down[:, :, None] * across[:, None]).flatten(1)
            read = F.embedding_bag(_block(ctx.width, corners), pushes[0], mode="sum", per_sample_weights=weights)
        return read.detach(), *torch.autograd.grad(read, (across, down), sources), None, None, None


def _scattered(sources: Tensor, across: Tensor, down: Tensor, corners: Tensor, width: int) -> Tensor:
    """`_Spread` for ONNX, which has no sums of rows."""
    sums = sources.new_zeros(sources.shape[0] + _TAPS * (width + 1), sources.shape[1])
    lines = (across[:, :, None] * sources[:, None]).transpose(0, 1)
    targets = (corners + torch.arange(_TAPS, device=corners.device)[:, None]).view(-1, 1)
    for row, shares in enumerate(down.split(1, 1)):
        landed = (lines * shares).flatten(0, 1)
        sums = sums.scatter_add(0, (targets + row * width).expand_as(landed), landed)
    return sums


def splat(values: Tensor, shift: Tensor) -> Tensor:
    """Move each pixel of (B, C, H, W) `values` by `shift`, (B, 2, H, W) in pixels with x first.

    The result is their float32 mean under Gaussian weights, and zero where nothing lands.
    """
    batch, channels, height, width = values.shape
    device, shift, count = values.device, shift.float(), batch * height * width
    cols, across = _taps((shift[:, 0] + torch.arange(width, device=device)).flatten(), width)
    rows, down = _taps((shift[:, 1] + torch.arange(height, device=device)[:, None]).flatten(), height)
    frames = torch.arange(batch, dtype=torch.int32, device=device)[:, None] * (height * width)
    corners = ((rows * width + cols).view(batch, -1) + frames).flatten()
    pixels = values.permute(0, 2, 3, 1).flatten(0, 2)

    def parts(run: slice) -> tuple[Tensor, Tensor, Tensor]:
        return F.pad(pixels[run].float(), (0, 1), value=1), across[run], down[run]  # the 1 sums the weights

    if torch.compiler.is_exporting():
        sums = _scattered(*parts(slice(None)), corners, width)
    elif len(runs := cache_strips((count, 1), values)) == 1:
        sums: Any = _Spread.apply(*parts(runs[0]), corners, width, count)
    else:
        sums = torch.zeros(count + _TAPS * (width + 1), channels + 1)
        for run in runs:
            low, high = map(int, corners[run].aminmax())
            landed: Any = _Spread.apply(*parts(run), corners[run] - low, width, high + 1 - low)
            sums[low : low + len(landed)] += landed
    totals, weight = sums[:count].split([channels, 1], 1)
    weight = (weight / _EMPTY + 1) * _EMPTY  # the ONNX optimiser would take a plain `+ _EMPTY` for zero
    return (totals / weight).view(batch, height, width, channels).permute(0, 3, 1, 2)
