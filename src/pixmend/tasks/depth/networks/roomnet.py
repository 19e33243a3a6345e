"""RoomNet: a small ConvNeXt, attention around the panorama, and a head that thinks in walls and floors.

Every layer wraps at the seam, so turning the input by a multiple of 32 columns turns the result exactly.
"""

import math

import numpy as np
import torch
from timm.layers import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops.constants import constant
from pixmend.ops.ring import WrapConv, wrap
from pixmend.tasks.depth.networks.encoders import normalise, timm_model

_HEAD_WIDTH = 32
_TURNS = (0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 4, 6)
"""How often each pair of a head's channels turns in one lap of the panorama."""


def _centres(count: int, span: float, like: Tensor) -> Tensor:
    """The middles of `count` equal parts of an angle, from half of it downwards."""
    return (0.5 - (torch.arange(count, device=like.device) + 0.5) / count) * span


class Latitude(nn.Module):
    """Adds a learned function of each row's latitude, which starts at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(width * 8))

    def forward(self, x: Tensor) -> Tensor:
        angles = torch.arange(1, 5, device=x.device)[:, None] * _centres(x.shape[2], math.pi, x)
        code = self.table.view(-1, 8) @ torch.cat([angles.sin(), angles.cos()])
        return x + code[..., None].to(x.dtype)


class Around(nn.Module):
    """A transformer block that knows how far apart in longitude two cells are, but not where the seam is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.latitude, self.near = Latitude(width), WrapConv(width, width, groups=width)
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        batch, width, rows, cols = x.shape
        tokens = self.latitude(x + self.near(x)).permute(0, 2, 3, 1).flatten(1, 2)
        qkv = self.qkv(tokens).view(batch, rows * cols, 3, -1, _HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        angles = _centres(cols, 2 * math.pi, x).repeat(rows)[:, None] * constant(np.array, _TURNS, device=x.device)
        angles = torch.cat([-angles, angles], dim=1)
        cos, sin = angles.cos().to(qkv.dtype), angles.sin().to(qkv.dtype)
        pairs, values = qkv.contiguous().split([2, 1])
        queries, keys = pairs * cos + pairs.roll(_HEAD_WIDTH // 2, dims=-1) * sin
        # Written out, since for so few cells the fused kernel's backward pass is the slower on a CPU.
        attended = ((queries * _HEAD_WIDTH**-0.5) @ keys.transpose(2, 3)).softmax(dim=-1) @ values[0]
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return (tokens + self.mlp(tokens)).view(batch, rows, cols, width).permute(0, 3, 1, 2)


class Up(nn.Module):
    """Doubles a map's size and joins it to finer features."""

    def __init__(self, coarse: int, skip: nn.Module, width: int, convolutions: int) -> None:
        super().__init__()
        self.narrow, self.skip = nn.Conv2d(coarse, width, 1), skip
        self.refine = nn.Sequential(
            *(part for _ in range(convolutions) for part in (nn.ReLU(), WrapConv(width, width)))
        )

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        doubled = F.pad(F.interpolate(wrap(self.narrow(coarse)), scale_factor=2, mode="bilinear"), (-2, -2))
        x = self.skip(fine) + doubled
        return x + self.refine(x) if self.refine else x


class RoomNet(nn.Module):
    """Maps (B, 3, H, 2H) in 0..1 to (B, 1, H, 2H) metres; H is a multiple of 32."""

    def __init__(self, encoder: str, width: int, drop_path: float = 0, pretrained: bool | str = False) -> None:
        super().__init__()
        trunk = timm_model(encoder, ("convnext",), pretrained, drop_path_rate=drop_path)
        trunk.stages[-1].blocks = trunk.stages[-1].blocks[:1]  # most of the weights, and little of the use
        for block in (block for stage in trunk.stages for block in stage.blocks):
            plain = block.conv_dw
            block.conv_dw = WrapConv(plain.in_channels, plain.out_channels, plain.kernel_size[0], groups=plain.groups)
            block.conv_dw.load_state_dict(plain.state_dict())
        channels = [stage["num_chs"] for stage in trunk.feature_info]
        self.encoder = nn.ModuleList([trunk.stem, *trunk.stages])
        self.latitudes = nn.ModuleList(Latitude(count) for count in (channels[0], *channels[:3]))

        def skip(level: int, outputs: int) -> nn.Module:
            return nn.Sequential(LayerNorm2d(channels[level]), nn.Conv2d(channels[level], outputs, 1))

        self.deepest = LayerNorm2d(channels[3])
        self.ups = nn.ModuleList(
            [
                Up(channels[3], skip(2, width), width, 0),
                Up(width, skip(1, 96), 96, 2),
                Up(96, skip(0, 32), 32, 2),
                Up(32, nn.Conv2d(3, 16, 2, stride=2), 16, 1),
            ]
        )
        self.context = nn.Sequential(*(Around(width) for _ in range(4)), LayerNorm2d(width))
        self.head = nn.Conv2d(16, 12, 1)
        nn.init.zeros_(self.head.weight)
        self.to(memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]

    def forward(self, pictures: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # told that all sizes are multiples of one, it takes seconds, not minutes
            cells = pictures.shape[2] // 32
            torch._check(cells >= 2)
            pictures = pictures.narrow(2, 0, 32 * cells).narrow(3, 0, 64 * cells)
        pictures = normalise(pictures).contiguous(memory_format=torch.channels_last)
        maps = [self.encoder[0](pictures)]
        for stage, latitude in zip(list(self.encoder)[1:], self.latitudes, strict=True):
            maps.append(stage(latitude(maps[-1])))
        x = self.context(self.ups[0](self.deepest(maps[4]), maps[3]))
        for up, fine in zip(list(self.ups)[1:], (maps[2], maps[1], pictures), strict=True):
            x = up(x, fine)
        # A level surface has one height and an upright one a smooth distance on the plan, though the depth of
        # each varies fast. So the head gives both, and how level the surface is.
        height, distance, level = F.pixel_shuffle(self.head(x).contiguous(), 2).float().chunk(3, dim=1)
        latitude = _centres(pictures.shape[2], math.pi, pictures)[:, None]
        rise, run = latitude.sin().abs().clamp(min=0.05), latitude.cos().clamp(min=0.05)
        as_level, as_upright = 0.25 * height + (1.3 / rise).log(), 0.5 * distance + (2 / run).log()
        return torch.lerp(as_upright, as_level, torch.sigmoid(level + 1.5 * (rise / run / 0.65).log())).exp()
