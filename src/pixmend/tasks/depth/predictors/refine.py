"""From a network's small depth map to the picture's own size and a true scale."""

import cv2
import numpy as np

from pixmend.media.depth import resize_depth
from pixmend.ops.resize import resize
from pixmend.ops.sphere import latitudes, resize_around, wrap_columns
from pixmend.ops.strips import strips

_REACH = 3
"""Pixels from which an enlarged pixel may take its depth."""
_MARGIN = 2 * _REACH
_STEEP = 0.04
"""The change of log depth across a pixel that halves its weight."""
_TAPS = [(dy * step, dx * step) for step in (1, _REACH) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
_AFFINITY = np.exp(-np.arange(256, dtype=np.float32) / 10) + 1e-4
"""The weight of a neighbour, by the difference of its colour in 8-bit levels."""


def _padded(values: np.ndarray) -> np.ndarray:
    return cv2.copyMakeBorder(wrap_columns(values, _MARGIN), _MARGIN, _MARGIN, 0, 0, cv2.BORDER_REPLICATE)


def _snap(values: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Where log depth jumps, average it among neighbours of like colour. Both come `_padded`; the result is not."""
    height, width = len(values) - 2 * _MARGIN, values.shape[1] - 2 * _MARGIN

    def moved(padded: np.ndarray, dy: int = 0, dx: int = 0) -> np.ndarray:
        return padded[_MARGIN + dy : _MARGIN + dy + height, _MARGIN + dx : _MARGIN + dx + width]

    # Pixels on the blurred flank of a jump belong to neither side, so they count for little.
    steepness = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    firm = 1 / (1 + np.square(steepness / _STEEP))
    weighted = firm * values
    total, weights = moved(weighted) * 0.1, moved(firm) * 0.1
    for tap in _TAPS:
        alike = cv2.LUT(cv2.cvtColor(cv2.absdiff(moved(colours), moved(colours, *tap)), cv2.COLOR_RGB2GRAY), _AFFINITY)
        cv2.accumulateProduct(alike, moved(weighted, *tap), total)
        cv2.accumulateProduct(alike, moved(firm, *tap), weights)
    # A smooth surface is left alone, or it would take on the relief of its texture.
    window = (2 * _REACH + 1,) * 2
    trust = (moved(cv2.blur(np.abs(values - cv2.blur(values, window)), window)) * 120 - 0.4).clip(0, 1)
    return moved(values) + trust * (total / weights - moved(values))


def follow_edges(depth: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Positive (h, w) depth at the size of a uint8 RGB panorama. It grows in steps of at most 2, each snapped."""
    size = picture.shape[0], picture.shape[1]
    if size[0] <= len(depth):
        return resize_depth(depth, size)
    guides = [picture]
    while len(guides[-1]) > 2 * len(depth):
        rows = (len(guides[-1]) + 1) // 2
        guides.append(resize(guides[-1], (rows, 2 * rows), "area"))
    values = np.log(depth)
    for guide in reversed(guides):
        values = np.ascontiguousarray(resize_around(values, (guide.shape[0], guide.shape[1]), "linear"))
        smooth, colours = _padded(values), _padded(guide)
        for rows in strips(guide.shape, max(1 << 16, 32 * guide.shape[1])):  # thinner ones would be mostly margin
            read = slice(rows.start, rows.stop + 2 * _MARGIN)
            values[rows] = _snap(smooth[read], colours[read])
    return np.exp(values, out=values)


def floor_distance(depth: np.ndarray) -> float:
    """How far the floor of an (H, W) map lies below the camera: the lowest level that much of the view shares."""
    latitude = latitudes(len(depth))
    rows = (latitude < np.radians(-25)) & (latitude > np.radians(-80))  # not the tripod
    drops = np.sort(np.log(depth[rows] * -np.sin(latitude[rows])[:, None]), axis=None)
    low, high = np.searchsorted(drops, drops - 0.03), np.searchsorted(drops, drops + 0.03)
    support = high - low
    deepest = drops[support >= 0.3 * support.max()][-1]  # a bed or a table may cover more of it than the floor does
    near = np.abs(drops - deepest) < 0.1
    peak = np.argmax(support * near)
    return float(np.exp(np.median(drops[low[peak] : high[peak]])))
