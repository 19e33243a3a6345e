"""Resizing of (H, W, C) arrays. Sizes are (height, width) and pixel centres sit at halves."""

from typing import Literal

import numpy as np

Filter = Literal["nearest", "linear", "cubic", "area", "lanczos"]


def round_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple


def size_within(size: tuple[int, int], pixels: int, multiple: int = 1) -> tuple[int, int]:
    """`size`, reduced if need be to about that many `pixels`, with each side a `multiple`."""
    scale = min(1, (pixels / (size[0] * size[1])) ** 0.5)
    height, width = (max(round(side * scale / multiple), 1) * multiple for side in size)
    return height, width


def resize(pixels: np.ndarray, size: tuple[int, int], method: Filter) -> np.ndarray:
    """OpenCV's fast filters, keeping a lone channel axis. Only `area` antialiases; `cubic` has a = -0.75."""
    import cv2

    flag = {
        "nearest": cv2.INTER_NEAREST_EXACT,
        "linear": cv2.INTER_LINEAR,
        "cubic": cv2.INTER_CUBIC,
        "area": cv2.INTER_AREA,
        "lanczos": cv2.INTER_LANCZOS4,
    }[method]
    return cv2.resize(pixels, size[::-1], interpolation=flag).reshape(*size, *pixels.shape[2:])


def cubic(distance: np.ndarray) -> np.ndarray:
    """The cubic convolution kernel with a = -0.5."""
    d = np.abs(distance)
    return np.where(d <= 1, (1.5 * d - 2.5) * d**2 + 1, np.where(d < 2, ((2.5 - d / 2) * d - 4) * d + 2, 0))


def _resample(values: np.ndarray, length: int, axis: int) -> np.ndarray:
    from scipy.sparse import csr_array

    values = np.moveaxis(values, axis, 0)
    count = len(values)
    stretch = max(count / length, 1)
    centres = (np.arange(length) + 0.5) * (count / length) - 0.5
    taps = np.floor(centres - 2 * stretch).astype(int)[:, None] + np.arange(1, int(4 * stretch) + 2)
    weights = cubic((taps - centres[:, None]) / stretch)
    weights /= weights.sum(axis=1, keepdims=True)
    taps %= 2 * count
    taps = np.minimum(taps, 2 * count - 1 - taps)  # mirrored, with the edge pixel repeated
    matrix = csr_array((weights.ravel(), taps.ravel(), np.arange(length + 1) * taps.shape[1]), (length, count))
    total = matrix @ values.reshape(count, -1)
    return np.moveaxis(total.reshape(length, *values.shape[1:]), 0, axis)


def matlab_bicubic(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """MATLAB's `imresize`, on which super-resolution benchmarks rest, in the type of `pixels`.

    Integer pictures that shrink are rounded after each axis, as the benchmarks' files were.
    """

    def store(values: np.ndarray) -> np.ndarray:
        if pixels.dtype.kind != "f":
            # The margin decides exact halves, which thirds leave a hair short, upwards.
            values += 0.5 + 1e-9
            values.clip(0, np.iinfo(pixels.dtype).max, out=values)
        return np.ascontiguousarray(values.astype(pixels.dtype, copy=False))

    rows = _resample(pixels, size[0], axis=0)
    return store(_resample(store(rows) if size[0] < len(pixels) else rows, size[1], axis=1))
