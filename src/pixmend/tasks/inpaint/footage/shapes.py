"""The random masks that FGT trains on: one closed curve, which stays still or wanders."""

from collections.abc import Sequence

import cv2
import numpy as np

from pixmend.media.frame import Size

SPAN = 0.7
"""The share of its box that a shape covers along each side."""
TRAINING_WIDTH = 432
"""Speeds are in pixels of a frame this wide."""


def _outline(rng: np.random.Generator) -> np.ndarray:
    """(N, 2) points along six to eight cubic Béziers, centred and spanning 1 along each axis."""
    segments, spread = rng.integers(6, 9), rng.choice([0.6, 0.7, 0.8])
    angles = np.linspace(0, 2 * np.pi, 3 * segments, endpoint=False)
    controls = rng.uniform(1 - spread, 1 + spread, (len(angles), 1)) * np.stack([np.cos(angles), np.sin(angles)], 1)
    t = np.linspace(0, 1, 16, endpoint=False)[:, None]
    basis = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    points = (basis @ controls[(3 * np.arange(segments)[:, None] + np.arange(4)) % len(controls)]).reshape(-1, 2)
    return (points - points.min(0)) / np.ptp(points, axis=0) - 0.5


def random_outlines(rng: np.random.Generator, size: Size, count: int, moving: bool | None = None) -> list[np.ndarray]:
    """One shape's (N, 2) outline, x then y, on each of `count` frames. By default half of all shapes move."""
    frame = np.array(size[::-1], float)
    box = rng.uniform(frame / 3, frame)
    shape, centre = _outline(rng) * SPAN * box, rng.uniform(box / 2, frame - box / 2)
    if not (rng.random() < 0.5 if moving is None else moving):
        return [shape + centre] * count

    def launch() -> np.ndarray:
        return rng.uniform([1, 0], [3, 2 * np.pi])

    outlines, motion = [], launch()
    for _ in range(count):
        change, turn = rng.random(), np.eye(2)
        if change < 0.25:
            shape = shape * min(rng.uniform(0.9, 1.1), *(frame / np.ptp(shape, axis=0)))
        elif change < 0.5:
            angle = np.radians(rng.uniform(1, 10) * rng.choice([-1, 1]))
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        outlines.append((shape + centre - frame / 2) @ turn + frame / 2)
        speed, heading = motion
        wanted = centre + speed * frame[0] / TRAINING_WIDTH * np.array([np.cos(heading), np.sin(heading)])
        centre = wanted.clip(box / 2, frame - box / 2)
        motion = motion + rng.normal(0, [1.5, 0.25]) if (centre == wanted).all() else launch()
    return outlines


def paint_outlines(outlines: Sequence[np.ndarray], size: Size) -> np.ndarray:
    """(T, H, W) bool."""
    masks = np.zeros((len(outlines), *size), np.uint8)
    for mask, outline in zip(masks, outlines, strict=True):
        cv2.fillPoly(mask, [outline.round().astype(np.int32)], 1)
    return masks.view(bool)
