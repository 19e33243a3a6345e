"""Optical flow as Middlebury `.flo` files and colour pictures. A flow is (H, W, 2) float32, in pixels."""

import itertools
import struct
from pathlib import Path

import numpy as np

from pixmend.errors import PixmendError
from pixmend.files import require_file
from pixmend.media.frame import Content, Frame, Size

_HEADER = struct.Struct("<4sii")
_MAGIC = b"PIEH"
_UNKNOWN = 1e9
_HUES = (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1), (1, 0, 1), (1, 0, 0)
_HUE_STOPS = [0, *itertools.accumulate((15, 6, 4, 11, 13, 6))]


def flow_size(path: Path) -> Size:
    """The size in a file's header, checked against its length."""
    require_file(path)
    with path.open("rb") as file:
        magic, width, height = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
    if magic != _MAGIC or min(width, height) < 1 or path.stat().st_size != _HEADER.size + 8 * width * height:
        raise PixmendError(f"{path} is not a Middlebury flow file, or is truncated.")
    return height, width


class Flow(Content):
    suffixes = (".flo",)

    def read(self, path: Path) -> Frame:
        """Vectors that the file marks as unknown become zero."""
        size = flow_size(path)
        flow = np.fromfile(path, "<f4", offset=_HEADER.size).reshape(*size, 2)
        return Frame(np.where(np.abs(flow) < _UNKNOWN, flow, np.float32(0)), name=path.name)

    def write(self, frame: Frame, path: Path) -> None:
        path.write_bytes(_HEADER.pack(_MAGIC, *frame.size[::-1]) + frame.pixels.astype("<f4").tobytes())

    def preview(self, pixels: np.ndarray) -> np.ndarray:
        """Middlebury's colours: hue is direction, red being rightward, and the longest vector is saturated."""
        x, y = pixels[..., 0], pixels[..., 1]
        speed = np.hypot(x, y)
        place = (np.arctan2(-y, -x) / np.pi + 1) / 2 * (_HUE_STOPS[-1] - 1)
        hue = np.stack([np.interp(place, _HUE_STOPS, channel) for channel in zip(*_HUES, strict=True)], -1)
        return (255 * (1 - (speed / (speed.max() + 1e-5))[..., None] * (1 - hue))).astype(np.uint8)


FLOW = Flow()
