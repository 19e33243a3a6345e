"""Sample depth, channel layout and colour conversions on (..., H, W, C) arrays."""

from functools import cache

import numpy as np
from numpy.typing import DTypeLike

LUMA = np.array([65.481, 128.553, 24.966]) / 219
"""BT.601 weights of red, green and blue; they sum to one."""


def to_float(pixels: np.ndarray) -> np.ndarray:
    """float32, with an integer type's full range mapped to 0..1."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    return np.divide(pixels, np.iinfo(pixels.dtype).max, dtype=np.float32)


def quantise(values: np.ndarray, dtype: DTypeLike = np.uint8) -> np.ndarray:
    """Display values in 0..1 (or of another integer type) as `dtype`, clamped and rounded."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return to_float(values).clip(0, 1).astype(dtype, copy=False)
    if values.dtype == dtype:
        return values
    peak = int(np.iinfo(dtype).max)
    scaled = to_float(values) * np.float32(peak)
    scaled += 0.5
    return scaled.clip(0, peak, out=scaled).astype(dtype)


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Views of the one or three colour channels, and of the alpha channel if there is one."""
    if pixels.shape[-1] in (2, 4):
        return pixels[..., :-1], pixels[..., -1:]
    return pixels, None


def flatten(pixels: np.ndarray) -> np.ndarray:
    """Composite over white, if there is alpha."""
    colour, alpha = split_alpha(pixels)
    if alpha is None:
        return colour
    return quantise(1 + (to_float(colour) - 1) * to_float(alpha), pixels.dtype)


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    """Three channels of the same type: grey is repeated and alpha is composited over white."""
    colour = flatten(pixels)
    return colour if colour.shape[-1] == 3 else colour.repeat(3, axis=-1)


def to_grey(rgb: np.ndarray) -> np.ndarray:
    """Full-range luma of float RGB, with one channel."""
    return (rgb @ LUMA.astype(rgb.dtype))[..., None]


def brightest(rgb: np.ndarray) -> np.ndarray:
    """The largest of three channels, many times faster than `max(axis=-1)`."""
    return np.maximum(np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def dimmest(rgb: np.ndarray) -> np.ndarray:
    return np.minimum(np.minimum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def studio_luma(rgb: np.ndarray) -> np.ndarray:
    """The Y of super-resolution benchmarks: float RGB in 0..1 gives one channel in 16/255..235/255."""
    return (16 + 219 * to_grey(rgb)) / 255


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((np.maximum(values, 0.04045) + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(light: np.ndarray) -> np.ndarray:
    curve = 1.055 * np.maximum(light, 0.0031308) ** (1 / 2.4) - 0.055
    return np.where(light <= 0.0031308, light * 12.92, curve)


@cache
def _linear_table(dtype: np.dtype) -> np.ndarray:
    peak = np.iinfo(dtype).max
    return srgb_to_linear(np.arange(peak + 1) / peak).astype(np.float32)


def linearise(photo: np.ndarray) -> np.ndarray:
    """float32 inverse sRGB of a display picture of any depth."""
    import cv2

    if photo.dtype.kind == "f":
        return srgb_to_linear(photo.clip(0, 1))
    return cv2.LUT(photo, _linear_table(photo.dtype))


def photograph(light: np.ndarray, stops: float = 0) -> np.ndarray:
    """Linear light as a camera with no shoulder would save it: uint8 sRGB, clipped at white."""
    return quantise(linear_to_srgb(light * np.float32(2**stops) if stops else light))
