"""Scene-linear pictures, as OpenEXR or Radiance files."""

import math
import re
from pathlib import Path

import numpy as np

from pixmend.errors import PixmendError
from pixmend.files import require_file
from pixmend.media.exr import MAGIC, read_chromaticities, read_exr, write_exr
from pixmend.media.frame import Content, Frame, check_input_size
from pixmend.ops.colour import brightest, photograph, split_alpha
from pixmend.ops.light import REC709, to_rec709
from pixmend.ops.strips import strips

_HEADER = re.compile(rb"#\?(.*?)\n\n([-+][XY]) (\d{1,10}) ([-+][XY]) (\d{1,10})\n", re.DOTALL)
_HALF_PEAKS = 0.5, 65_504
"""A picture whose peak lies between these fits 16-bit floats, its shadows included."""


def _read_rgbe(path: Path, start: bytes) -> Frame:
    import cv2

    header = _HEADER.match(start)
    if header is None:
        raise PixmendError(f"{path} is neither an OpenEXR nor a Radiance picture.")
    if (header[2], header[4]) != (b"-Y", b"+X") or b"rle_xyze" in header[1]:
        raise PixmendError(f"{path} is turned or holds XYZ. Save it as an upright RGB file.")
    check_input_size(path, (int(header[3]), int(header[5])))
    try:
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        exposure = math.prod(map(float, re.findall(rb"^EXPOSURE=(.*)", header[1], re.MULTILINE)))
        named = re.search(rb"^PRIMARIES=((?:\s*\S+){8})", header[1], re.MULTILINE)
        primaries = tuple(map(float, named[1].split())) if named else REC709
    except (cv2.error, ValueError) as error:
        raise PixmendError(f"{path} is truncated or damaged.") from error
    if pixels is None or not exposure > 0:
        raise PixmendError(f"{path} is truncated or damaged.")
    return Frame(pixels[..., ::-1] / np.float32(exposure), path.name, tags={"chromaticities": primaries})


def _write_rgbe(path: Path, pixels: np.ndarray) -> None:
    import cv2

    stored = np.empty(pixels.shape, np.float32)
    for rows in strips(pixels.shape):
        # The encoder rounds down, which would darken the picture, so half a step is added first.
        peak = brightest(pixels[rows])[..., None]
        step = np.ldexp((peak > 0).astype(np.float32), np.frexp(peak * np.float32(512 / 511))[1] - 8)
        stored[rows] = cv2.cvtColor(pixels[rows] + step / 2, cv2.COLOR_RGB2BGR)
    done, encoded = cv2.imencode(".hdr", stored)
    if not done:
        raise PixmendError(f"Could not write {path.name} as a Radiance file.")
    encoded.tofile(path)


def scene_light(frame: Frame) -> np.ndarray:
    """(H, W, 3) Rec.709 RGB, finite and never negative: NaN is black, and infinity the brightest finite value."""
    colour = split_alpha(frame.pixels)[0]
    if not (finite := np.isfinite(colour)).all():
        colour = np.nan_to_num(colour, posinf=colour.max(where=finite, initial=0), neginf=0)
    primaries = frame.tags.get("chromaticities", REC709)
    if colour.shape[2] == 1:
        colour = colour.repeat(3, axis=2)
    elif any(primaries) and not np.allclose(primaries, REC709, atol=1e-3):  # Photoshop writes zeros for "unknown"
        try:
            with np.errstate(all="raise"):
                colour = colour @ to_rec709(primaries).T.astype(np.float32)
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            raise PixmendError(f"{frame.name} names colour primaries that span no colour space.") from error
    return np.maximum(colour, 0)


class Radiance(Content):
    """Files are read as stored, with their primaries in the tag `chromaticities`; `scene_light` applies those."""

    suffixes = (".exr", ".hdr")

    def read(self, path: Path) -> Frame:
        require_file(path)
        try:
            with path.open("rb") as file:
                start = file.read(1 << 16)
        except PermissionError as error:
            raise PixmendError(f"{path} cannot be read: permission denied.") from error
        if start.startswith(MAGIC):
            return Frame(read_exr(path), path.name, tags={"chromaticities": read_chromaticities(path)})
        return _read_rgbe(path, start)

    def write(self, frame: Frame, path: Path) -> None:
        """`frame` holds (H, W, 3) Rec.709 RGB. An EXR file gets 16-bit floats only if they can hold it."""
        if path.suffix.lower() == ".hdr":
            _write_rgbe(path, frame.pixels)
        else:
            write_exr(path, frame.pixels, half=bool(_HALF_PEAKS[0] <= frame.pixels.max() <= _HALF_PEAKS[1]))

    def preview(self, pixels: np.ndarray) -> np.ndarray:
        return photograph(scene_light(Frame(pixels)))

    def previews(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        light = scene_light(Frame(pixels))
        return {f"{stops} EV": photograph(light, stops) for stops in (0, -3, -6)}


RADIANCE = Radiance()
