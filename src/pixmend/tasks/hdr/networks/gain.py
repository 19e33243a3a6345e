"""The built-in network: how much brighter than white each clipped pixel was, and where a sun hides.

A U-Net studies the whole panorama at low resolution. A small per-pixel network then runs on bright pixels alone,
so the cost hardly grows with the picture.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops.ring import WrapConv, wrap

CONTEXT = 16
"""Channels that the U-Net passes to the per-pixel network."""
_MOST_GAIN = 8
"""Natural log; anything brighter is the sun's to carry."""
_SUN_WINDOW = 7
"""Cells a side whose light counts as one source."""


def smooth(maps: Tensor) -> Tensor:
    """A 3x3 mean around the panorama."""
    return F.avg_pool2d(wrap(maps), 3, stride=1, padding=(1, 0))


def _encode(planes: Tensor) -> Tensor:
    """Values in 0..1, and their logits, which magnify the last few levels before black and white."""
    return torch.cat([2 * planes - 1, torch.log((planes + 0.02) / (1.02 - planes)) / 2], dim=1)


class Ring(WrapConv):
    """A convolution and its ReLU. With a stride of 2 its kernel is 4, and so centred."""

    def __init__(self, before: int, after: int, stride: int = 1) -> None:
        super().__init__(before, after, stride + 2, stride=stride)
        nn.init.kaiming_normal_(self.weight)

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(super().forward(input))


class GainNet(nn.Module):
    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        widths = [width, width * 4 // 3, 2 * width, 2 * width]
        steps = list(itertools.pairwise(widths))
        self.stem = Ring(9, width, stride=2)
        self.down = nn.ModuleList(nn.Sequential(Ring(a, b, stride=2), Ring(b, b)) for a, b in steps)
        self.scene = nn.Conv2d(widths[-1], widths[-1], 1)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(steps))
        self.up = nn.ModuleList(Ring(a, a) for a, _ in reversed(steps))
        self.dropout = nn.Dropout2d(dropout)
        self.head = nn.Conv2d(width, CONTEXT + 4, 1)
        self.pixel = nn.Sequential(
            nn.Conv2d(32 + CONTEXT, hidden, 1), nn.SiLU(), nn.Conv2d(hidden, hidden, 1), nn.SiLU()
        )
        self.last = nn.Conv2d(hidden, 3, 1)
        for layer in (self.scene, self.head, self.last):
            layer.weight.data *= 0.1

    def forward(self, overview: Tensor) -> Tensor:
        """From a guide's (B, 4, 2h, 2w) overview to (B, CONTEXT + 4, h, w) maps; the last four are for `sources`."""
        rows = torch.arange(overview.shape[2], device=overview.device)[:, None]  # `linspace` would fix an export's size
        height = 1 - 2 * rows / rows[-1]
        planes = torch.cat([_encode(overview), height.expand_as(overview[:, :1])], dim=1)
        skips = [self.stem(planes.contiguous(memory_format=torch.channels_last))]
        for stage in self.down:
            skips.append(stage(skips[-1]))
        maps = skips.pop()
        maps = maps + self.scene(maps.mean((2, 3), keepdim=True))
        for narrow, stage in zip(self.narrow, self.up, strict=True):
            maps = stage(skips.pop() + F.interpolate(narrow(self.dropout(maps)), scale_factor=2.0))
        return self.head(maps).float()

    def sources(self, maps: Tensor, overview: Tensor) -> Tensor:
        """(B, 3, h, w): radiance times `row_areas` in each cell, from sources too small and bright for `gain`."""
        strength, tint = maps[:, CONTEXT:].split([1, 3], dim=1)
        burnt = F.avg_pool2d(overview[:, 3:], 2)
        return burnt * torch.exp(10 * torch.tanh(strength / 5) + torch.tanh(tint - tint.mean(1, keepdim=True)))

    def sun(self, sources: Tensor) -> Tensor:
        """`sources` around their strongest place, and zero elsewhere."""
        light = smooth(sources.detach().sum(1, keepdim=True))
        peak = (light >= light.amax((2, 3), keepdim=True)).float()
        margin = _SUN_WINDOW // 2
        return sources * F.max_pool2d(wrap(peak, margin), _SUN_WINDOW, stride=1, padding=(margin, 0))

    def study(self, overview: Tensor) -> Tensor:
        """(1, CONTEXT + 3, h, w): context and sun for one panorama, averaged over mirrorings and turns."""
        turns = 0, 3, 5, 6  # in cells: strides make the U-Net depend on where its grid falls
        views = torch.cat([overview.roll(2 * turn, 3) for turn in turns])
        both = self(views), self(views.flip(3)).flip(3)
        maps = torch.stack([each[i].roll(-turn, 2) for each in both for i, turn in enumerate(turns)])
        sun = self.sun(self.sources(maps, overview).mean(0, keepdim=True))
        return torch.cat([maps[:, :CONTEXT].mean(0, keepdim=True), sun], dim=1)

    def gain(self, around: Tensor, context: Tensor) -> Tensor:
        """(B, 3, H, W) log gain, never negative, from each pixel's 16 guide values and its context."""
        planes = torch.cat([_encode(around), context], dim=1)
        features = self.pixel(planes.contiguous(memory_format=torch.channels_last))
        with torch.autocast(around.device.type, enabled=False):
            gain = _MOST_GAIN * torch.sigmoid(self.last(features.float()) - 2.85)
        # A channel that has not clipped bounds those that have; unbounded, yellow paint becomes a red lamp.
        red, green, blue = ((around[:, :3] - 0.85) / 0.12).clamp(0, 1).split(1, dim=1)
        bound = 1.3 + (red * green + green * blue + blue * red).clamp(max=1) + 20 * red * green * blue
        return bound * torch.tanh(gain / bound)
