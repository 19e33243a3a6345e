"""Making inputs from sharp 8-bit RGB pictures."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pixmend.ops.jpeg import jpeg
from pixmend.ops.resize import Filter, matlab_bicubic, resize

if TYPE_CHECKING:
    from pixmend.tasks.upscale.config import Damage

_FILTERS: tuple[Filter, ...] = ("area", "linear", "cubic", "lanczos")


def shrink(sharp: np.ndarray, scale: int) -> np.ndarray:
    """The benchmarks' input: cropped to a multiple of `scale`, then shrunk by MATLAB's bicubic."""
    height, width = sharp.shape[0] // scale, sharp.shape[1] // scale
    return matlab_bicubic(sharp[: height * scale, : width * scale], (height, width))


def damage(sharp: np.ndarray, clean: np.ndarray, config: Damage, rng: np.random.Generator) -> np.ndarray:
    """An input like `clean`, which is `sharp` shrunk, but blurred, resampled, noisy and compressed at random."""
    import cv2

    pixels = clean
    if rng.random() < config.resample_chance:
        pixels = resize(sharp, clean.shape[:2], _FILTERS[rng.integers(len(_FILTERS))])
    if rng.random() < config.blur_chance:
        pixels = cv2.GaussianBlur(pixels, (0, 0), max(rng.uniform(min(config.blur), max(config.blur)), 0.01))
    if rng.random() < config.noise_chance:
        noise = rng.standard_normal((*pixels.shape[:2], 3 if rng.random() < 0.5 else 1), np.float32)
        pixels = (
            (pixels + noise * rng.uniform(min(config.noise), max(config.noise))).round().clip(0, 255).astype(np.uint8)
        )
    if rng.random() < config.jpeg_chance:
        quality = int(rng.integers(min(config.jpeg), max(config.jpeg), endpoint=True))
        pixels = jpeg(pixels, quality, full_chroma=rng.random() >= 0.75)
    return pixels
