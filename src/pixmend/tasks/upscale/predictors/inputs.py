"""What an upscaling network is fed: a tile, or the samples that set the ranges of int8 arithmetic."""

import itertools
import zlib

import numpy as np

from pixmend.contracts import Calibration, Footprint
from pixmend.media.clip import Clip
from pixmend.media.photo import PHOTO
from pixmend.media.samples import sample_photos
from pixmend.ops.colour import studio_luma, to_float, to_rgb
from pixmend.ops.resize import round_up

_SIDE = 192


def as_input(pixels: np.ndarray, colors: int) -> np.ndarray:
    """A display picture as (colors, H, W) float32, or as (H, W, 3) uint8 where that loses nothing."""
    rgb = to_rgb(pixels)
    if colors == 3 and rgb.dtype == np.uint8:
        return rgb
    return (to_float(rgb) if colors == 3 else studio_luma(to_float(rgb))).transpose(2, 0, 1)


def _standard_inputs() -> list[np.ndarray]:
    """Photos, and blocks of pure colours, whose edges are as hard as a screenshot's."""
    photos = [PHOTO.read(path).pixels[::3, ::3] for path in sample_photos().values()]
    blocks = np.random.default_rng(0).integers(2, size=(24, 24, 3), dtype=np.uint8) * 255
    hard = [picture.repeat(side, 0).repeat(side, 1) for picture in (blocks, blocks[..., :1]) for side in (2, 5)]
    return [picture[None] for picture in map(to_rgb, photos + hard)]


STANDARD = Calibration("standard", _standard_inputs)


def from_clip(clip: Clip, colors: int, footprint: Footprint) -> Calibration:
    """The squares of highest contrast in the first seconds of the user's own input."""
    side = round_up(max(_SIDE, footprint.minimum), footprint.multiple)
    squares: list[np.ndarray] = []
    for frame in itertools.islice(clip, 0, 100, 20):
        padded = np.pad(to_rgb(frame.pixels), [(0, -length % side) for length in frame.size] + [(0, 0)], "symmetric")
        corners = itertools.product(*(range(0, length, side) for length in frame.size))
        squares += [padded[top : top + side, left : left + side] for top, left in corners]
        squares.sort(key=lambda square: -np.diff(to_float(square), axis=1).std())
        squares = [square.copy() for square in squares[:8]]
    return Calibration(str(zlib.crc32(np.stack(squares).data)), lambda: [as_input(s, colors)[None] for s in squares])
