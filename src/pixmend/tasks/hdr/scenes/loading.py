"""Real scenes, checked and decoded once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pixmend.data.cache import Cached, cached
from pixmend.data.checks import load_all
from pixmend.errors import PixmendError
from pixmend.media.frame import Size, show_size
from pixmend.media.photo import PHOTO
from pixmend.media.radiance import RADIANCE, scene_light
from pixmend.ops.colour import quantise, to_float
from pixmend.ops.jpeg import jpeg
from pixmend.ops.resize import resize
from pixmend.tasks.hdr.layouts import Source, find_sources
from pixmend.tasks.hdr.scenes.cameras import published_calibration, published_tone

if TYPE_CHECKING:
    from pixmend.tasks.hdr.config import DataConfig

_SMALLEST_SIDE = 8


def read_light(source: Source) -> np.ndarray:
    light = scene_light(RADIANCE.read(source.light))
    if min(light.shape[:2]) < _SMALLEST_SIDE:
        raise PixmendError(f"{source.light} is {show_size(light.shape)}, under {_SMALLEST_SIDE} pixels a side.")
    if not light.any():
        raise PixmendError(f"{source.light} is all black.")
    return light


def read_photo(source: Source, size: Size) -> np.ndarray:
    """The source's own photo as uint8 RGB, which must have its panorama's `size`."""
    if source.photo is None:
        raise PixmendError(f"{source.light} has no photo. Pairs belong in folders named ldr and calib_hdr.")
    photo = PHOTO.preview(PHOTO.read(source.photo).pixels)
    if photo.shape[:2] != size:
        raise PixmendError(f"{source.photo} is {show_size(photo.shape)}, but {source.light} is {show_size(size)}.")
    return photo


@dataclass(frozen=True)
class Scene:
    """float32 radiance, with a uint8 photo unless each sample is to make its own."""

    source: Source
    light: Cached
    photo: Cached | None


def _load_scene(source: Source, size: Size | None, published: bool) -> Scene:
    def fitted(pixels: np.ndarray) -> np.ndarray:
        return pixels if size is None else resize(pixels, size, "area")

    light = cached([source.light], f"light/{size}", lambda: fitted(read_light(source)))
    if source.photo:

        def given() -> np.ndarray:
            return fitted(read_photo(source, read_light(source).shape[:2]))

        return Scene(source, light, cached([source.light, source.photo], f"photo/{size}", given))
    if not published:
        return Scene(source, light, None)
    photo = cached([source.light], f"tone/{size}", lambda: jpeg(quantise(published_tone(light.array)), 95))
    calibrated = cached(
        [source.light], f"calibrated/{size}", lambda: published_calibration(light.array, to_float(photo.array))
    )
    return Scene(source, calibrated, photo)


def load_scenes(root: Path, validation: bool, config: DataConfig, size: Size | None = None) -> list[Scene]:
    """The scenes under `root`, at `size` or else their own."""
    sources, problems = find_sources(root, validation)
    return load_all(sources, partial(_load_scene, size=size, published=config.camera.tone == "published"), problems)
