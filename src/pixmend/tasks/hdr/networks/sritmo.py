"""SR-iTMO (Chen, Wang and Liu, Text2Light, 2022), under its published tensor names.

It is the published function, rearranged: the first layer of `srmapper` is one convolution at input resolution,
and radiance needs no other layer of it.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops.linear import Linear, linear


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_conv(width, width), nn.ReLU(inplace=True), _conv(width, width))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.body(maps)


class Encoder(nn.Module):
    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.head = nn.Sequential(_conv(3, width))
        self.body = nn.Sequential(*(Block(width) for _ in range(blocks)), _conv(width, width))

    def forward(self, bgr: Tensor) -> Tensor:
        first = self.head(bgr)
        return first + self.body(first)


class Mapper(nn.Module):
    """A perceptron. `SRiTMO` applies its first layer in parts, so `forward` starts from the first hidden vectors."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.linear = [Linear(before, after) for before, after in itertools.pairwise(widths)]
        # Not in place: these results are views, whose gradients would then be copied whole.
        self.layers = nn.Sequential(*[part for layer in self.linear for part in (layer, nn.ReLU())][:-1])

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = self.layers[2:-1](hidden)
        with torch.autocast(hidden.device.type, enabled=False):  # bfloat16 would round radiance by several percent
            return self.layers[-1](hidden.float())


def _conv(before: int, after: int) -> nn.Conv2d:
    return nn.Conv2d(before, after, 3, padding=1)


class SRiTMO(nn.Module):
    """Queries are as `pixmend.tasks.hdr.inputs.queries` describes them, with a batch axis in front."""

    def __init__(self, width: int, hidden: int, blocks: int) -> None:
        super().__init__()
        self.ldr_encoder = Encoder(width, blocks)
        self.srmapper = Mapper(9 * width + 4, hidden, hidden, hidden, hidden, 3)
        self.hdrmapper = Mapper(hidden + 2, hidden, hidden, 3)

    def forward(self, photo: Tensor) -> Tensor:
        """(B, width, h, w) features of display RGB in 0..1."""
        return self.ldr_encoder((2 * photo.flip(1) - 1).contiguous(memory_format=torch.channels_last))

    def radiance(self, features: Tensor, cell: Tensor, corners: Tensor, angles: Tensor) -> Tensor:
        """(B, Q, 3) log radiance, from features with a margin of one pixel."""
        return self._radiance(self._hidden(features, cell, corners), corners, angles)

    def both(self, features: Tensor, cell: Tensor, corners: Tensor, angles: Tensor) -> Tensor:
        """(B, Q, 6): log radiance, then display RGB in about 0..1."""
        hidden = self._hidden(features, cell, corners)
        bgr = _blend([self.srmapper(vectors) for vectors in hidden], corners)
        return torch.cat([self._radiance(hidden, corners, angles), (bgr.flip(-1) + 1) / 2], dim=-1)

    @torch.no_grad()
    def start_as_interpolation(self) -> None:
        """Carry the photo through three channels of every layer, so that training starts from bilinear."""
        head, tail = self.ldr_encoder.head[0], self.ldr_encoder.body[-1]
        first, *middle, last = self.srmapper.linear
        for layer in (head, tail, first, *middle, last):
            for tensor in layer.parameters():
                tensor[:3] = 0
        for channel in range(3):
            head.get_parameter("weight")[channel, channel, 1, 1] = 1
            first.weight[channel, 9 * channel + 4] = 1
            for layer in (*middle, last):
                layer.weight[channel, channel] = 1
        first.bias[:3], last.bias[:] = 1.25, -1.25  # clear of the ReLUs

    def _hidden(self, features: Tensor, cell: Tensor, corners: Tensor) -> list[Tensor]:
        """The first hidden vectors of `srmapper`, (B, Q, hidden) for each of the four corners."""
        first = self.srmapper.linear[0]
        kernel, by_offset, by_cell = first.weight.split([9 * features.shape[1], 2, 2], dim=1)
        maps = F.conv2d(features, kernel.unflatten(1, (-1, 3, 3)), first.bias)
        table = maps.flatten(2).transpose(1, 2) + (cell[:, None] * by_cell).sum(2)[:, None]
        starts = torch.arange(table.shape[0], device=table.device)[:, None] * table.shape[1]
        rows = table.flatten(0, 1)
        return [
            _activate(F.embedding((corner[..., 0].long() + starts).flatten(), rows), corner[..., 1:3], by_offset)
            for corner in corners.unbind(1)
        ]

    def _radiance(self, hidden: list[Tensor], corners: Tensor, angles: Tensor) -> Tensor:
        first = self.hdrmapper.linear[0]
        by_hidden, by_angle = first.weight.split([first.in_features - 2, 2], dim=1)
        sums = linear(_blend(hidden, corners), by_hidden, first.bias).flatten(0, 1)
        return self.hdrmapper(_activate(sums, angles, by_angle)).flip(-1)


def _activate(sums: Tensor, coordinates: Tensor, weight: Tensor) -> Tensor:
    """Finish a layer: add to its (B·Q, C) `sums` what (B, Q, 2) coordinates give, in float32, and apply the ReLU."""
    with torch.autocast(sums.device.type, enabled=False):
        hidden = torch.addmm(sums.float(), coordinates.flatten(0, 1), weight.T).relu_()
    return hidden.unflatten(0, coordinates.shape[:2])


def _blend(values: list[Tensor], corners: Tensor) -> Tensor:
    weights = corners[..., 3:].unbind(1)
    total = values[0] * weights[0]
    for value, weight in zip(values[1:], weights[1:], strict=True):
        total = torch.addcmul(total, value, weight)
    return total
