"""Losses between predicted and true metres, (B, ...). A truth of 0 is missing, and an empty batch costs 0."""

import torch
from torch import Tensor

_EPSILON = 1e-12
_SCALE_FORGIVEN = 0.8


def _mean(values: Tensor, valid: Tensor) -> Tensor:
    return (values * valid).sum() / valid.sum().clamp(min=1)


def _log_error(result: Tensor, truth: Tensor) -> Tensor:
    return ((result.clamp(min=0) + _EPSILON) / truth.clamp(min=_EPSILON)).log() * (truth > 0)


def rmsle(result: Tensor, truth: Tensor) -> Tensor:
    return _mean(_log_error(result, truth).square(), truth > 0).clamp(min=_EPSILON**2).sqrt()


def berhu(result: Tensor, truth: Tensor) -> Tensor:
    error = torch.where(truth > 0, (result - truth).abs(), 0)
    knee = (0.2 * error.detach().max()).clamp(min=_EPSILON)
    return _mean(torch.where(error < knee, error, (error.square() + knee.square()) / (2 * knee)), truth > 0)


def log(result: Tensor, truth: Tensor) -> Tensor:
    """Mean absolute log error, forgiving most of each picture's error of scale, which one photo barely shows."""
    error, valid = _log_error(result, truth).flatten(1), (truth > 0).flatten(1)
    offset = error.sum(1, keepdim=True) / valid.sum(1, keepdim=True).clamp(min=1)
    return _mean((error - _SCALE_FORGIVEN * offset).abs(), valid)


def slope(result: Tensor, truth: Tensor) -> Tensor:
    """How the log error of (B, 1, H, W) maps changes between pixels 1, 2, 4 and 8 apart: flat walls, sharp edges."""
    error, valid = _log_error(result, truth), truth > 0
    terms = []
    for step in (1, 2, 4, 8):
        e, v = error[..., ::step, ::step], valid[..., ::step, ::step]
        terms.append(_mean(e.diff(dim=-1).abs(), v[..., 1:] & v[..., :-1]))
        terms.append(_mean(e.diff(dim=-2).abs(), v[..., 1:, :] & v[..., :-1, :]))
    return torch.stack(terms).mean()


LOSSES = {loss.__name__: loss for loss in (rmsle, berhu, log, slope)}
