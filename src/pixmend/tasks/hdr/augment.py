"""Bending, tinting and joining whole panoramas, so that a few scenes go a long way."""

import cv2
import numpy as np

from pixmend.tasks.hdr.scenes.cameras import white_point


def random_bend(size: tuple[int, int], flat: bool, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 2) int16: for each pixel, the column and row to read. The result still wraps."""
    y, x = ((np.arange(length) + 0.5) / length for length in size)
    if flat:  # a narrow view beside its mirror image, which is how the network meets ordinary photos
        x, y = np.abs(2 * x - 1) * rng.uniform(0.15, 0.4), 0.45 + (y - 0.5) * rng.uniform(0.3, 0.6)
    else:
        waves = rng.integers(1, 4)
        x = x + rng.uniform(0, 0.5) * np.sin(2 * np.pi * (waves * x + rng.random())) / (2 * np.pi * waves)
        y = y + sum(rng.uniform(-0.4, 0.4) * np.sin(np.pi * n * y) / (np.pi * n) for n in (1, 2))
    cols = ((rng.choice([-1, 1]) * x + rng.random()) * size[1] % size[1]).clip(0, size[1] - 1).astype(np.int16)
    rows = (y * size[0]).clip(0, size[0] - 1).astype(np.int16)
    return cv2.merge([np.tile(cols, (size[0], 1)), np.repeat(rows[:, None], size[1], axis=1)])


def bent(pixels: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """By the nearest pixel, which keeps edges as sharp as a camera's."""
    return cv2.remap(pixels, bend, None, cv2.INTER_NEAREST)  # pyright: ignore[reportCallIssue, reportArgumentType]


def random_tint(rng: np.random.Generator) -> np.ndarray:
    """A colour matrix that lowers the saturation a little and shifts the white balance."""
    fade, warmth = rng.uniform(0, 0.4) * (rng.random() < 0.5), rng.normal(0, 0.12)
    balance = np.exp(np.array([warmth, rng.normal(0, 0.03), -warmth]))
    return balance[:, None] * ((1 - fade) * np.eye(3) + fade / 3)


def join(light: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> None:
    """Replace a sector or the ground of `light` with another scene's, at a similar exposure."""
    height, width = light.shape[:2]
    if rng.random() < 0.7:
        span = rng.integers(width // 4, width // 2)
        left = rng.integers(width - span)
        part = np.s_[:, left : left + span]
    else:
        part = np.s_[round(height * rng.uniform(0.5, 0.6)) :]
    ratio = white_point(light[::8, ::8], 0.1) / white_point(other[::8, ::8], 0.1) * 2 ** rng.normal(0, 0.3)
    light[part] = bent(other, random_bend((height, width), False, rng)[part]) * np.float32(ratio)
