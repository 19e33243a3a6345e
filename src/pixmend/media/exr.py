"""OpenEXR files as arrays, with their values as stored."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pixmend.errors import PixmendError, first_line
from pixmend.files import require_file
from pixmend.machine import cores
from pixmend.media.frame import Size, check_input_size
from pixmend.ops.light import REC709, to_xyz
from pixmend.ops.resize import resize

MAGIC = b"v/1\x01"
_LAYOUTS = ("R", "G", "B"), ("Y", "RY", "BY"), ("Y",), ("Z",), ("V",)


def _library() -> Any:
    import OpenEXR

    if OpenEXR.global_thread_count() == 0 and cores() > 1:
        OpenEXR.set_global_thread_count(cores())
    return OpenEXR


def _parts(path: Path, header_only: bool) -> list[Any]:
    require_file(path)
    try:
        with path.open("rb") as file:  # a stream, because the library takes only UTF-8 names
            if file.read(4) != MAGIC:
                raise PixmendError(f"{path} is not an OpenEXR file.")
            file.seek(0)
            return _library().File(file, separate_channels=True, header_only=header_only).parts
    except PermissionError as error:
        raise PixmendError(f"{path} cannot be read: permission denied.") from error
    except (RuntimeError, ValueError, OSError) as error:
        raise PixmendError(f"{path} is truncated or damaged.") from error


def _window_size(window: tuple[np.ndarray, np.ndarray]) -> Size:
    (left, top), (right, bottom) = (corner.tolist() for corner in window)
    return bottom - top + 1, right - left + 1


def _picture_channels(names: Collection[str]) -> list[str]:
    """The channels that make up the picture, from the unnamed layer or else the first that has one."""
    layers = sorted({name[: name.rfind(".") + 1] for name in names}, key=lambda n: (n != "", "Combined" not in n, n))
    for layer in layers:
        for layout in _LAYOUTS:
            if all(layer + channel in names for channel in layout):
                return [layer + channel for channel in (*layout, "A") if layer + channel in names]
    return list(names) if len(names) == 1 else []


def _in_display_window(pixels: np.ndarray, header: Mapping[str, Any]) -> np.ndarray:
    size = _window_size(header["displayWindow"])
    left, top = (header["dataWindow"][0].astype(np.int64) - header["displayWindow"][0]).tolist()
    if (top, left, *size) == (0, 0, *pixels.shape[:2]):
        return pixels
    shown = np.zeros((*size, pixels.shape[2]), np.float32)
    inside = pixels[max(-top, 0) : max(size[0] - top, 0), max(-left, 0) : max(size[1] - left, 0)]
    shown[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return shown


def read_chromaticities(path: Path) -> tuple[float, ...]:
    """The x and y of the file's red, green, blue and white."""
    return tuple(_parts(path, header_only=True)[0].header.get("chromaticities", REC709))


def read_exr(path: Path) -> np.ndarray:
    """The display window of the first part as float32 (H, W, C), zero where it has no data.

    The channels are RGB or a lone one such as Y or Z, then alpha if there is any. Non-finite values are kept.
    """
    headers = [entry.header for entry in _parts(path, header_only=True)]
    for header in headers:
        check_input_size(path, _window_size(header["dataWindow"]))
        check_input_size(path, _window_size(header["displayWindow"]))
    parts = _parts(path, header_only=False)
    if len(parts) != len(headers):  # the library drops a part that it cannot decode
        raise PixmendError(f"{path} is truncated or damaged.")
    header, channels = parts[0].header, parts[0].channels
    names = _picture_channels(channels.keys())
    if not names:
        raise PixmendError(f"{path} has no RGB, Y or Z picture among its channels: {', '.join(channels)}.")
    if channels[names[0]].pixels.dtype == object:
        raise PixmendError(f"{path} holds deep data. Flatten it first.")
    size = _window_size(header["dataWindow"])
    pixels = np.empty((*size, len(names)), np.float32)
    for index, name in enumerate(names):
        plane = channels[name].pixels
        pixels[..., index] = plane if plane.shape == size else resize(plane.astype(np.float32), size, "linear")
    if len(names) > 2 and names[1].endswith("RY"):
        weights = to_xyz(header.get("chromaticities", REC709))[1]
        luminance = pixels[..., 0]
        red, blue = (pixels[..., 1] + 1) * luminance, (pixels[..., 2] + 1) * luminance
        green = (luminance - weights[0] * red - weights[2] * blue) / weights[1]
        pixels[..., :3] = np.stack([red, green, blue], axis=-1)
    return _in_display_window(pixels, header)


def write_exr(path: Path, pixels: np.ndarray, *, half: bool = False) -> None:
    """Write (H, W) or (H, W, 1) as the channel Y, or (H, W, 3) as Rec.709 RGB.

    Samples are float32, or with `half` 16-bit floats, which end at 65,504. Compression is lossless.
    """
    exr, pixels = _library(), np.atleast_3d(pixels)
    header = {"compression": exr.ZIP_COMPRESSION, "type": exr.scanlineimage}
    stored = np.ascontiguousarray(pixels, np.float16 if half else np.float32)
    if pixels.shape[2] == 1:
        picture = exr.File(header, {"Y": stored[..., 0]})
    else:
        picture = exr.File(header | {"chromaticities": REC709}, {"RGB": stored})
    try:
        with path.open("wb") as file:
            picture.write(file)
    except RuntimeError as error:
        raise PixmendError(f"Could not write {path.name}: {first_line(error)}") from error
