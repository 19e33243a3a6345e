"""LAFC, the flow completion network of FGT, for three flows or for one."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.tasks.inpaint.networks.layers import SLOPE, Conv, initialise


class TimeConv(nn.Conv3d):
    """An activated convolution over three flows, which are stacked in the batch as (B·3, C, H, W).

    One that `condenses` them is unpadded, and gives (B, C, H, W).
    """

    def __init__(self, channels: int, condenses: bool = False) -> None:
        super().__init__(channels, channels, (3, 1, 1), padding=(0 if condenses else 1, 0, 0))

    def forward(self, input: Tensor) -> Tensor:
        # As a picture of three rows, which with channels last needs no copy and no slow 3-D kernel.
        rows = input.flatten(2).unflatten(0, (-1, 3)).transpose(1, 2)
        mixed = F.conv2d(rows, self.weight[..., 0], self.bias, padding=self.padding[:2])
        return F.leaky_relu(mixed, SLOPE).transpose(1, 2).flatten(0, 1).unflatten(2, input.shape[2:])


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class EdgeHead(nn.Module):
    """Logits of the motion edges in a flow. It serves only the loss."""

    def __init__(self) -> None:
        super().__init__()
        self.project = Conv(2, 16)
        self.refine = Residual(Conv(16, 16), nn.Conv2d(16, 16, 3, padding=1))
        self.output = nn.Conv2d(16, 1, 1)

    def forward(self, flow: Tensor) -> Tensor:
        return self.output(F.leaky_relu(self.refine(self.project(flow)), 0.01))


class Lafc(nn.Module):
    """Published sizes are the defaults.

    Args:
        residual: Predict a correction to the smooth fill, which learns far sooner than the flow itself.
        leaky: Keep the LeakyReLU on the output, which the authors' single-flow weights need.
    """

    def __init__(self, width: int = 48, flows: int = 3, residual: bool = False, leaky: bool = False) -> None:
        super().__init__()
        self.flows, self.residual, self.leaky = flows, residual, leaky
        half, quarter, timed = 2 * width, 4 * width, flows == 3

        def unit(conv: Conv, kind: type[nn.Sequential] = nn.Sequential) -> nn.Module:
            return kind(conv, TimeConv(conv.out_channels)) if timed else nn.Sequential(conv)

        self.encode_half = nn.Sequential(
            unit(Conv(3, width, 5, padding_mode="replicate")), unit(Conv(width, half, stride=2))
        )
        self.encode_quarter = nn.Sequential(unit(Conv(half, half), Residual), unit(Conv(half, quarter, stride=2)))
        second = TimeConv(quarter) if timed else nn.Conv2d(quarter, quarter, 3, padding=1)
        self.block = Residual(Conv(quarter, quarter), second)
        self.condense = nn.ModuleList(TimeConv(c, True) if timed else nn.Identity() for c in (half, quarter, quarter))
        self.middle = nn.Sequential(*(Conv(quarter, quarter, dilation=dilation) for dilation in (8, 4, 2, 1)))
        self.decode_half = nn.Sequential(Conv(2 * quarter, half, up=True), Conv(half, half), Conv(half, half))
        output = nn.Conv2d(width // 2, 2, 3, padding=1)
        self.decode = nn.Sequential(Conv(2 * half, width, up=True), Conv(width, width // 2), output)
        self.edges = EdgeHead()
        initialise(self)
        if residual:
            nn.init.zeros_(output.weight)

    def forward(self, flows: Tensor, holes: Tensor) -> Tensor:
        """The middle flow, (B, 2, H, W) in pixels. H and W are multiples of 4.

        Args:
            flows: (B, T, 2, H, W) in pixels, smoothly filled; T is the network's `flows`.
            holes: (B, T, 1, H, W), 1 in the hole.
        """
        start = flows[:, self.flows // 2]
        if self.residual:
            flows = flows - flows.mean((-2, -1), keepdim=True)
        half = self.encode_half(
            torch.cat([flows, holes], 2).flatten(0, 1).contiguous(memory_format=torch.channels_last)
        )
        quarter = self.encode_quarter(half)
        levels = zip(self.condense, (half, quarter, self.block(quarter)), strict=True)
        half, quarter, deep = (condense(maps) for condense, maps in levels)
        maps = self.decode_half(torch.cat([self.middle(deep), quarter], 1))
        flow = self.decode(torch.cat([maps, half], 1)).float()
        if self.leaky:
            flow = F.leaky_relu(flow, SLOPE)
        return start + flow if self.residual else flow
