"""Equirectangular geometry. The top row is nearest the zenith, and the picture's centre looks along +x."""

import numpy as np


def latitudes(height: int) -> np.ndarray:
    """Radians at each row's centre, falling from nearly π/2."""
    return np.pi * (0.5 - (np.arange(height) + 0.5) / height)


def longitudes(width: int) -> np.ndarray:
    """Radians at each column's centre, rising from nearly -π."""
    return 2 * np.pi * ((np.arange(width) + 0.5) / width - 0.5)


def directions(size: tuple[int, int]) -> np.ndarray:
    """(H, W, 3) float32 unit vectors in right-handed axes: x ahead, y to the left, z up."""
    latitude, longitude = latitudes(size[0])[:, None], longitudes(size[1])
    axes = np.cos(latitude) * np.cos(longitude), -np.cos(latitude) * np.sin(longitude), np.sin(latitude)
    return np.stack(np.broadcast_arrays(*axes), axis=-1, dtype=np.float32)


def is_full_sphere(size: tuple[int, int]) -> bool:
    """Whether the picture is 2:1, give or take rounding."""
    return abs(size[1] - 2 * size[0]) <= max(1, size[1] // 500)
