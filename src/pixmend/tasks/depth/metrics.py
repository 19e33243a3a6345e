"""Depth metrics, on (H, W) maps in metres."""

from functools import cache
from itertools import product

import numpy as np

from pixmend.ops.sphere import pixel_positions

_MIN_DEPTH = 0.1
ERRORS = ("abs_rel", "mae", "sq_rel", "rmse", "rmsle", "log10")
THRESHOLDS = {"delta1": 1.25, "delta2": 1.25**2, "delta3": 1.25**3}
FINE_THRESHOLD = {"delta_1.1": 1.1}


def _lower_median(values: np.ndarray) -> float:
    middle = (len(values) - 1) // 2
    return np.partition(values, middle)[middle]


def prepare(result: np.ndarray, truth: np.ndarray, max_depth: float, align: bool) -> tuple[np.ndarray, ...]:
    """Both maps clamped, the result then scaled to the truth's median if `align`, and where the truth is valid."""
    valid = (truth > 0) & (truth <= max_depth)
    result, truth = (values.astype(np.float64).clip(_MIN_DEPTH, max_depth) for values in (result, truth))
    if align and valid.any():
        result *= _lower_median(truth[valid]) / _lower_median(result[valid])
    return result, truth, valid


def errors(result: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
    """Of matching lists of valid depths. Logarithms are to base 10, as published, unlike those of the loss."""
    error, decades = np.abs(result - truth), np.abs(np.log10(result / truth))
    terms = error / truth, error, error**2 / truth, error**2, decades**2, decades
    means = {name: float(np.average(term, weights=weights)) for name, term in zip(ERRORS, terms, strict=True)}
    return means | {name: means[name] ** 0.5 for name in ("rmse", "rmsle")}


def accuracies(result: np.ndarray, truth: np.ndarray, thresholds: dict[str, float]) -> dict[str, float]:
    ratio = np.maximum(result / truth, truth / result)
    return {name: float(np.mean(ratio < threshold)) for name, threshold in thresholds.items()}


@cache
def icosphere(subdivisions: int = 6) -> np.ndarray:
    """The (10 · 4ⁿ + 2, 3) unit vertices of an icosahedron whose faces were split in four n times."""
    from scipy.spatial import ConvexHull

    golden = (1 + 5**0.5) / 2
    corners = np.array([np.roll([0, a, b * golden], turn) for a, b, turn in product((-1, 1), (-1, 1), range(3))])
    faces = corners[ConvexHull(corners).simplices] / np.hypot(1, golden)
    for _ in range(subdivisions):
        middles = faces + np.roll(faces, -1, axis=1)
        middles /= np.linalg.norm(middles, axis=2, keepdims=True)
        tips = np.stack([faces, middles, np.roll(middles, 1, axis=1)], axis=2).reshape(-1, 3, 3)
        faces = np.concatenate([tips, middles])
    return np.unique(faces.reshape(-1, 3).round(9), axis=0)


def at_vertices(values: np.ndarray) -> np.ndarray:
    """The pixels of an (H, 2H) map that lie nearest the icosphere's vertices."""
    x, y = np.floor(np.add(pixel_positions(icosphere().T, len(values)), 0.5)).astype(int)
    return values[y.clip(0, len(values) - 1), x % values.shape[1]]
