"""Points and motions in the picture plane, as complex numbers x + iy, and fitting models to them."""

import numpy as np
from numpy.typing import NDArray

from pixmend.ops.warp import grid

Vectors = NDArray[np.complex64]


def as_pairs(vectors: Vectors) -> np.ndarray:
    """(H, W) complex64 as (H, W, 2) float32, without a copy."""
    return vectors[..., None].view(np.float32)


def as_complex(pairs: np.ndarray) -> Vectors:
    return pairs.view(np.complex64)[..., 0]


def own_points(size: tuple[int, int]) -> Vectors:
    return as_complex(grid(size))


def robust_fit(terms: np.ndarray, values: np.ndarray, rounds: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """The factors of the (N, K) `terms` that best give N real or complex `values`, and each value's weight, 0..1.

    A minority of wild values cannot sway it.
    """
    weights, fit = np.ones(len(values)), np.zeros(terms.shape[1])
    for _ in range(rounds):
        fit = np.linalg.lstsq(terms * weights[:, None], values * weights)[0]
        misses = np.abs(terms @ fit - values)
        weights = 1 / (1 + np.square(misses / (4 * np.median(misses) + 1e-6)))
    return fit, weights
