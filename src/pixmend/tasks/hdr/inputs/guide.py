"""What the gain network reads of a photo.

Places are (N, 2) float32: x and y as shares of the panorama's width and height.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pixmend.ops.colour import dimmest
from pixmend.ops.resize import resize
from pixmend.ops.sphere import wrap_columns
from pixmend.ops.warp import sample

GATE = 0.9, 0.97
"""A pixel whose brightest channel is below the first display value gets no gain, and above the second all of it."""
WHITE = 0.94, 0.99
"""The same for a pixel's dimmest channel, and whether it counts as burnt out."""
CELL = 8
"""Pixels a side of the studied panorama in one cell of the network's maps."""


def ramp(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return ((values - ends[0]) / (ends[1] - ends[0])).clip(0, 1)


def read_at(planes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(N, C) bilinear readings of a panorama that `wrap_columns` has continued by one column."""
    size = np.array([planes.shape[1] - 2, planes.shape[0]], np.float32)
    return sample(planes, places * size + np.array([0.5, -0.5], np.float32))


def _halved(planes: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(wrap_columns(planes, 1), (3, 3), 0, borderType=cv2.BORDER_REPLICATE)[:, 1:-1]
    return resize(smooth, (len(planes) // 2, planes.shape[1] // 2), "area")


@dataclass(frozen=True)
class Guide:
    """Display RGB and the burnt-out share, in 0..1, at a half, a quarter and an eighth of a panorama's size."""

    levels: list[np.ndarray]

    @staticmethod
    def of(photo: np.ndarray) -> Guide:
        """From uint8 (H, 2H, 3)."""
        red, green, blue = cv2.split(photo)
        table = (255 * ramp(np.arange(256) / 255, WHITE)).astype(np.uint8)
        white = cv2.LUT(cv2.min(cv2.min(red, green), blue), table)
        levels = [_halved(cv2.merge([red, green, blue, white])) * np.float32(1 / 255)]
        for _ in range(2):
            levels.append(_halved(levels[-1]))
        return Guide([wrap_columns(level, 1) for level in levels])

    @property
    def overview(self) -> np.ndarray:
        """(4, H/4, W/4), for the U-Net."""
        return self.levels[1][:, 1:-1].transpose(2, 0, 1)

    def around(self, colours: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(N, 16): the four planes for pixels of these (N, 3) display colours, and then at each level."""
        own = [colours, ramp(dimmest(colours), WHITE)[:, None]]
        return np.concatenate([*own, *(read_at(level, places) for level in self.levels)], axis=1)
