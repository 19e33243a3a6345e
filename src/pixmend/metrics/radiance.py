"""Errors between (H, W, 3) linear pictures in which 1 is 100 cd/m². Callers align their exposure first."""

from typing import Any

import numpy as np

from pixmend.metrics.fidelity import psnr
from pixmend.ops.light import irradiance
from pixmend.ops.resize import resize
from pixmend.ops.sphere import row_areas

NITS = 100
DIFFUSE, GLOSSY = 1, 50
"""Exponents of the two balls' lobes."""
_PU21 = 0.353487901, 0.3734658629, 8.277049286e-5, 0.9062562627, 0.09150303166, 0.9099517204, 596.3148142
_BALL_SIZE = 64, 128


def pu21(nits: Any) -> Any:
    """The `banding_glare` curve of PU21, on an array or a tensor; 100 cd/m² gives about 256."""
    a, b, c, power, root, offset, scale = _PU21
    y = nits.clip(0.005, 10_000) ** power
    return (scale * (((a + b * y) / (1 + c * y)) ** root - offset)).clip(min=0)


def pu21_psnr(result: np.ndarray, truth: np.ndarray) -> float:
    return psnr(pu21(NITS * result), pu21(NITS * truth), peak=256)


def mu_psnr(result: np.ndarray, truth: np.ndarray) -> float:
    """PSNR after μ-law compression, with the truth's 99th percentile as white."""
    white = max(float(np.percentile(truth, 99)), 1e-12)
    ours, theirs = (np.log1p(5000 * np.tanh(light / white)) for light in (result, truth))
    return psnr(ours, theirs, peak=float(np.log(5001)))


def si_log_rmse(result: np.ndarray, truth: np.ndarray) -> float:
    """The standard deviation of the log ratio, with both floored at 0.001."""
    return float(np.log(np.maximum(result, 1e-3) / np.maximum(truth, 1e-3)).std(dtype=np.float64))


def ball_error(result: np.ndarray, truth: np.ndarray, exponent: float) -> float:
    """Relative RMS error of the light on a ball, over all its normals."""
    ours, theirs = (irradiance(resize(light, _BALL_SIZE, "area"), exponent) for light in (result, truth))
    areas = row_areas(len(ours))
    return float(np.sqrt((areas * (ours - theirs) ** 2).sum() / (areas * theirs**2).sum()))


def light_error(result: np.ndarray, truth: np.ndarray) -> float:
    """The error in total light, in stops."""
    ours, theirs = ((resize(light, _BALL_SIZE, "area") * row_areas(_BALL_SIZE[0])).sum() for light in (result, truth))
    return float(abs(np.log2(max(ours / theirs, 1e-12))))
