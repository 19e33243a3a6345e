"""PSNR and SSIM of (H, W, C) arrays. Callers quantise, convert and crop as their protocol says."""

import numpy as np

from pixmend.ops.strips import strips

MAX_PSNR = 100.0
"""What identical pictures score, so that means and JSON stay finite."""
SSIM_MARGIN = 5
"""Pixels at each border where the SSIM window does not fit."""


def psnr(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    error = np.mean(np.square(np.subtract(result, truth, dtype=np.float64)))
    return MAX_PSNR if error == 0 else float(np.minimum(10 * np.log10(peak**2 / error), MAX_PSNR))


def _ssim_of(result: np.ndarray, truth: np.ndarray, peak: float) -> np.ndarray:
    import cv2

    def smooth(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (11, 11), 1.5, borderType=cv2.BORDER_REFLECT).reshape(values.shape)

    x, y = result.astype(np.float64), truth.astype(np.float64)
    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    mean_x, mean_y = smooth(x), smooth(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance, variances = smooth(x * y) - product, smooth(x * x + y * y) - squares
    return (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))


def ssim_map(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> np.ndarray:
    """SSIM at each pixel and channel: 11x11 Gaussian of σ 1.5, population covariance, mirrored borders."""
    scores = np.empty(result.shape)
    for rows in strips(result.shape, max(1 << 17, 64 * result.shape[1])):
        top = max(rows.start - SSIM_MARGIN, 0)
        around = slice(top, rows.stop + SSIM_MARGIN)
        scores[rows] = _ssim_of(result[around], truth[around], peak)[rows.start - top : rows.stop - top]
    return scores


def ssim(result: np.ndarray, truth: np.ndarray, peak: float = 255) -> float:
    """The mean of `ssim_map` where the window fits."""
    return float(ssim_map(result, truth, peak)[SSIM_MARGIN:-SSIM_MARGIN, SSIM_MARGIN:-SSIM_MARGIN].mean())
