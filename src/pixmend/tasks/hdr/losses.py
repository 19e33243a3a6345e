"""The losses of `hdr`, by the names that recipes use. Each is a mean of per-sample values."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.contracts import Batch
from pixmend.metrics.radiance import DIFFUSE, GLOSSY, NITS, pu21
from pixmend.ops.constants import constant
from pixmend.ops.light import lobes
from pixmend.ops.sphere import directions, row_areas
from pixmend.tasks.hdr.networks.gain import smooth

_BALL_LIGHTS, _BALL_NORMALS = (32, 64), (12, 24)
_GOOD_ENOUGH = 4
"""A squared PU21 error (42 dB) below which a picture stops counting."""


def log_losses(log_light: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """For log radiance against linear `truth`, both (B, ...).

    `simse` forgives each sample its own exposure, and `anchor` is the square of what was forgiven.
    """
    error = (log_light - torch.log(truth + 1e-6)).flatten(1)
    offset = error.mean(dim=1, keepdim=True)
    compressed = F.softplus(log_light + math.log(5000)) - torch.log1p(5000 * truth)
    return {
        "simse": (error - offset).square().mean(),
        "anchor": offset.square().mean(),
        "l1": error.abs().mean(),
        "logl1": compressed.abs().mean() / math.log(5001),
    }


def _renderer(exponent: float) -> np.ndarray:
    """(lights, normals), weighted so that the norm of a render counts each normal by its area."""
    weights = lobes(_BALL_LIGHTS, directions(_BALL_NORMALS).reshape(-1, 3), exponent)
    weights *= row_areas(_BALL_NORMALS[0]).repeat(_BALL_NORMALS[1]) ** 0.5
    return weights.reshape(-1, weights.shape[2]).astype(np.float32)


def _splat(values: Tensor, places: Tensor) -> Tensor:
    """(B, 3, lights): the sums of (B, 3, N) values over the pixels of the balls' panorama."""
    height, width = _BALL_LIGHTS
    index = (places[..., 1] * height).long() * width + (places[..., 0] * width).long()
    return values.new_zeros(len(values), 3, height * width).scatter_add(2, index[:, None].expand_as(values), values)


def _sun_loss(sources: Tensor, sun: Tensor, excess: Tensor, light: Tensor) -> Tensor:
    """Where the light above the ceiling lies, and how much there is; rendering alone cannot find so small a thing."""
    ours, theirs = smooth(sources.sum(1, keepdim=True)) + 1e-6, excess.sum(1, keepdim=True)
    total = light.sum((1, 2, 3)) + 1e-6
    place = -(theirs * torch.log(ours / ours.sum((2, 3), keepdim=True))).sum((1, 2, 3)) / total
    margin = (total - theirs.sum((1, 2, 3))).clamp(min=0)[:, None] / 30 + 1e-6
    strongest = theirs.amax((2, 3)) / (theirs.sum((2, 3)) + 1e-6)  # near 1 for a sun, near 0 for a bright window
    wanted = excess.sum((2, 3)) * (4 * strongest).clamp(max=1)
    return place.mean() + F.smooth_l1_loss(torch.log(sun.sum((2, 3)) + margin), torch.log(wanted + margin), beta=0.5)


def gain_losses(result: Tensor, sources: Tensor, sun: Tensor, batch: Batch) -> dict[str, Tensor]:
    """For (B, 3, N) radiance at the bright pixels of `highlight_sample`, and the network's maps of small sources."""
    target, weight = batch["target"], batch["weight"][:, None, None]
    squared = ((pu21(NITS * result) - pu21(NITS * target)).square() * weight).sum((1, 2)) / 3
    # The logarithm, since scores are means of decibels: an easy scene counts as much as a hard one.
    losses = {"pu21": torch.log10(1 + squared / _GOOD_ENOUGH).mean()}

    light, excess = batch["light"], batch["excess"]
    area = constant(row_areas, sun.shape[2], device=sun.device)[..., 0]
    truth, missed = (F.adaptive_avg_pool2d(maps, _BALL_LIGHTS).flatten(2) for maps in (light, sun / area - excess))
    error = missed + _splat((result - target) * weight * truth.shape[2], batch["places"])
    for name, exponent in (("diffuse", DIFFUSE), ("glossy", GLOSSY)):
        renderer = constant(_renderer, exponent, device=sun.device)
        ours, theirs = ((each @ renderer).norm(dim=(1, 2)) for each in (error, truth))
        relative = ours / (theirs + 1e-6)
        # Logarithmic above 1, or one overblown sun would drown the rest of its batch.
        losses[name] = (relative.clamp(max=1) + relative.clamp(min=1).log()).mean()
    return losses | {"sun": _sun_loss(sources, sun, excess * area, light * area)}
