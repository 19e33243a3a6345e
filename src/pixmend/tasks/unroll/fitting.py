"""Least squares that a minority of wild values cannot sway."""

import numpy as np


def robust_fit(terms: np.ndarray, values: np.ndarray, rounds: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """The factors of the (N, K) `terms` that best give N real or complex `values`, and each value's weight, 0..1."""
    weights, fit = np.ones(len(values)), np.zeros(terms.shape[1])
    for _ in range(rounds):
        fit = np.linalg.lstsq(terms * weights[:, None], values * weights)[0]
        misses = np.abs(terms @ fit - values)
        weights = 1 / (1 + np.square(misses / (4 * np.median(misses) + 1e-6)))
    return fit, weights
