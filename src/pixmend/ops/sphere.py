"""Equirectangular geometry. The top row is nearest the zenith, and the picture's centre looks along +x."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pixmend.ops.resize import Filter, resize

if TYPE_CHECKING:
    from pixmend.ops.warp import Method


def latitudes(height: int) -> np.ndarray:
    """Radians at each row's centre, falling from nearly π/2."""
    return np.pi * (0.5 - (np.arange(height) + 0.5) / height)


def longitudes(width: int) -> np.ndarray:
    """Radians at each column's centre, rising from nearly -π."""
    return 2 * np.pi * ((np.arange(width) + 0.5) / width - 0.5)


def row_areas(height: int) -> np.ndarray:
    """(H, 1, 1) float32: the solid angle of each row's pixels, as a share of the mean pixel's."""
    areas = np.cos(latitudes(height))
    return (areas / areas.mean()).astype(np.float32)[:, None, None]


def direction(latitude: ArrayLike, longitude: ArrayLike) -> np.ndarray:
    """(..., 3) unit vectors in right-handed axes: x ahead, y to the left, z up. The angles broadcast."""
    axes = np.cos(latitude) * np.cos(longitude), -np.cos(latitude) * np.sin(longitude), np.sin(latitude)
    return np.stack(np.broadcast_arrays(*axes), axis=-1)


def directions(size: tuple[int, int]) -> np.ndarray:
    """(H, W, 3) float32: the `direction` of each pixel."""
    return direction(latitudes(size[0])[:, None], longitudes(size[1])).astype(np.float32)


@lru_cache(maxsize=4)
def rays(height: int) -> np.ndarray:
    """The `directions` of a full panorama as (3, H, 2H), kept for reuse."""
    return np.ascontiguousarray(directions((height, 2 * height)).transpose(2, 0, 1))


def is_full_sphere(size: tuple[int, int]) -> bool:
    """Whether the picture is 2:1, give or take rounding."""
    return abs(size[1] - 2 * size[0]) <= max(1, size[1] // 500)


def pixel_positions(vectors: np.ndarray, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Where (3, ...) vectors of any length meet a full panorama: x and y, with pixel centres at whole numbers."""
    x, y, z = vectors
    per_radian = height / np.pi
    return height - 0.5 - np.arctan2(y, x) * per_radian, np.arctan2(np.sqrt(x * x + y * y), z) * per_radian - 0.5


def look_up(panorama: np.ndarray, x: np.ndarray, y: np.ndarray, method: Method) -> np.ndarray:
    """Read an (H, W, ...) panorama at float32 (h, w) positions, which may lie a pixel beyond the seam."""
    from pixmend.ops.warp import sample

    return sample(wrap_columns(panorama, 3), np.stack([x + 3, y], axis=-1), method)


def wrap_columns(panorama: np.ndarray, count: int) -> np.ndarray:
    """An (H, W, ...) panorama continued by `count` columns, at most W, on each side."""
    return np.concatenate([panorama[:, -count:], panorama, panorama[:, :count]], axis=1)


def resize_around(panorama: np.ndarray, size: tuple[int, int], method: Filter) -> np.ndarray:
    """`resize` with a `linear` or `cubic` filter that reads across the seam. The result is a view."""
    # Margins that are whole pixels before and after keep the sampling grid where it was.
    width = panorama.shape[1]
    common = math.gcd(width, size[1])
    units = math.ceil(2 * common / width)
    before, after = units * width // common, units * size[1] // common
    padded = np.pad(panorama, [(0, 0), (before, before)] + [(0, 0)] * (panorama.ndim - 2), mode="wrap")
    return resize(padded, (size[0], size[1] + 2 * after), method)[:, after : after + size[1]]


def rotation(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """The (3, 3) matrix that turns vectors about z, then y, then x, each anticlockwise in radians."""
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("zyx", [yaw, pitch, roll]).as_matrix()
