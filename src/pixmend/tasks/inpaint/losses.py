"""The losses of FGT and LAFC. Pictures and flows are (..., C, H, W), and holes (..., 1, H, W), 1 in the hole.

`faulty` brings back three slips of the authors' code, with which the reference values were made: a warp
that is off by up to half a pixel, 0.110 for blue's 0.114, and a second sigmoid on the edges.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

FIRST_ORDER = [[0, 0, 0], [0, 1, -1], [0, 0, 0]], [[0, 0, 0], [0, 1, 0], [0, -1, 0]]
SECOND_ORDER = (
    [[0, 0, 0], [1, -2, 1], [0, 0, 0]],
    [[0, 1, 0], [0, -2, 0], [0, 1, 0]],
    [[1, 0, 0], [0, -2, 0], [0, 0, 1]],
    [[0, 0, 1], [0, -2, 0], [1, 0, 0]],
)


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
    filters = flow.new_tensor(FIRST_ORDER if order == 1 else SECOND_ORDER)[:, None]
    differences = F.conv2d(flow, filters.repeat(2, 1, 1, 1), padding=1, groups=2)
    return 2 * (hole * (differences.square() + 1e-6) ** 0.45).mean()


def warp(image: Tensor, flow: Tensor, faulty: bool = False) -> Tensor:
    """Read (B, C, H, W) `image` bilinearly at each pixel plus `flow`; zero outside."""
    height, width = image.shape[-2:]
    rows, cols = (torch.arange(side, device=flow.device) for side in (height, width))
    points = flow.permute(0, 2, 3, 1) + torch.stack(torch.meshgrid(cols, rows, indexing="xy"), -1)
    grid = 2 * points / flow.new_tensor([width - 1, height - 1]) - 1
    return F.grid_sample(image, grid, align_corners=not faulty)


def census(flow: Tensor, truth: Tensor, hole: Tensor, frame: Tensor, other: Tensor, faulty: bool = False) -> Tensor:
    """How unlike `frame` the `other` one looks when warped by `flow`, where the `truth` shows both. RGB in 0..1."""
    luma = 255 * frame.new_tensor([0.299, 0.587, 0.110 if faulty else 0.114]).view(3, 1, 1)

    def signature(picture: Tensor) -> Tensor:
        grey = (picture * luma).sum(1, keepdim=True)
        steps = F.unfold(grey, 3, padding=1).unflatten(2, grey.shape[2:]) - grey
        return steps / (0.81 + steps.square()).sqrt()

    change = (signature(frame) - signature(warp(other, flow, faulty))).square()
    seen = (-50 * (frame - warp(other, truth, faulty)).abs().sum(1, keepdim=True).square()).exp()
    return _mean_within((change / (0.1 + change)).sum(1, keepdim=True) * seen, hole)


def edge_loss(logits: Tensor, edges: Tensor, hole: Tensor, faulty: bool = False) -> Tensor:
    """Class-balanced cross-entropy of the predicted edges, plus five times that of their composite."""
    share = edges.mean((1, 2, 3), keepdim=True)
    weights = torch.where(edges > 0, 1 - share, share)

    def entropy(logits: Tensor) -> Tensor:
        return weights * F.binary_cross_entropy_with_logits(logits, edges, reduction="none")

    predicted = entropy(logits.sigmoid() if faulty else logits)
    # Outside the hole the composite is the target itself, which costs nothing unless it is taken for a logit.
    outside = entropy(edges) if faulty else torch.zeros_like(edges)
    return predicted.mean() + 5 * torch.lerp(outside, predicted, hole).mean()
