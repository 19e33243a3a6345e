"""JCD, changed so that a narrow one learns in minutes on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.ops.tensor_warp import warp
from pixmend.tasks.unroll.networks.jcd import JCD, Levels, Outputs
from pixmend.tasks.unroll.networks.operations import REACH, correlate

_SHARPNESS = 30
_PACE = 8  # so that the trust in the best match can grow from 0 to 1 in tens of steps


def _local_mean(x: Tensor, side: int) -> Tensor:
    across = F.avg_pool2d(x, (1, side), 1, (0, side // 2), count_include_pad=False)
    return F.avg_pool2d(across, (side, 1), 1, (side // 2, 0), count_include_pad=False)


def _likeness(earlier: Tensor, later: Tensor) -> Tensor:
    """`correlate` on the features' local patterns, scaled to -1..1."""
    patterns = (x.float() - _local_mean(x.float(), 5) for x in (later, earlier))
    return correlate(*(x * (x.square().mean(1, keepdim=True) + 1e-4).rsqrt() for x in patterns)).float()


def _best_match(likeness: Tensor) -> Tensor:
    """The (B, 2, H, W) offset at which each neighbourhood is most alike, as a soft maximum."""
    span = 2 * REACH + 1
    odds = (_SHARPNESS * _local_mean(likeness, span)).softmax(1).unflatten(1, (span, span))
    offsets = torch.arange(-REACH, REACH + 1, device=odds.device).view(-1, 1, 1)
    return torch.stack([(odds.sum(axis) * offsets).sum(1) for axis in (1, 2)], 1)


def _lifted(velocity: Tensor) -> Tensor:
    return 2 * F.interpolate(velocity, scale_factor=2, mode="bilinear")


class ResidualJCD(JCD):
    """It starts as the identity, and motion has a short path to the loss.

    Each level adds its picture to the frame moved by that level's shift. The best match feeds the velocity
    directly, shifts are in true pixels at every level, and features are read rather than splatted.
    """

    def __init__(self, **sizes: int) -> None:
        super().__init__(**sizes)
        del self.lift_velocity
        self.trust = nn.Parameter(torch.zeros(1))
        for layer in (*self.heads, self.coarse.head, self.fine.head):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)

    def encode(self, rgb: Tensor) -> Levels:
        return super().encode(4 * (rgb - 0.5))

    def velocities(self, earlier: Levels, later: Levels) -> Levels:
        likeness = _likeness(earlier[2], later[2])
        stack, change = self.coarse(likeness)
        coarse = _PACE * self.trust * _best_match(likeness) + change
        lifted = _lifted(coarse)
        aligned = self.move(earlier[1], -lifted)  # so the fine level need only find what is left
        _, change = self.fine(torch.cat([_likeness(aligned, later[1]), self.lift_stack(stack), lifted / REACH], 1))
        return [_lifted(lifted + change), lifted + change, coarse]

    def restore(self, rgb: Tensor, times: Tensor, encoded: Levels, past: Levels, future: Levels) -> Outputs:
        details, past, future = super().restore(rgb, times, encoded, past, future)
        images = []
        for level, detail in enumerate(details):
            moved = warp(F.avg_pool2d(rgb, 2**level), (past[level] + future[level]) / -2, "cubic")
            images.append(moved + detail / 8)
        return Outputs(images, past, future)

    def move(self, features: Tensor, shift: Tensor) -> Tensor:
        return warp(features, -shift.detach())
