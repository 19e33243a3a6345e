"""Depth maps: float32 (H, W, 1) metres along each ray, and 0 where that is unknown."""

import logging
import math
from pathlib import Path

import numpy as np

from pixmend.errors import PixmendError
from pixmend.files import require_file
from pixmend.media.cloud import write_cloud
from pixmend.media.exr import read_exr, write_exr
from pixmend.media.frame import Content, Frame, Size, check_input_size
from pixmend.media.photo import PHOTO, to_srgb
from pixmend.ops.colour import quantise, split_alpha
from pixmend.ops.resize import resize

log = logging.getLogger(__name__)

UNIT = "units_per_metre"
"""The PNG text chunk that records a unit, and the note of a frame that asks for one."""
MILLIMETRES = 1000
READABLE = (".exr", ".png", ".npy")
_PNG_PEAK = 65_535
_NOTHING_HIT = 1e9
"""Renderers mark an empty ray with infinity, or with a number such as 1e10."""


def blend_depth(linear: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Of two resamplings, the interpolated one, except at edges and holes, where it would float in the air."""
    return np.where(np.abs(linear - nearest) < 0.03 * nearest, linear, nearest)


def resize_depth(depth: np.ndarray, size: Size) -> np.ndarray:
    return blend_depth(resize(depth, size, "linear"), resize(depth, size, "nearest"))


def recorded_unit(path: Path) -> float | None:
    """The units per metre of a PNG that we wrote."""
    from PIL.PngImagePlugin import PngImageFile

    try:
        with PngImageFile(path) as image:
            unit = float(image.info[UNIT])
    except KeyError, SyntaxError, ValueError:
        return None
    return unit if 0 < unit < math.inf else None


def _read_npy(path: Path) -> np.ndarray:
    require_file(path)
    try:
        values = np.load(path, mmap_mode="r")
    except (ValueError, EOFError) as error:
        raise PixmendError(f"{path} is not a NumPy array of numbers, or is truncated.") from error
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "fiu" or values.squeeze().ndim != 2:
        raise PixmendError(f"{path} should hold one (H, W) array of numbers.")
    check_input_size(path, values.squeeze().shape)
    return values.squeeze()[..., None]


def read_stored(path: Path) -> np.ndarray:
    """A file's float32 (H, W) values, in its own unit, with 0 for every hole."""
    suffix = path.suffix.lower()
    if suffix not in READABLE:
        raise PixmendError(f"Cannot read depth from {path}: it should be one of {' '.join(READABLE)}")
    stored = read_exr(path) if suffix == ".exr" else _read_npy(path) if suffix == ".npy" else PHOTO.read(path).pixels
    colour = split_alpha(stored)[0]
    if colour.shape[2] > 1 and not np.array_equal(colour[..., 0], colour[..., 1], equal_nan=True):
        raise PixmendError(f"{path} is a colour picture, not a depth map.")
    values = colour[..., 0]
    known = (values > 0) & (values < (_PNG_PEAK if values.dtype == np.uint16 else np.float32(_NOTHING_HIT)))
    return np.where(known, values, 0).astype(np.float32)


def _write_png(path: Path, metres: np.ndarray, unit: float) -> None:
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    furthest, asked = float(metres.max()), unit
    while furthest * unit > _PNG_PEAK - 1:  # the peak itself means a hole
        unit /= 10
    if unit != asked:
        log.warning("%s reaches %.1f m, so it has %g units a metre, not %g.", path.name, furthest, unit, asked)
    text = PngInfo()
    text.add_text(UNIT, f"{unit:.12g}")
    counts = np.maximum(np.rint(metres * np.float32(unit)), metres > 0).astype(np.uint16)
    Image.fromarray(counts).save(path, "PNG", pnginfo=text, compress_level=1)


def _without_holes(pixels: np.ndarray) -> np.ndarray:
    metres = pixels.reshape(pixels.shape[:2])
    return np.where((metres > 0) & (metres < _NOTHING_HIT), metres, 0).astype(np.float32, copy=False)


class Depth(Content):
    """A `.ply` can only be written. It takes its colours from the frame's source."""

    suffixes = (*READABLE, ".ply")

    def read(self, path: Path) -> Frame:
        values, unit = read_stored(path), recorded_unit(path) if path.suffix.lower() == ".png" else 1
        if unit is None:
            raise PixmendError(f"{path} records no unit.")
        return Frame(values[..., None] / np.float32(unit), path.name)

    def write(self, frame: Frame, path: Path) -> None:
        metres = _without_holes(frame.pixels)
        if frame.notes.get(UNIT) and path.suffix.lower() != ".png":
            log.warning("%s is in metres: --units-per-metre applies only to a .png.", path.name)
        match path.suffix.lower():
            case ".exr":
                write_exr(path, metres)
            case ".npy":
                with path.open("wb") as file:  # given a name, NumPy would add .npy to .NPY
                    np.save(file, metres)
            case ".png":
                _write_png(path, metres, frame.notes.get(UNIT) or MILLIMETRES)
            case _:
                source = frame.source
                write_cloud(path, metres, PHOTO.preview(to_srgb(source)) if source else self.preview(metres))

    def preview(self, pixels: np.ndarray) -> np.ndarray:
        """Red is near and blue far, evenly in the logarithm; holes are black."""
        import cv2

        metres = _without_holes(pixels)
        known = metres > 0
        if not known.any():
            return np.zeros((*metres.shape, 3), np.uint8)
        some = metres[known]
        near, far = np.log(np.percentile(some[:: len(some) // 100_000 + 1], [0.5, 99.5])).tolist()
        nearness = (far - np.log(np.where(known, metres, 1))) / max(far - near, 0.01)
        colours = cv2.applyColorMap(quantise(0.05 + 0.9 * nearness.clip(0, 1)), cv2.COLORMAP_TURBO)
        return colours[..., ::-1] * known[..., None]


DEPTH = Depth()
