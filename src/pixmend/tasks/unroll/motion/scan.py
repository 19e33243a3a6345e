"""When each row is read. All other modules see frames turned so that the scan runs downwards."""

from typing import Literal

import numpy as np

Scan = Literal["down", "up", "left", "right"]

SCANS: tuple[Scan, ...] = ("down", "left", "up", "right")
"""The way a sensor's scan runs once its picture has been given 0, 1, 2 or 3 clockwise quarter turns."""


def sensor_scan(rotation: int) -> Scan:
    """The scan of frames that were turned `rotation` degrees clockwise to stand upright."""
    return SCANS[rotation // 90 % 4]


def turn(pixels: np.ndarray, scan: Scan, back: bool = False) -> np.ndarray:
    """(H, W, C) pixels turned so that `scan` runs downwards, or `back` again."""
    import cv2

    turns = (-1 if back else 1) * SCANS.index(scan) % 4
    if not turns:
        return np.ascontiguousarray(pixels)
    code = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)[turns - 1]
    return np.atleast_3d(cv2.rotate(pixels, code))


def row_times(rows: np.ndarray | range, height: int) -> np.ndarray:
    """float32 times as a share of the readout: -1/2 at the first of `height` rows, and 1/2 at the last."""
    return (np.asarray(rows, np.float32) - (height - 1) / 2) / max(height - 1, 1)
