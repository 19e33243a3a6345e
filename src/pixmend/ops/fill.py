"""Filling the unknown pixels of an (H, W, C) array from the known ones."""

import numpy as np


def nearest_fill(pixels: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Give each pixel of the boolean (H, W) `unknown` the value of a nearest known pixel."""
    if unknown.all() or not unknown.any():
        return pixels
    import cv2

    _, labels = cv2.distanceTransformWithLabels(
        np.ascontiguousarray(unknown).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the known pixels from one, in row order.
    return pixels[~unknown][labels - 1]
