"""JCD: joint rolling-shutter correction and deblurring (Zhong, Zheng and Sato, CVPR 2021).

Levels 0, 1 and 2 are at full, half and quarter size, and lists run in that order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.tasks.unroll.networks.layers import Deblur, DenseStack, Fusion, conv, residuals, xavier
from pixmend.tasks.unroll.networks.operations import REACH, correlate
from pixmend.tasks.unroll.networks.splat import splat

Levels = Sequence[Tensor]

_MATCHES = (2 * REACH + 1) ** 2


class Outputs(NamedTuple):
    """Unclamped RGB pictures, and the (B, 2, h, w) shifts found from each neighbour, in each level's pixels."""

    images: Levels
    past: Levels
    future: Levels


def _doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="nearest")


class JCD(nn.Module):
    """Maps (B, 3, 4, H, W) to the sharp (B, 3, H, W) centre frame at the instant of its middle row.

    The input holds the past, centre and future frames as RGB in 0..1, each with the row times as a fourth
    channel. H and W are multiples of 4. `encode` and `velocities` can be shared along a clip.
    """

    def __init__(self, width: int = 32, blocks: int = 3, dense_blocks: int = 5, groups: int = 8) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width]
        decoded = [width + 3, 2 * width + 3, 4 * width]  # the coarser picture joins the finer levels
        entries = [conv(3, width, 7), conv(width, 2 * width, stride=2), conv(2 * width, 4 * width, stride=2)]
        self.entries = nn.ModuleList(map(xavier, entries))
        self.encoders = nn.ModuleList(residuals(channels, blocks) for channels in widths)
        self.deblur = Deblur(4 * width, dense_blocks)
        self.coarse = DenseStack(_MATCHES, [width * share for share in (4, 4, 3, 2, 1)])
        self.fine = DenseStack(_MATCHES + 4, [width * share // 2 for share in (4, 4, 3, 2, 1)])
        self.lift_velocity = nn.ConvTranspose2d(2, 2, 4, 2, 1)
        self.lift_stack = nn.ConvTranspose2d(self.coarse.head.in_channels, 2, 4, 2, 1)
        self.fusions = nn.ModuleList(Fusion(channels, groups) for channels in widths)
        self.decoders = nn.ModuleList(residuals(channels, blocks) for channels in decoded)
        self.heads = nn.ModuleList(conv(channels, 3) for channels in decoded)
        self.lifts = nn.ModuleList(xavier(conv(decoded[level + 1], widths[level])) for level in (0, 1))

    def forward(self, frames: Tensor) -> Tensor:
        # This changes nothing, but shows an exporter that every halving is exact, which keeps its formulas short.
        frames = frames.unflatten(4, (-1, 4)).flatten(4).unflatten(3, (-1, 4)).flatten(3, 4)
        return self.outputs(frames).images[0]

    def outputs(self, frames: Tensor) -> Outputs:
        encoded = self.encode(frames[:, :, :3].transpose(0, 1).flatten(0, 1))
        batch = len(frames)
        both = self.velocities([level[:-batch] for level in encoded], [level[batch:] for level in encoded])
        past, future = zip(*(level.chunk(2) for level in both), strict=True)
        centre = [level[batch:-batch] for level in encoded]
        return self.restore(frames[:, 1, :3], frames[:, 1, 3:], centre, past, future)

    def encode(self, rgb: Tensor) -> Levels:
        x = rgb.flip(1).contiguous(memory_format=torch.channels_last)  # the published weights are for BGR
        return [x := blocks(entry(x).relu_()) for entry, blocks in zip(self.entries, self.encoders, strict=True)]

    def velocities(self, earlier: Levels, later: Levels) -> Levels:
        """What each level multiplies by the row times to get its shift, from two encoded frames."""
        matches = [F.leaky_relu(correlate(later[level], earlier[level]), 0.1) for level in (1, 2)]
        stack, coarse = self.coarse(matches[1])
        lifted = self.lift_velocity(coarse)
        _, change = self.fine(torch.cat([matches[0], self.lift_stack(stack), lifted], 1))
        fine = change + 2 * lifted
        return [_doubled(fine), fine, coarse]  # as published, the values are not doubled with the size

    def restore(self, rgb: Tensor, times: Tensor, encoded: Levels, past: Levels, future: Levels) -> Outputs:
        """Decode one frame, given its (B, 1, H, W) row times and the velocities to both its neighbours."""
        scaled = [F.interpolate(times, level.shape[2:], mode="bilinear") for level in encoded]
        past, future = ([v * t for v, t in zip(side, scaled, strict=True)] for side in (past, future))
        guide, images = self.deblur(encoded[2]), []
        for level in (2, 1, 0):
            own = encoded[level]
            x = self.fusions[level](self.move(own, past[level]), guide, self.move(own, future[level]))
            x = self.decoders[level](torch.cat([x, _doubled(images[0])], 1) if images else x)
            images.insert(0, self.heads[level](x))
            if level:
                guide = self.lifts[level - 1](F.interpolate(x, scale_factor=2, mode="bilinear"))
        return Outputs([image.flip(1).float() for image in images], past, future)

    def move(self, features: Tensor, shift: Tensor) -> Tensor:
        return splat(features, shift)
