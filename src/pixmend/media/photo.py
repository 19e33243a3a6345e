"""Everyday photo files, through libvips, and through Pillow for the two formats that its wheel lacks."""

import io
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numpy as np

from pixmend.errors import PixmendError
from pixmend.files import require_file
from pixmend.media.frame import Content, Frame, Size, check_input_size, show_size
from pixmend.media.tags import upright
from pixmend.ops.colour import flatten, quantise, split_alpha, to_rgb

log = logging.getLogger(__name__)


_ICC = "icc-profile-data"
_PILLOW_TAGS = {_ICC: "icc_profile", "exif-data": "exif", "xmp-data": "xmp"}
_ALIASES = {".jpeg": ".jpg", ".jpe": ".jpg", ".jfif": ".jpg", ".tiff": ".tif", ".heif": ".heic"}
_TURNS = {3: 180, 4: 180, 5: 270, 6: 90, 7: 90, 8: 270}
"""For each EXIF orientation, the turn that takes the first stored row to the same edge."""
_LONGEST_SIDE = {".jpg": 65_500, ".webp": 16_383, ".avif": 16_384, ".heic": 16_384, ".gif": 65_535}
_VIPS_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"compression": 1, "filter": "up"},
    ".jpg": {"Q": 95, "subsample_mode": "off"},
    ".tif": {"compression": "deflate", "level": 1},
    ".webp": {"Q": 95, "effort": 2, "smart_subsample": True},
    ".avif": {"Q": 90, "effort": 1, "subsample_mode": "off"},
    ".gif": {},
}


@cache
def _vips() -> Any:
    import pyvips

    pyvips.cache_set_max(0)  # it would keep our pictures alive
    return pyvips


def _interruptible[**P, T](work: Callable[P, T]) -> Callable[P, T]:
    """libvips logs through a Python callback, which on the main thread would swallow a Ctrl-C."""

    @wraps(work)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        if threading.current_thread() is not threading.main_thread():
            return work(*arguments, **keywords)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(work, *arguments, **keywords).result()

    return call


def _format(path: Path) -> str:
    return _ALIASES.get(path.suffix.lower(), path.suffix.lower())


def _image(pixels: np.ndarray, tags: dict[str, Any]) -> Any:
    vips = _vips()
    grey, deep = pixels.shape[2] < 3, pixels.dtype == np.uint16
    space = ("grey16" if grey else "rgb16") if deep else ("b-w" if grey else "srgb")
    height, width, bands = pixels.shape
    memory = np.ascontiguousarray(pixels).data
    image = vips.Image.new_from_memory(memory, width, height, bands, "ushort" if deep else "uchar")
    image = image.copy(interpretation=space, **{k: v for k, v in tags.items() if k in ("xres", "yres")})
    for name, value in tags.items():
        if isinstance(value, bytes | str):
            kind = vips.GValue.blob_type if isinstance(value, bytes) else vips.GValue.refstr_type
            image.set_type(kind, name, value)
    if "exif-data" in tags:  # setting that block brought its old turn back
        image.set_type(vips.GValue.gint_type, "orientation", 1)
    return image


def _tags(image: Any) -> dict[str, Any]:
    kept = ("exif-", "xmp-", "iptc-", "icc-", "xres", "yres")
    names = [name for name in image.get_fields() if name.startswith(kept) and "Orientation" not in name]
    tags = {}
    for name in names:
        try:
            tags[name] = image.get(name)
        except UnicodeDecodeError:
            log.warning("Left out the tag %s, which is not UTF-8 text.", name)
    return upright(tags)


def _open(path: Path) -> Any:
    """The file as a libvips image, with only its header read where the format allows."""
    require_file(path)
    vips = _vips()
    with path.open("rb") as file:
        magic = file.read(4)
        if magic.startswith((b"v/1\x01", b"#?")):  # OpenEXR and Radiance
            raise PixmendError(f"{path} holds linear light or depth. Give a photo, such as a JPEG or a PNG.")
        if magic.startswith(b"BM"):
            from PIL.BmpImagePlugin import BmpImageFile

            bitmap = BmpImageFile(path)
            check_input_size(path, (bitmap.height, bitmap.width))
            mode = {"1": "L", "P": "RGB"}.get(bitmap.mode, bitmap.mode)
            return _image(np.atleast_3d(np.asarray(bitmap.convert(mode))), {})
    # A source, because libvips reads brackets in a file name as options.
    image = vips.Image.new_from_source(vips.Source.new_from_file(os.fsencode(path)), "", fail_on="error")
    check_input_size(path, (image.height, image.width))
    if image.get_typeof("heif-compression") and image.get("heif-compression") == "hevc":
        import pillow_heif

        return _image(np.atleast_3d(np.asarray(pillow_heif.open_heif(path, convert_hdr_to_8bit=False))), _tags(image))
    if image.get_n_pages() > 1:
        raise PixmendError(f"{path} holds {image.get_n_pages()} pages or frames. Save them as separate files.")
    if image.format not in ("uchar", "ushort") and image.interpretation not in ("lab", "labs"):
        raise PixmendError(f"{path} holds {image.format} samples, but a photo needs 8 or 16 bits.")
    return image


def _in_rgb(image: Any) -> Any:
    if image.interpretation == "cmyk":
        depth = 16 if image.format == "ushort" else 8
        return image.icc_transform("srgb", embedded=True, input_profile="cmyk", depth=depth)
    return image.colourspace("srgb") if image.interpretation in ("lab", "labs", "labq") else image


@_interruptible
def _pixels(image: Any) -> np.ndarray:
    dtype = np.uint16 if image.format == "ushort" else np.uint8
    return np.frombuffer(image.write_to_memory(), dtype).reshape(image.height, image.width, image.bands)


def to_srgb(frame: Frame) -> np.ndarray:
    """The frame's pixels in sRGB, for uses that cannot keep its ICC profile beside them."""
    if _ICC not in frame.tags:
        return frame.pixels
    depth = 8 * frame.pixels.itemsize
    image = _image(frame.pixels, {_ICC: frame.tags[_ICC]})
    return _pixels(image.icc_transform("srgb", embedded=True, depth=depth))


class Photo(Content):
    """Display pictures. They are read upright at their own depth, with any ICC profile kept, not applied."""

    suffixes = (*_VIPS_OPTIONS, ".heic", ".bmp", *_ALIASES)

    @_interruptible
    def read(self, path: Path) -> Frame:
        try:
            stored = _open(path)
            rotation = _TURNS.get(stored.get("orientation"), 0) if stored.get_typeof("orientation") else 0
            image = _in_rgb(stored.autorot())
            if image.bands > 4:
                raise PixmendError(f"{path} has {image.bands} channels, but a photo has at most four.")
            return Frame(_pixels(image), name=path.name, tags=_tags(image), rotation=rotation)
        except PermissionError as error:
            raise PixmendError(f"{path} cannot be read: permission denied.") from error
        except (_vips().Error, OSError, ValueError, EOFError, SyntaxError) as error:
            unknown = "known format" in str(error) or "unable to load from source" in str(error)
            cause = "is truncated, or is not a picture that we can read" if unknown else "is truncated or damaged"
            raise PixmendError(f"{path} {cause}.") from error

    def check(self, path: Path, size: Size | None = None) -> None:
        super().check(path, size)
        longest = _LONGEST_SIDE.get(_format(path))
        if size and longest and max(size) > longest:
            raise PixmendError(
                f"{path} would be {show_size(size)}, but that format ends at {longest:,} pixels a side. "
                "Write a .png or .tif."
            )

    @_interruptible
    def write(self, frame: Frame, path: Path) -> None:
        suffix, pixels = _format(path), frame.pixels
        if suffix in (".bmp", ".gif"):  # neither holds a profile
            pixels = to_srgb(frame)
        deep = pixels.dtype != np.uint8 and suffix in (".png", ".tif", ".avif", ".heic")
        pixels = quantise(pixels, np.uint16 if deep else np.uint8)
        if suffix in (".jpg", ".bmp") and split_alpha(pixels)[1] is not None:
            log.warning("%s cannot hold transparency, so the picture is laid over white.", path.name)
            pixels = flatten(pixels)
        image = _image(pixels, frame.tags)
        try:
            if suffix in _VIPS_OPTIONS:
                large = {"bigtiff": True} if suffix == ".tif" and pixels.nbytes >= 2**32 - 2**28 else {}
                target = _vips().Target.new_to_file(os.fsencode(path))
                image.write_to_target(target, suffix, **_VIPS_OPTIONS[suffix], **large)
            elif suffix == ".heic":
                _write_heic(pixels, frame.tags, path)
            else:
                from PIL import Image

                Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(path, "BMP")
        except _vips().Error as error:
            raise PixmendError(f"Could not write {path.name}: {' '.join(error.detail.split())}") from error

    def preview(self, pixels: np.ndarray) -> np.ndarray:
        return quantise(to_rgb(pixels))


def _write_heic(pixels: np.ndarray, tags: dict[str, Any], path: Path) -> None:
    import pillow_heif
    from PIL import Image

    # libvips rebuilds EXIF only as it saves, so a one-pixel JPEG fetches the block without the old turn.
    carrier = Image.open(io.BytesIO(_image(quantise(pixels[:1, :1]), tags).jpegsave_buffer()))
    metadata = {key: carrier.info[key] for name, key in _PILLOW_TAGS.items() if name in tags and key in carrier.info}
    mode = ("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1] + (";16" if pixels.dtype == np.uint16 else "")
    size = pixels.shape[1], pixels.shape[0]
    pillow_heif.encode(mode, size, pixels.tobytes(), path, quality=90, chroma=444, **metadata)


PHOTO = Photo()
