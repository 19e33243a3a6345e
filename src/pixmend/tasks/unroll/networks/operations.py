"""JCD's three special operations, in plain PyTorch. Feature maps are (B, C, H, W), and fastest channels-last."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

REACH = 4
"""How far `correlate` looks along each axis."""
_SPAN = 2 * REACH + 1
_TILE = 16
_TAPS = 5
_STRIP_PIXELS = 10_000


def strips(height: int, width: int, device: torch.device) -> list[slice]:
    """Runs of rows to work on in turn. On a CPU, small temporaries stay in the cache and are not paged in afresh.

    Training keeps them all anyway, so it takes one run.
    """
    step = height if device.type != "cpu" or torch.is_grad_enabled() else max(_STRIP_PIXELS // width, 1)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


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
    x = (shift[:, 0] + torch.arange(width, device=device)).flatten(0, 1)
    y = (shift[:, 1] + torch.arange(height, device=device)[:, None]).flatten(0, 1)
    lines = values.permute(0, 2, 3, 1).flatten(0, 1)
    first_rows = torch.arange(len(lines), dtype=torch.int32, device=device).view(-1, 1, 1) // height * height
    sums = torch.zeros(len(lines) * width, channels + 1, device=device)
    for strip in strips(len(lines), width, device):
        (cols, across), (rows, down) = _taps(x[strip], width), _taps(y[strip], height)
        targets = ((rows + first_rows[strip]) * width)[..., :, None] + cols[..., None, :]
        targets, order = targets.flatten().sort(stable=True)
        weights = (down[..., :, None] * across[..., None, :]).flatten().gather(0, order)
        sources = F.pad(lines[strip].float(), (0, 1), value=1).flatten(0, 1)  # the 1 sums the weights
        low, high = int(targets[0]), int(targets[-1]) + 1
        starts = torch.searchsorted(targets, torch.arange(low, high, dtype=torch.int32, device=device))
        sums[low:high] += F.embedding_bag(order // _TAPS**2, sources, starts, mode="sum", per_sample_weights=weights)
    totals, weight = sums.split([channels, 1], 1)
    return (totals / (weight + 1e-8)).view(batch, height, width, channels).permute(0, 3, 1, 2)


def read_at(values: Tensor, dx: Tensor, dy: Tensor, mode: str = "bilinear", padding: str = "zeros") -> Tensor:
    """Read `values` in float32 at each pixel's position plus (B, h, W) offsets, in pixels, for the first h rows."""
    height, width = values.shape[2:]
    x = dx.float() + (torch.arange(width, device=values.device) + 0.5)
    y = dy.float() + (torch.arange(dy.shape[1], device=values.device)[:, None] + 0.5)
    places = torch.stack([x * (2 / width) - 1, y * (2 / height) - 1], -1)
    return F.grid_sample(values.float(), places, mode, padding, align_corners=False)


def deform(values: Tensor, control: Tensor, convolution: nn.Conv2d, top: int = 0) -> Tensor:
    """A modulated deformable 3x3 convolution, for the rows from `top` that `control` covers.

    `control` has 27 channels for each group of input channels: first every group's nine (dy, dx) offsets,
    then every group's nine gains, before their sigmoid.
    """
    batch, channels, _, width = values.shape
    groups, height = control.shape[1] // 27, control.shape[2]
    offsets, gains = control.float().contiguous().split([18 * groups, 9 * groups], 1)
    offsets = offsets.reshape(batch * groups, 18, height, width).unbind(1)
    gains = gains.reshape(batch * groups, 9, 1, height, width).sigmoid().unbind(1)
    grouped = values.float().contiguous().view(batch * groups, -1, *values.shape[2:])
    assert convolution.bias is not None
    total = convolution.bias[:, None]
    for tap, weight in enumerate(convolution.weight.flatten(2).unbind(2)):
        dy, dx = offsets[2 * tap] + (top + tap // 3 - 1), offsets[2 * tap + 1] + (tap % 3 - 1)
        taken = (read_at(grouped, dx, dy) * gains[tap]).view(batch, channels, -1)
        total = torch.baddbmm(total, weight.expand(batch, -1, -1), taken)
    return total.view(batch, -1, height, width).contiguous(memory_format=torch.channels_last)
