"""Compact light sources: drawing one into a result, and setting its share of the light."""

import cv2
import numpy as np

from pixmend.ops.colour import brightest, dimmest, to_float
from pixmend.ops.light import LUMINANCE
from pixmend.ops.resize import resize
from pixmend.ops.sphere import row_areas
from pixmend.ops.strips import strips
from pixmend.tasks.hdr.inputs.guide import GATE

_RADIUS = 5
"""Degrees around its centre within which clipped pixels belong to a source."""
_DISC = 0.2
"""Degrees: the σ of a drawn sun, about that of the real one. It is never less than 0.6 pixels."""
_SEARCH_HEIGHT = 1024


def _around(
    size: tuple[int, ...], centre: tuple[float, float], wrap: bool, sphere: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and distance in degrees of the pixels within `_RADIUS` of a centre given as shares (y, x).

    A picture that is no `sphere` counts as 180° high.
    """
    pixel = 180 / size[0]
    radius = max(_RADIUS, 2 * pixel)
    down, across = (np.arange(length) + 0.5 - at * length for length, at in zip(size, centre, strict=False))
    if wrap:
        across = (across + size[1] / 2) % size[1] - size[1] / 2
    rows = np.flatnonzero(np.abs(down) * pixel <= radius)
    narrowing = np.sqrt(np.sin(np.pi * (rows + 0.5) / size[0]) * np.sin(np.pi * centre[0])) if sphere else 1
    distance = pixel * np.hypot(down[rows, None], np.reshape(narrowing, (-1, 1)) * across)
    inside, cols = np.nonzero(distance <= radius)
    return rows[inside], cols, distance[inside, cols]


def _disc(distance: np.ndarray, height: int) -> np.ndarray:
    """Weights that sum to one."""
    weights = np.exp((distance.min() ** 2 - distance**2) / (2 * max(_DISC, 0.6 * 180 / height) ** 2))
    return weights / weights.sum()


def _areas(height: int, sphere: bool) -> np.ndarray:
    return row_areas(height)[:, 0, 0] if sphere else np.ones(height, np.float32)


def draw_sun(
    light: np.ndarray, photo: np.ndarray, centre: tuple[float, float], mean: np.ndarray, wrap: bool, sphere: bool
) -> None:
    """Raise the mean RGB of `light` over all directions by `mean`, on the white pixels of `photo` nearest `centre`."""
    rows, cols, distance = _around(light.shape, centre, wrap, sphere)
    white = to_float(dimmest(photo[rows, cols])) >= GATE[1]
    if white.any():
        rows, cols, disc = rows[white], cols[white], _disc(distance[white], len(light))
        light[rows, cols] += disc[:, None] * mean * light[..., 0].size / (disc @ _areas(len(light), sphere)[rows])


def _brightest_place(light: np.ndarray, clipped: np.ndarray, wrap: bool) -> tuple[float, float]:
    """The (y, x) shares of the clipped pixel with the most light around it."""
    shrink = max(max(len(light), light.shape[1] // 4) // _SEARCH_HEIGHT, 1)
    size = max(len(light) // shrink, 1), max(light.shape[1] // shrink, 1)
    inside = resize(clipped.astype(np.float32), size, "area") > 0
    margin = min(size[0] // 16 + 4, size[1]) * wrap
    padded = np.pad(inside * (resize(light, size, "area") @ LUMINANCE), [(0, 0), (margin, margin)], mode="wrap")
    # The wide blur finds the middle of an even patch.
    score = sum(cv2.GaussianBlur(padded, (0, 0), max(size[0] / share, 0.5)) for share in (512, 64))
    score = np.where(inside, np.asarray(score)[:, margin : margin + size[1]], -1)
    row, col = np.unravel_index(score.argmax(), size)
    return (int(row) + 0.5) / size[0], (int(col) + 0.5) / size[1]


def set_sun_share(light: np.ndarray, photo: np.ndarray, share: float, wrap: bool, sphere: bool) -> str | None:
    """Give the brightest source that clipped in `photo` a `share` of the luminance, in place, or say why not."""
    clipped = to_float(brightest(photo)) >= GATE[1]
    if not clipped.any():
        return "nothing is clipped, so --sun has no source to set."
    rows, cols, distance = _around(light.shape, _brightest_place(light, clipped, wrap), wrap, sphere)
    at = ((2 * rows + 1) * len(photo) // (2 * len(light)), (2 * cols + 1) * photo.shape[1] // (2 * light.shape[1]))
    own = clipped[at] | (distance == distance.min())
    rows, cols, distance = rows[own], cols[own], distance[own]

    areas = _areas(len(light), sphere)
    total = sum(
        float((light[part] @ LUMINANCE).sum(axis=1, dtype=np.float64) @ areas[part]) for part in strips(light.shape)
    )
    source = light[rows, cols].astype(np.float64)
    present = source @ LUMINANCE @ areas[rows]
    change = (total - present) * share / (1 - share) - present
    if change >= 0:
        disc = _disc(distance, len(light))
        colour = disc @ source
        light[rows, cols] = source + disc[:, None] * colour * change / (colour @ LUMINANCE * (disc @ areas[rows]))
        return None
    excess = (source - 1).clip(min=0)
    spare = excess @ LUMINANCE @ areas[rows]
    light[rows, cols] = source - excess * (-change / max(spare, -change))
    if spare < -change and share:
        return f"its brightest source has {(present - spare) / (total - spare):.1%} of the light even at plain white."
    return None
