"""`ops.warp` for networks and losses: on (B, C, H, W) tensors, and with gradients."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.ops.warp import Border, Method

_METHODS = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}
_BORDERS = {"edge": "border", "zero": "zeros"}


def warp(image: Tensor, flow: Tensor, method: Method = "linear", border: Border = "edge") -> Tensor:
    """Read `image` in float32 at each pixel's position plus `flow`, (B, 2, H, W) in pixels, rightwards then down."""
    height, width = image.shape[2:]
    x = (flow[:, 0].float() + (torch.arange(width, device=flow.device) + 0.5)) * (2 / width) - 1
    y = (flow[:, 1].float() + (torch.arange(height, device=flow.device)[:, None] + 0.5)) * (2 / height) - 1
    places = torch.stack([x, y], -1)
    return F.grid_sample(image.float(), places, _METHODS[method], _BORDERS[border], align_corners=False)
