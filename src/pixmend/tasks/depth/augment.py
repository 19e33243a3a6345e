"""Changing a training pair: uint8 (H, W, 3) pictures and float32 (H, W) metres."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cv2
import numpy as np

from pixmend.media.depth import blend_depth
from pixmend.ops.colour import LUMA, quantise
from pixmend.ops.resize import resize
from pixmend.ops.sphere import look_up, pixel_positions, rays, rotation

if TYPE_CHECKING:
    from pixmend.tasks.depth.config import Augment

Rng = np.random.Generator


def deform(picture: np.ndarray, depth: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The view of the same room after each of its points p has moved to `matrix @ p`."""
    sources = np.tensordot(np.linalg.inv(matrix).astype(np.float32), rays(len(depth)), 1)
    x, y = pixel_positions(sources, len(depth))
    moved = blend_depth(look_up(depth, x, y, "linear"), look_up(depth, x, y, "nearest"))
    return look_up(picture, x, y, "cubic"), moved / np.sqrt(np.square(sources).sum(axis=0))


def _saturate(picture: np.ndarray, factor: float) -> np.ndarray:
    return cv2.transform(picture, factor * np.eye(3) + (1 - factor) * LUMA)


def _jitter(picture: np.ndarray, rng: Rng) -> np.ndarray:
    brightness, contrast, saturation = rng.uniform(0.8, 1.2, 3)
    levels = np.arange(256)
    mean = brightness * np.dot(cv2.mean(picture)[:3], LUMA)
    picture = _saturate(cv2.LUT(picture, quantise((mean + contrast * (brightness * levels - mean)) / 255)), saturation)
    turned = np.stack([(levels + round(rng.uniform(-0.1, 0.1) * 256)) % 256, levels, levels], axis=-1)
    hsv = cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV_FULL), turned.astype(np.uint8)[None])
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)


def _cover_poles(picture: np.ndarray, rng: Rng) -> None:
    """Scanners see neither pole, and fill them with a blur or with black; photographers hide the tripod."""
    height, width = picture.shape[:2]
    flat = rng.random() < 0.35
    for cap in (picture, picture[::-1])[rng.random() < 0.4 :]:
        rows = max(round(height * rng.uniform(0.04, 0.17)), 1)
        rim = resize(cap[None, rows].copy(), (1, int(rng.integers(6, 40))), "area")
        rim, share = resize(rim, (1, width), "linear"), np.linspace(0, 1, rows)[:, None, None]
        cap[:rows] = rng.choice([0, int(rng.integers(256))]) if flat else rim * share + rim.mean(axis=1) * (1 - share)


def _other_camera(picture: np.ndarray, rng: Rng) -> np.ndarray:
    size = picture.shape[:2]
    tones = (np.linspace(0, 1, 256)[:, None] * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.035, 3))).clip(0, 1)
    tones **= np.exp(rng.normal(0, 0.2))
    tones += rng.uniform(-0.2, 0.7) * tones * (1 - tones) * (2 * tones - 1)
    picture = _saturate(cv2.LUT(picture, quantise(tones)[None]), rng.uniform(0.5, 1.4) * (rng.random() > 0.03))
    if rng.random() < 0.4:  # tone mapping evens out the light and strengthens detail
        coarse = resize(cv2.blur(resize(picture, (16, 32), "area"), (3, 3)), size, "linear")
        gain = rng.uniform(0, 0.6)
        picture = cv2.addWeighted(picture, 1 + gain, coarse, -gain * 1.3, 0.3 * gain * 140)
    sharpen = rng.uniform(-0.5, 0.9)
    picture = cv2.addWeighted(picture, 1 + sharpen, cv2.GaussianBlur(picture, (3, 3), 0), -sharpen, 0)
    # Stains, uneven light and sensor noise, as noise at three scales.
    grime = np.zeros(size, np.float32)
    for shrink, most in ((24, 0.07), (5, 0.03), (1, 0.025)):
        noise = rng.random((size[0] // shrink + 1, size[1] // shrink + 1), np.float32) - 0.5
        grime += resize(noise, size, "linear") * (3.5 * most * rng.random() ** 2)
    picture = cv2.multiply(picture, cv2.merge([1 + grime] * 3), dtype=cv2.CV_8U)
    if rng.random() < 0.35:
        _cover_poles(picture, rng)
    return picture


def augment(
    picture: np.ndarray, depth: np.ndarray, yaw: int | None, config: Augment, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """A pair with a `yaw` in degrees is one of four turns of a view, so chance adds at most a quarter turn."""
    width = depth.shape[1]
    roll, mirror, jitter, camera = rng.random(4) < [config.roll, config.mirror, config.jitter, config.camera]
    shift = width * (yaw or 0) // 360 + (int(rng.integers(width if yaw is None else width // 4)) if roll else 0)
    if config.stretch > 1 or config.tilt:
        tip = rng.laplace(0, np.radians(config.tilt), 2) * (rng.random() < 0.5)
        stretch = np.diag([*config.stretch ** rng.uniform(-1, 1, 2), 1])
        picture, depth = deform(picture, depth, rotation(-2 * np.pi * shift / width, *tip) @ stretch)
    else:
        picture, depth = np.roll(picture, shift, axis=1), np.roll(depth, shift, axis=1)
    if mirror:
        picture, depth = cv2.flip(picture, 1), cv2.flip(depth, 1)
    if jitter:
        picture = _jitter(picture, rng)
    return _other_camera(picture, rng) if camera else picture, depth
