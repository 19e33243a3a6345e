"""JCD's three special operations, in plain PyTorch. Feature maps are (B, C, H, W), and fastest channels-last."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

REACH = 4
"""How far `correlate` looks along each axis."""
_SPAN = 2 * REACH + 1
_TILE = 16
_TAPS = 5


def correlate(first: Tensor, second: Tensor) -> Tensor:
    """(B, 81, H, W): channel 9(dy+4) + (dx+4) is the channel mean of `first[y, x] * second[y+dy, x+dx]`.

    A matrix product compares a run of pixels with all the pixels that any of them reaches. That wastes
    most products, but beats 81 passes over memory.
    """
    batch, channels, height, width = first.shape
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


def _taps(landing: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """The five pixels along one axis that each landing point may reach, and their weights."""
    fixed = landing.detach().nan_to_num()[..., None]
    targets = (fixed - 1.5).floor().clamp(0, length) + torch.arange(_TAPS, device=landing.device)
    # Truncation, not flooring, is the published rule: pixel 0 is reached from one pixel further out.
    reached = targets <= (fixed + 2.5).trunc().clamp(max=length - 1)
    distance = (targets - landing[..., None]) * reached
    return targets.clamp(max=length - 1).int(), torch.exp(-distance.square()) * reached


def splat(values: Tensor, shift: Tensor) -> Tensor:
    """Move each pixel by `shift`, (B, 2, H, W) in pixels with x first, and average by Gaussian weights.

    The result is float32, and zero where nothing lands. Sorting by target turns the scatter into weighted
    sums of rows, which is faster, and gives the same bits on every run.
    """
    batch, channels, height, width = values.shape
    device, shift = values.device, shift.float()
    cols, across = _taps(shift[:, 0] + torch.arange(width, device=device), width)
    rows, down = _taps(shift[:, 1] + torch.arange(height, device=device)[:, None], height)
    rows = rows + height * torch.arange(batch, dtype=torch.int32, device=device).view(-1, 1, 1, 1)
    targets, order = ((rows * width)[..., :, None] + cols[..., None, :]).flatten().sort(stable=True)
    weights = (down[..., :, None] * across[..., None, :]).flatten().gather(0, order)
    sources = F.pad(values.permute(0, 2, 3, 1).float(), (0, 1), value=1).flatten(0, 2)  # the 1 sums the weights
    starts = torch.searchsorted(targets, torch.arange(len(sources), dtype=torch.int32, device=device))
    sums = F.embedding_bag(order // _TAPS**2, sources, starts, mode="sum", per_sample_weights=weights)
    totals, weight = sums.split([channels, 1], 1)
    return (totals / (weight + 1e-8)).view(batch, height, width, channels).permute(0, 3, 1, 2)


def read_at(values: Tensor, dx: Tensor, dy: Tensor, mode: str = "bilinear", padding: str = "zeros") -> Tensor:
    """Read `values` in float32 at each pixel's position plus the (B, H, W) offsets, which are in pixels."""
    height, width = values.shape[2:]
    x = dx.float() + torch.arange(width, device=values.device) + 0.5
    y = dy.float() + torch.arange(height, device=values.device)[:, None] + 0.5
    places = torch.stack([x * (2 / width) - 1, y * (2 / height) - 1], -1)
    return F.grid_sample(values.float(), places, mode, padding, align_corners=False)


def deform(values: Tensor, control: Tensor, convolution: nn.Conv2d) -> Tensor:
    """A modulated deformable 3x3 convolution.

    `control` has 27 channels for each group of input channels: first every group's nine (dy, dx) offsets,
    then every group's nine gains, before their sigmoid.
    """
    batch, channels, height, width = values.shape
    groups = control.shape[1] // 27
    offsets, gains = control.float().contiguous().split([18 * groups, 9 * groups], 1)
    offsets = offsets.reshape(batch * groups, 18, height, width).unbind(1)
    gains = gains.reshape(batch * groups, 9, 1, height, width).sigmoid().unbind(1)
    grouped = values.float().contiguous().view(batch * groups, -1, height, width)
    assert convolution.bias is not None
    total = convolution.bias[:, None]
    for tap, weight in enumerate(convolution.weight.flatten(2).unbind(2)):
        dy, dx = offsets[2 * tap] + (tap // 3 - 1), offsets[2 * tap + 1] + (tap % 3 - 1)
        taken = (read_at(grouped, dx, dy) * gains[tap]).view(batch, channels, -1)
        total = torch.baddbmm(total, weight.expand(batch, -1, -1), taken)
    return total.view(batch, -1, height, width).contiguous(memory_format=torch.channels_last)
