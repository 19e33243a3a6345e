"""Reading (H, W, C) arrays between their pixels. Positions are (x, y), with pixel centres at whole numbers."""

from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

Method = Literal["nearest", "linear", "cubic"]
Border = Literal["edge", "zero"]

LONGEST_SIDE = 32_766
"""OpenCV resamples nothing larger."""
_METHODS = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}
_BORDERS = {"edge": cv2.BORDER_REPLICATE, "zero": cv2.BORDER_CONSTANT}
_MOST_CHANNELS = 4  # in one call of `cv2.remap`
_ROW = 4096  # `cv2.remap` refuses long sides, so a list of points is folded into rows


@lru_cache(maxsize=8)
def grid(size: tuple[int, int]) -> np.ndarray:
    """Each pixel's own position: (H, W, 2) float32, read-only."""
    positions = np.moveaxis(np.indices(size, dtype=np.float32)[::-1], 0, -1).copy()
    positions.flags.writeable = False
    return positions


def inside(positions: np.ndarray, size: tuple[int, int], margin: float = 0.5) -> np.ndarray:
    """Which of (..., 2) positions lie within `margin` of the box through a frame's outer pixel centres."""
    x, y = positions[..., 0], positions[..., 1]
    return (x >= -margin) & (x <= size[1] - 1 + margin) & (y >= -margin) & (y <= size[0] - 1 + margin)


def sample(pixels: np.ndarray, positions: np.ndarray, method: Method = "linear", border: Border = "edge") -> np.ndarray:
    """Read uint8, uint16 or float `pixels`, (H, W) or (H, W, C), at (h, w, 2) or (N, 2) positions.

    The result has the type and channels of `pixels`. Beyond the frame the edge repeats, or all is zero.
    """
    if positions.ndim == 2:
        count = len(positions)
        rows = np.zeros((count // _ROW + 1, min(count + 1, _ROW), 2), np.float32)
        rows.reshape(-1, 2)[:count] = positions
        return sample(pixels, rows, method, border).reshape(-1, *pixels.shape[2:])[:count]
    if pixels.ndim == 3 and pixels.shape[2] > _MOST_CHANNELS:
        parts = np.split(pixels, range(_MOST_CHANNELS, pixels.shape[2], _MOST_CHANNELS), axis=2)
        return np.concatenate([sample(part, positions, method, border) for part in parts], axis=2)
    where = positions.astype(np.float32, copy=False)
    read = cv2.remap(pixels, where, None, _METHODS[method], borderMode=_BORDERS[border])  # pyright: ignore[reportCallIssue, reportArgumentType]
    return read.reshape(*positions.shape[:2], *pixels.shape[2:])


def warp(pixels: np.ndarray, flow: np.ndarray, method: Method = "linear", border: Border = "edge") -> np.ndarray:
    """Read `pixels` at each position plus `flow`, which is (H, W, 2) in pixels, rightwards then downwards.

    With the flow from frame A to frame B, this brings B's pixels to their places in A.
    """
    return sample(pixels, grid(flow.shape[:2]) + flow, method, border)
