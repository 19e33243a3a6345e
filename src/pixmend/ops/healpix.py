"""HEALPix tables. Order is nested: a level has 12·nside² pixels, and pixel p has the children 4p to 4p + 3.

On a panorama, longitude rises from 0 at the left edge, and latitude from -90° at the top, as in S2Net.
Its published trainer reads panoramas half a pixel off, which `quirks` repeats. Tables are shared, so never change one.
"""

from functools import lru_cache

import numpy as np
from astropy_healpix import healpy


def pixel_count(nside: int) -> int:
    return 12 * nside**2


def _centres(nside: int) -> tuple[np.ndarray, np.ndarray]:
    """Longitudes and latitudes in degrees, the longitudes rounded exactly as the HEALPix C++ library rounds them.

    Whole meridians of centres lie on the borders of a panorama's pixels, where the last bit picks the side.
    """
    longitude, latitude = np.array(healpy.pix2ang(nside, np.arange(pixel_count(nside)), nest=True, lonlat=True))
    quarter_ring = np.minimum(np.rint(nside * np.sqrt(3 - 3 * np.abs(np.sin(np.radians(latitude))))), nside)
    half_pixels = np.rint(longitude / 45 * quarter_ring)
    belt, caps = 0.375 * np.pi * half_pixels * (2 / (3 * nside)), 0.25 * np.pi * half_pixels / quarter_ring
    return np.degrees(np.where(quarter_ring == nside, belt, caps)), np.asarray(latitude)


def unit_vectors(nside: int) -> np.ndarray:
    """(N, 3) float32."""
    return np.stack(healpy.pix2vec(nside, np.arange(pixel_count(nside)), nest=True), axis=1, dtype=np.float32)


@lru_cache(maxsize=16)
def neighbours(nside: int) -> np.ndarray:
    """(N, 9): SW, W, NW, N, the pixel itself, NE, E, SE, S. The 24 that do not exist are N."""
    from astropy_healpix import neighbours as eight

    own = np.arange(pixel_count(nside))
    with np.errstate(invalid="ignore"):  # how the library reports a missing one
        table = np.insert(eight(own, nside, order="nested"), 4, own, axis=0).T
    return np.where(table < 0, len(own), table)


def _positions(nside: int, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """x and y of each centre, measured from the panorama's corner."""
    longitude, latitude = _centres(nside)
    return longitude / 360 * size[1], (latitude + 90) / 180 * size[0]


@lru_cache(maxsize=32)
def bilinear_taps(nside: int, size: tuple[int, int], quirks: bool) -> tuple[np.ndarray, np.ndarray]:
    """(4, N) indices into a flattened panorama, and their float32 weights."""
    height, width = size
    x, y = np.subtract(_positions(nside, size), 0 if quirks else 0.5)
    left, top = np.floor(x).astype(int), np.floor(y).astype(int)
    corners = [(top + down, left + across) for down in (0, 1) for across in (0, 1)]
    indices = np.array([row.clip(0, height - 1) * width + col % width for row, col in corners])
    weights = np.array([(1 - np.abs(y - row)) * (1 - np.abs(x - col)) for row, col in corners], np.float32)
    if quirks:  # it also reads zero where it should wrap
        weights[:, (x >= width - 1) | (y >= height - 1)] = 0
    return indices, weights


@lru_cache(maxsize=8)
def nearest_taps(nside: int, size: tuple[int, int], quirks: bool) -> np.ndarray:
    """(N,) indices into a flattened panorama."""
    x, y = (np.rint if quirks else np.floor)(_positions(nside, size)).astype(int)
    return np.minimum(y, size[0] - 1) * size[1] + np.minimum(x, size[1] - 1)


@lru_cache(maxsize=4)
def containing_pixels(nside: int, size: tuple[int, int]) -> np.ndarray:
    """(H, W): the HEALPix pixel that holds the centre of each pixel of a panorama."""
    rows, cols = np.indices(size) + 0.5
    return np.asarray(healpy.ang2pix(nside, 360 * cols / size[1], 180 * rows / size[0] - 90, nest=True, lonlat=True))
