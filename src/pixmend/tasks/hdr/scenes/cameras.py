"""Between scenes in linear light and the photos that cameras make of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

from pixmend.ops.colour import brightest, dimmest, photograph, to_grey
from pixmend.ops.jpeg import jpeg
from pixmend.ops.strips import strips

if TYPE_CHECKING:
    from pixmend.tasks.hdr.config import Camera

_STEPS, _TOP = 4096, 4
"""A random camera's curve is a table over the square root of light, from black to `_TOP` times white."""


def white_point(light: np.ndarray, clipped: float) -> float:
    """The radiance above which a share `clipped` of the pixels has a channel."""
    peaks = brightest(light)
    return float(np.quantile(peaks, 1 - clipped)) or float(peaks.max()) or 1.0


def at_test_exposure(light: np.ndarray) -> np.ndarray:
    return light / np.float32(white_point(light, 0.05))


def midtone_ratio(light: np.ndarray, other: np.ndarray, photo: np.ndarray) -> float:
    """The median of `light` over `other` where all of `photo`, in 0..1, is well exposed, or else everywhere."""
    ours, theirs = (rgb[..., 0] + rgb[..., 1] + rgb[..., 2] for rgb in (light, other))
    usable = (ours > 0) & (theirs > 0)
    midtones = usable & (dimmest(photo) > 0.1) & (brightest(photo) < 0.9)
    chosen = midtones if midtones.any() else usable
    return float(np.median(ours[chosen] / theirs[chosen])) if chosen.any() else 1.0


def random_exposure(light: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.float32:
    """A factor that clips a random share of a whole scene."""
    clipped = min(camera.clipped * 2 ** rng.normal(0, camera.spread), 0.5)
    step = max(len(light) // 64, 1)
    return np.float32(1 / white_point(light[::step, ::step], clipped))


def random_photo(light: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    """uint8 display RGB. Every curve leaves mid-grey where sRGB has it, so that `light` stays the right answer."""
    tones = np.linspace(0, _TOP**0.5, _STEPS) ** 2
    if rng.random() < camera.curve_chance:
        tones = 0.18 * (tones / 0.18) ** rng.uniform(0.9, 1.15)
        knee = rng.uniform(0.4, 0.99)
        tones = np.minimum(tones, knee) + (1 - knee) * np.tanh((tones - knee).clip(min=0) / (1 - knee))
    curve, photo = np.pad(photograph(tones), (0, 2**16 - _STEPS), mode="edge"), np.empty(light.shape, np.uint8)
    for rows in strips(light.shape, 1 << 14):
        roots = cv2.sqrt(light[rows]).reshape(-1, 3 * light.shape[1])
        steps = cv2.multiply(roots, (_STEPS - 1) / _TOP**0.5, dtype=cv2.CV_16U)
        photo[rows] = cv2.LUT(steps, curve).reshape(-1, *light.shape[1:])
    return photo


def random_jpeg(photo: np.ndarray, camera: Camera, rng: np.random.Generator) -> np.ndarray:
    quality = int(rng.integers(min(camera.jpeg), max(camera.jpeg), endpoint=True))
    return jpeg(photo, quality) if rng.random() < camera.jpeg_chance else photo


def published_tone(light: np.ndarray) -> np.ndarray:
    """SR-iTMO's tone mapping of a whole scene, as floats in 0..1."""
    light = light.clip(0, 65_536)
    unit = (light - light.min()) / max(np.ptp(light), 1e-30)
    grey = to_grey(unit)
    logs = np.log(np.maximum(grey, 1e-4))
    key = (logs.max() - logs.mean()) / max(np.ptp(logs), 1e-30)
    return (unit / (unit + max(grey.mean() ** (0.3 + 0.7 * max(key, 0) ** 1.4), 1e-30))) ** (1 / 1.5)


def published_calibration(light: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """`light` scaled to the sum of `photo`, in 0..1, outside its highlights. The published cap of 10⁴ is left out."""
    light, dim = np.maximum(light, 1e-8), photo.mean(axis=2) <= 0.83
    return light * np.float32(photo[dim].sum(dtype=np.float64) / light[dim].sum(dtype=np.float64) if dim.any() else 1)
