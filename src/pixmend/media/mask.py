"""Masks as people have them: label pictures, painted layers and lossy video. A mask is (H, W) bool."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pixmend.errors import PixmendError
from pixmend.media.clip import ArrayClip, Clip, FileClip, open_clip
from pixmend.media.frame import Frame
from pixmend.media.photo import Photo
from pixmend.ops.colour import quantise, split_alpha

_EXACT_SUFFIXES = (".png", ".bmp", ".gif", ".tif", ".tiff")
_NOISE = 14
"""Of 255: what compression leaves in black. The darkest label colour of DAVIS is 15 as grey."""
_FEW_LABELS = 8


class _MaskPicture(Photo):
    def read(self, path: Path) -> Frame:
        """A palette whose first colour is black holds labels, however dark the others are."""
        frame = super().read(path)
        if path.suffix.lower() == ".png":
            with path.open("rb") as file:
                indexed = file.read(26)[25:] == b"\x03"
            if indexed and frame.pixels.shape[2] == 3:
                from PIL.PngImagePlugin import PngImageFile

                with PngImageFile(path) as image:
                    if (image.getpalette() or [])[:3] == [0, 0, 0] and image.size[::-1] == frame.size:
                        return replace(frame, pixels=np.asarray(image)[..., None] > 0)
        return frame


def _levels(pixels: np.ndarray, lossy: bool) -> np.ndarray:
    """(H, W) uint8: how strongly each pixel is marked."""
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    elif pixels.dtype != np.uint8 and not lossy:  # wide types hold small labels as often as their full range
        peak = pixels.max()
        pixels = pixels.clip(0).astype(np.uint8) if pixels.dtype.kind != "f" and peak < 256 else pixels / max(peak, 1)
    colour, alpha = split_alpha(quantise(pixels))
    levels = reduce(np.maximum, np.moveaxis(colour, 2, 0))
    if alpha is None or alpha.min() == alpha.max() > 0:
        return levels
    # On a transparent layer the strokes are the mask, even black ones.
    painted = np.minimum(levels, alpha[..., 0])
    return painted if painted.max() > _NOISE else alpha[..., 0]


def _threshold(levels: np.ndarray, noisy: bool) -> float:
    """Half the faintest level that was meant, as opposed to noise and soft edges, which form no flat areas."""
    present = np.flatnonzero(cv2.calcHist([levels], [0], None, [256], [0, 256]).ravel()[1:]) + 1
    peak = int(present.max(initial=0))
    if peak <= _NOISE:
        return _NOISE if noisy else 0
    if len(present) <= (1 if noisy else _FEW_LABELS):
        return 0
    flat = levels[cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) == 0]
    meant = np.flatnonzero(np.bincount(flat, minlength=256)[_NOISE + 1 :] >= 4) + _NOISE + 1
    return meant.min(initial=peak) / 2


class MaskClip(Clip):
    """The frames of `source` as (H, W, 1) bool."""

    def __init__(self, source: Clip, lossy: bool) -> None:
        self.source, self.lossy = source, lossy
        self.name, self.count = source.name, source.count

    def __iter__(self) -> Iterator[Frame]:
        noisy = self.lossy
        for frame in self.source:
            levels = np.ascontiguousarray(_levels(frame.pixels, self.lossy))
            threshold = _threshold(levels, noisy)
            # Frames saved from a lossy video keep its noise, even those in which nothing is marked.
            noisy = noisy or (threshold > 0 and bool(((levels > 0) & (levels <= _NOISE)).any()))
            yield replace(frame, pixels=(levels > threshold)[..., None])


def _array_clip(source: Any, frame_size: tuple[int, int] | None) -> Clip:
    listed = isinstance(source, list | tuple)
    if not listed:
        source = np.asarray(source)
        has_channels = source.ndim == 3 and source.shape[2] <= 4 and source.shape[1:] != frame_size
        source = [source] if source.ndim < 3 or has_channels else source
    arrays = [np.asarray(array) for array in source]
    shapes = {array.shape for array in arrays}
    if len(shapes) != 1 or not all(a.ndim in (2, 3) and a.size and a.dtype.kind in "biuf" for a in arrays):
        raise PixmendError(f"A mask should be an array (H, W), or (T, H, W) for a clip, not {sorted(shapes)[:3]}.")
    return ArrayClip([np.atleast_3d(array) for array in arrays], "the mask")


def open_masks(source: Any, frame_size: tuple[int, int] | None = None) -> Clip:
    """A picture, a folder, a video, or arrays (H, W) or (T, H, W), as frames of (H, W, 1) bool.

    Whatever is not black is marked, but for compression noise and the outer half of a soft edge.
    `frame_size` tells a stack of very narrow masks from one with channels.
    """
    if isinstance(source, MaskClip):
        return source
    if not isinstance(source, str | os.PathLike):
        return MaskClip(source if isinstance(source, Clip) else _array_clip(source, frame_size), lossy=False)
    clip = open_clip(Path(source))
    if not isinstance(clip, FileClip):
        return MaskClip(clip, lossy=True)
    return MaskClip(FileClip(clip.paths, _MaskPicture()), clip.paths[0].suffix.lower() not in _EXACT_SUFFIXES)
