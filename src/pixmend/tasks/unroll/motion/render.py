"""Drawing the corrected frame from the frame itself and its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pixmend.ops.colour import quantise, split_alpha
from pixmend.ops.fill import smooth_fill
from pixmend.ops.flow import resize_flow
from pixmend.ops.resize import resize
from pixmend.ops.warp import sample, warp
from pixmend.tasks.unroll.motion.paths import Match, Motion
from pixmend.tasks.unroll.motion.vectors import Vectors, as_pairs, own_points

_FEATHER = 3  # grid pixels
_GAIN_CELL = 16  # grid pixels
_AGREEMENT = 0.06  # the difference in brightness at which a neighbour is taken to show something else
_SHADING = 0.05  # how far a cell's log gain may stray from the frame's


@dataclass(frozen=True)
class View:
    """A frame's (H, W, C) pixels, and their colour as float32 on the flow's grid."""

    pixels: np.ndarray
    small: np.ndarray


def _cover(points: Vectors, feather: np.ndarray | float) -> np.ndarray:
    """1 well inside the frame, falling to 0 at its edge."""
    height, width = points.shape
    x, y = points.real, points.imag
    depth = np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y))
    return ((depth + 0.25) / feather).clip(0, 1)


def _gains(wanted: np.ndarray, seen: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """A coarse map of the factors that give `seen` the exposure and colour of `wanted`, measured where both show."""
    cells = -(-overlap.shape[0] // _GAIN_CELL), -(-overlap.shape[1] // _GAIN_CELL)
    weights, share = cv2.merge([overlap] * wanted.shape[2]), resize(overlap, cells, "area")
    ours, theirs = (resize((x + 0.02) * weights.reshape(x.shape), cells, "area") + 1e-9 for x in (wanted, seen))
    logs = np.log(ours / theirs)
    if (known := share > 0.5 * share.max()).any():  # a cell that is far from the rest is a mismatch, not shading
        usual = np.median(logs[known], axis=0)
        logs = logs.clip(usual - _SHADING, usual + _SHADING)
    return np.exp(np.atleast_3d(cv2.blur(smooth_fill(logs, share), (3, 3))))


def _compose(parts: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> np.ndarray:
    """The sum of full-size pictures, each read at its points and multiplied by its colour factors, on the grid."""
    first = parts[0][0]
    size, peak = first.shape[:2], 1 if first.dtype.kind == "f" else np.iinfo(first.dtype).max
    total = np.zeros(first.shape, np.float32)
    for pixels, points, factors in parts:
        moved = warp(pixels, resize_flow(as_pairs(points - own_points(points.shape)), size), "cubic")
        share = resize(factors / peak, size, "linear")
        share *= moved
        total += share
    return quantise(total, first.dtype)


def render(view: View, motion: Motion, neighbours: Sequence[tuple[View, Match]]) -> np.ndarray:
    """The frame as at the instant of its middle row, in the type of its pixels.

    Neighbours supply what the frame did not see. Where they agree with it they also get a share that grows
    as that instant nears their own sighting, which averages out noise and errors in the motion.
    """
    origins = motion.origins()
    distance = np.abs(origins - own_points(motion.size))
    cover = _cover(origins, distance.clip(0.1, _FEATHER))  # a border that stays put is left alone
    own, delay = sample(view.small, as_pairs(origins)), np.abs(motion.delay(origins))
    sources = [(view.pixels, origins, np.ones_like(own))]
    weights = [cover + 1e-4]  # where no frame saw anything, this one's edge repeats
    for neighbour, match in neighbours:
        points = origins + motion.flow(match).at(origins)
        seen, its_cover = sample(neighbour.small, as_pairs(points)), _cover(points, _FEATHER)
        gains = resize(_gains(own, seen, cover * its_cover), motion.size, "linear")
        difference = cv2.blur(np.abs(own - seen * gains) @ np.full(own.shape[2], 1 / own.shape[2], np.float32), (5, 5))
        nearness = delay / np.maximum(np.abs(match.gap + motion.delay(points)), delay + 1e-6)
        share = nearness * np.minimum(distance, 1) * np.exp(-np.square(difference / _AGREEMENT))
        sources.append((neighbour.pixels, points, gains))
        weights.append(its_cover * (1 - cover + cover * share))
    total, parts = np.sum(weights, 0), []
    for (pixels, points, gains), weight in zip(sources, weights, strict=True):
        factors = np.atleast_3d(cv2.merge([weight / total] * pixels.shape[2]))
        split_alpha(factors)[0][...] *= gains
        parts.append((pixels, points, factors))
    return _compose(parts)
