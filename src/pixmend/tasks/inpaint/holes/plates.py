"""Frames with their holes, and the boxes that keep all work close to those holes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from pixmend.media.frame import Size
from pixmend.ops.colour import quantise, to_float
from pixmend.ops.fill import smooth_fill
from pixmend.ops.resize import resize
from pixmend.ops.warp import Method, sample

if TYPE_CHECKING:
    from pixmend.tasks.inpaint.motion.measuring import Motion

RIM = 4
"""Known pixels that a plate's box keeps around its hole."""


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @staticmethod
    def around(mask: np.ndarray) -> Box | None:
        left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
        return Box(top, left, top + height, left + width) if width else None

    @property
    def size(self) -> Size:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def corner(self) -> np.ndarray:
        return np.array([self.left, self.top], np.float32)

    def grown(self, margin: int, size: Size) -> Box:
        """Larger on every side, within a frame of `size`."""
        top, left, bottom, right = self
        return Box(
            max(top - margin, 0), max(left - margin, 0), min(bottom + margin, size[0]), min(right + margin, size[1])
        )

    def joined(self, other: Box) -> Box:
        return Box(*map(min, self[:2], other[:2], strict=True), *map(max, self[2:], other[2:], strict=True))

    def meets(self, other: Box) -> bool:
        return (
            self.top < other.bottom and other.top < self.bottom and self.left < other.right and other.left < self.right
        )

    def points(self) -> np.ndarray:
        """The frame position of each pixel: (h, w, 2) float32, x then y."""
        points = np.empty((*self.size, 2), np.float32)
        points[..., 0], points[..., 1] = np.arange(self.left, self.right), np.arange(self.top, self.bottom)[:, None]
        return points

    def to_cells(self, points: np.ndarray, cells: Size) -> np.ndarray:
        """(h, w, 2) frame positions as positions in this box once it is resized to `cells`."""
        scale = np.divide(cells, self.size)[::-1]
        return cv2.transform(points, np.column_stack([np.diag(scale), (0.5 - self.corner) * scale - 0.5]))


@dataclass(frozen=True)
class Patch:
    """Values on a box of a frame, and zero beyond it."""

    values: np.ndarray
    box: Box

    def at(self, points: np.ndarray, method: Method = "nearest") -> np.ndarray:
        """The values at (..., 2) frame positions."""
        return sample(self.values, shifted(points, -self.box.corner), method, "zero")


def shifted(points: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Adds one (x, y) to float32 points, as complex numbers: NumPy is slow to broadcast over pairs."""
    return (np.ascontiguousarray(points).view(np.complex64) + np.complex64(complex(*by))).view(np.float32)


def resize_mask(mask: np.ndarray, size: Size) -> np.ndarray:
    """A boolean mask at another size. A smaller one covers every pixel that the hole touches."""
    if mask.shape == size:
        return mask
    levels = mask.view(np.uint8) * np.uint8(255)
    return resize(levels, size, "area") > 0 if size[0] * size[1] < mask.size else resize(levels, size, "linear") > 127


def dilate(mask: np.ndarray, radius: float) -> np.ndarray:
    """A boolean mask grown by a disc, in a time that does not depend on its radius."""
    box = Box.around(mask)
    if box is None or radius < 1:
        return mask
    near, grown = box.grown(int(radius), mask.shape).slices, np.zeros(mask.shape, bool)
    grown[near] = cv2.distanceTransform((~mask[near]).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) <= radius
    return grown


def distant_parts(hole: np.ndarray, gap: int) -> list[Box]:
    """Plate boxes for the parts of a hole that lie more than `gap` apart, such as logos in opposite corners."""
    *_, measures, _ = cv2.connectedComponentsWithStats(dilate(hole, gap / 2).view(np.uint8))
    zones: list[Box] = []
    for left, top, width, height, _ in measures[1:].tolist():
        zone = Box(top, left, top + height, left + width)
        while met := next((other for other in zones if zone.meets(other)), None):
            zones.remove(met)
            zone = zone.joined(met)
        zones.append(zone)
    tight = [np.add(Box.around(hole[zone.slices]) or 0, zone[:2] * 2).tolist() for zone in zones]
    return [Box(*box).grown(RIM, hole.shape) for box in tight]


class Plate:
    """A frame whose hole has been painted over, so that nothing can ever read what was there.

    Attributes:
        pixels: (H, W, C) in the frame's own type, smoothly filled.
        hole: (H, W) bool.
        box: The hole with a rim of known pixels, or None if there is no hole.
        onward: The motion to the next frame, once it is measured.
        backward: The motion to the frame before.
    """

    def __init__(self, pixels: np.ndarray, hole: np.ndarray, box: Box | None = None) -> None:
        """`pixels` are painted in place. Plates that each have the `box` of one part of a hole may share them."""
        self.pixels, self.hole = pixels, hole
        self.box = box or ((tight := Box.around(hole)) and tight.grown(RIM, hole.shape))
        self.onward: Motion | None = None
        self.backward: Motion | None = None
        if self.box:
            self.paint(smooth_fill(self.colours(), ~hole[self.box.slices]))

    @property
    def size(self) -> Size:
        return self.hole.shape

    def colours(self) -> np.ndarray:
        """The box as float32 in 0..1."""
        assert self.box
        return to_float(self.pixels[self.box.slices])

    def paint(self, colours: np.ndarray) -> None:
        """Take the hole's pixels from a float picture of the box."""
        assert self.box
        inner = self.box.slices
        np.copyto(self.pixels[inner], quantise(colours, self.pixels.dtype), where=self.hole[inner][..., None])
