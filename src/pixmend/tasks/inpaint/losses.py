"""The losses of FGT and LAFC. Pictures and flows are (..., C, H, W), and holes (..., 1, H, W), 1 in the hole."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.ops.colour import LUMA
from pixmend.ops.tensor_warp import warp

_GREY = (255 * LUMA).tolist()


def _neighbours(maps: Tensor) -> dict[tuple[int, int], Tensor]:
    """`maps` at each of the eight steps (down, across) to a neighbour, and zero beyond the border."""
    padded, (height, width) = F.pad(maps, (1, 1, 1, 1)), maps.shape[-2:]
    steps = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]
    return {(y, x): padded[..., 1 + y : 1 + y + height, 1 + x : 1 + x + width] for y, x in steps}


def _mean_within(values: Tensor, region: Tensor) -> Tensor:
    """Zero for an empty region."""
    return (values * region).mean() / region.mean().clamp(min=1e-8)


def masked_l1(result: Tensor, truth: Tensor, region: Tensor) -> Tensor:
    return _mean_within((result - truth).abs(), region)


def critic_hinge(real: Tensor, fake: Tensor) -> Tensor:
    return ((1 - real).relu().mean() + (1 + fake).relu().mean()) / 2


def generator_hinge(fake: Tensor) -> Tensor:
    return -fake.mean()


def smoothness(flow: Tensor, hole: Tensor, order: int) -> Tensor:
    """A robust penalty on the first or second differences of a (B, 2, H, W) flow."""
    near = _neighbours(flow)
    if order == 1:
        differences = [flow - near[step] for step in ((0, 1), (1, 0))]
    else:
        differences = [near[y, x] + near[-y, -x] - 2 * flow for y, x in ((0, 1), (1, 0), (1, 1), (1, -1))]
    return 2 * (hole * (torch.stack(differences).square() + 1e-6) ** 0.45).mean()


def census(flow: Tensor, truth: Tensor, hole: Tensor, frame: Tensor, other: Tensor) -> Tensor:
    """How unlike `frame` the `other` one looks when warped by `flow`, where the `truth` shows both. RGB in 0..1."""

    def grey(rgb: Tensor) -> Tensor:
        return _GREY[0] * rgb[:, :1] + _GREY[1] * rgb[:, 1:2] + _GREY[2] * rgb[:, 2:]

    def signature(levels: Tensor) -> Tensor:
        steps = torch.cat(list(_neighbours(levels).values()), 1) - levels
        return steps * (0.81 + steps.square()).rsqrt()

    change = (signature(grey(frame)) - signature(warp(grey(other), flow, border="zero"))).square()
    seen = (-50 * (frame - warp(other, truth, border="zero")).abs().sum(1, keepdim=True).square()).exp()
    return _mean_within((change / (0.1 + change)).sum(1, keepdim=True) * seen, hole)


def edge_loss(logits: Tensor, edges: Tensor, hole: Tensor) -> Tensor:
    """Class-balanced cross-entropy of the predicted edges, plus five times that of their composite.

    Outside the hole the composite is the target itself, which costs nothing.
    """
    share = edges.mean((1, 2, 3), keepdim=True)
    weights = torch.where(edges > 0, 1 - share, share) * (1 + 5 * hole)
    return F.binary_cross_entropy_with_logits(logits, edges, weights)
