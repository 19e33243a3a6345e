"""Scene-linear light: colour primaries, and what a panorama casts on a surface."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pixmend.ops.sphere import directions, row_areas

REC709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
"""The x and y of red, green, blue and white."""
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def to_xyz(chromaticities: Sequence[float]) -> np.ndarray:
    """The matrix from RGB with these primaries to CIE XYZ."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])


def to_rec709(chromaticities: Sequence[float]) -> np.ndarray:
    """The matrix from RGB with these primaries to Rec.709. White stays white, by Bradford adaptation."""
    theirs, ours = (_BRADFORD @ to_xyz(primaries) for primaries in (chromaticities, REC709))
    return np.linalg.solve(ours, theirs * (ours.sum(axis=1) / theirs.sum(axis=1))[:, None])


def lobes(size: tuple[int, int], normals: np.ndarray, exponent: float) -> np.ndarray:
    """(H, W, N): the share of each pixel of a panorama in the light on each of (N, 3) normals."""
    weights = np.maximum(directions(size) @ normals.T.astype(np.float64), 0) ** exponent * row_areas(size[0])
    return weights / weights.sum(axis=(0, 1))


@lru_cache(maxsize=8)
def _lobe_spectra(size: tuple[int, int], step: int, exponent: float) -> np.ndarray:
    normals = directions((size[0] // step, size[1] // step))[:, 0]
    return np.fft.rfft(lobes(size, normals, exponent), axis=1).conj().transpose(1, 2, 0)


def irradiance(panorama: np.ndarray, exponent: float, step: int = 2) -> np.ndarray:
    """For each direction n of a panorama `step` times smaller, the mean radiance under max(n·ω, 0)^exponent.

    An exponent of 1 is a diffuse surface. `panorama` is (H, W, C) and small, such as 64x128.
    """
    # All directions of a row share one lobe, turned about the pole: a circular correlation.
    spectra = _lobe_spectra(panorama.shape[:2], step, exponent)
    product = spectra @ np.fft.rfft(panorama.astype(np.float64), axis=1).transpose(1, 0, 2)
    return np.fft.irfft(product, panorama.shape[1], axis=0)[::step].transpose(1, 0, 2).clip(min=0)
