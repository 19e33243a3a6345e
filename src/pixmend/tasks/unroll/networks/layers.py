"""The parts from which JCD is built."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.tasks.unroll.networks.operations import cache_strips, deform


def conv(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2)


def xavier(layer: nn.Conv2d, normal: bool = False) -> nn.Conv2d:
    (nn.init.xavier_normal_ if normal else nn.init.xavier_uniform_)(layer.weight)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(xavier(conv(width, width), normal=True) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return self.convs[1](self.convs[0](x).relu_()).add_(x)


def residuals(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(Residual(width) for _ in range(count)))


class DenseBlock(nn.Module):
    """Three layers that each append their output, squeezed back and added to the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        growth = width // 2
        self.layers = nn.ModuleList(conv(width + index * growth, growth) for index in range(3))
        self.squeeze = conv(width + 3 * growth, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        grown = x
        for layer in self.layers:
            grown = torch.cat([grown, layer(grown).relu_()], 1)
        return self.squeeze(grown) + x


class Deblur(nn.Module):
    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(DenseBlock(width) for _ in range(count))
        self.squeeze, self.mix = conv(count * width, width, 1), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        stages = [x := block(x) for block in self.blocks]
        return self.mix(self.squeeze(torch.cat(stages, 1)).relu_()).relu_()


class DenseStack(nn.Module):
    """Layers that each put their output in front of their input, then a head that reads a velocity from it all."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(xavier(conv(inputs + sum(widths[:i]), width)) for i, width in enumerate(widths))
        self.head = conv(inputs + sum(widths), 2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            x = torch.cat([layer(x).relu_(), x], 1)
        return x, self.head(x).float()


class Fusion(nn.Module):
    """Gates three streams of `width` channels, condenses them to one, and aligns it by a deformable convolution."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(3 * width, 6 * width), nn.ReLU(), nn.Linear(6 * width, 3 * width))
        self.condense = conv(3 * width, width, 1)
        self.control, self.align = conv(width, 27 * groups), conv(width, width)
        nn.init.kaiming_uniform_(self.align.weight, nonlinearity="relu")

    def forward(self, *streams: Tensor) -> Tensor:
        planes = self._condensed(streams).float()
        # Planar weights give planar offsets, which is how they are read.
        weight, aligned = self.control.weight.contiguous(), []
        for rows in cache_strips(planes.shape[2:], planes):
            above = min(rows.start, 1)
            control = F.conv2d(planes[:, :, rows.start - above : rows.stop + 1], weight, self.control.bias, padding=1)
            aligned.append(deform(planes, control.narrow(2, above, rows.stop - rows.start), self.align, rows.start))
        return torch.cat(aligned, 2).relu_()

    def _condensed(self, streams: Sequence[Tensor]) -> Tensor:
        """The gains scale the weights rather than the streams, which are then never joined or copied."""
        gains = self.gate(torch.cat([stream.mean((2, 3)) for stream in streams], 1)).sigmoid()
        weights = (self.condense.weight.flatten(1) * gains[:, None]).chunk(len(streams), 2)
        assert self.condense.bias is not None
        total = self.condense.bias[:, None]
        for stream, weight in zip(streams, weights, strict=True):
            total = torch.baddbmm(total, weight, stream.flatten(2))
        return total.relu_().view(streams[0].shape)
