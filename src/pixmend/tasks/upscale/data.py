"""Pairs of pictures, decoded once, and the patches cut from them."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from pixmend.contracts import Dataset, Draw, Example, Sample
from pixmend.data.cache import Cached, cached, cached_photo
from pixmend.data.checks import hold_out, load_all
from pixmend.errors import PixmendError
from pixmend.media.clip import ArrayClip
from pixmend.media.frame import show_size
from pixmend.ops.resize import round_up
from pixmend.tasks.upscale.augment import damage, shrink
from pixmend.tasks.upscale.layouts import Source, find_sources

if TYPE_CHECKING:
    from pixmend.tasks.upscale.config import DataConfig


@dataclass(frozen=True)
class Pair:
    """8-bit RGB pictures; `sharp` may be a few pixels more than `scale` times `small`."""

    source: Source
    small: Cached
    sharp: Cached
    scale: int

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        small = self.small.array
        return small, self.sharp.array[: small.shape[0] * self.scale, : small.shape[1] * self.scale]

    def example(self) -> Example:
        small = ArrayClip(lambda: self.arrays()[:1], str(self.source.small or self.source.sharp), count=1)
        return Example(self.source.name, small, ArrayClip(lambda: self.arrays()[1:]))


def _load_pair(source: Source, scale: int, smallest: int, why: str) -> Pair:
    sharp = cached_photo(source.sharp)
    if min(sharp.shape[:2]) < smallest:
        raise PixmendError(f"{source.sharp} is {show_size(sharp.shape)}, under the {smallest} pixels a side {why}.")
    if source.small is None:
        return Pair(
            source,
            cached([source.sharp], f"bicubic/{scale}", lambda: shrink(sharp.array, scale)),
            sharp,
            scale,
        )
    small = cached_photo(source.small)

    def fits(factor: int) -> bool:
        return all(sharp.shape[axis] // factor == small.shape[axis] for axis in (0, 1))

    if not fits(scale):
        other = next(filter(fits, range(1, 17)), None)
        raise PixmendError(
            f"{source.sharp} is {show_size(sharp.shape)}, but {source.small} is {show_size(small.shape)}, so scale "
            f"{scale} needs {show_size((small.shape[0] * scale, small.shape[1] * scale))}."
            + (f" These look like x{other} pairs: set model.scale={other}, or use an x{other} model." if other else "")
        )
    return Pair(source, small, sharp, scale)


def scoring_pairs(root: Path, scale: int) -> list[Pair]:
    sources, problems = find_sources(root, scale, validation=True)
    smallest = round_up(2 * scale + 11, scale)  # the border, and one SSIM window
    return load_all(sources, partial(_load_pair, scale=scale, smallest=smallest, why="that scoring needs"), problems)


def training_pairs(root: Path, scale: int, config: DataConfig) -> list[Pair]:
    sources, problems = find_sources(root, scale, validation=False, exclude=config.exclude)
    if not sources and not problems:
        raise PixmendError(f"data.exclude leaves no pictures in {root}.")
    smallest = max(config.patch // scale, 1) * scale
    return load_all(sources, partial(_load_pair, scale=scale, smallest=smallest, why="of data.patch"), problems)


class Patches(Dataset):
    """Samples are uint8 `input` (3, P, P) and `target` (3, sP, sP)."""

    def __init__(self, pairs: Sequence[Pair], config: DataConfig) -> None:
        self.pairs, self.config, self.scale = pairs, config, pairs[0].scale
        self.side = min(max(config.patch // self.scale, 1), *(min(pair.small.shape[:2]) for pair in pairs))
        self.files = [path for pair in pairs for path in (pair.source.sharp, pair.source.small) if path]

    def sample(self, draw: Draw) -> Sample:
        pair, rng = self.pairs[draw.pick(len(self.pairs))], draw.rng
        side, scale = self.side, self.scale
        down, across, turn, harm = rng.random(4).tolist()
        top, left = (
            int(at * (length - side + 1)) for at, length in zip((down, across), pair.small.shape, strict=False)
        )
        small = pair.small.array[top : top + side, left : left + side]
        sharp = pair.sharp.array[top * scale : (top + side) * scale, left * scale : (left + side) * scale]
        if self.config.augment:
            small, sharp = _turned(small, int(turn * 8)), _turned(sharp, int(turn * 8))
        if harm < self.config.damage.share:
            small = damage(sharp, small, self.config.damage, rng)
        return {"input": small.transpose(2, 0, 1), "target": sharp.transpose(2, 0, 1)}

    def examples(self) -> list[Example]:
        return [self._example(pair) for pair in self.pairs]

    def split(self, share: float) -> tuple[Patches, Patches]:
        kept, held = hold_out(self.pairs, share, lambda pair: pair.source.name)
        return Patches(kept, self.config), Patches(held, self.config)

    def _example(self, pair: Pair) -> Example:
        """Inputs that we make are damaged as in training, the same way each time; given ones stay as they are."""
        clean, config = pair.example(), self.config.damage
        if pair.source.small or not config.share:
            return clean

        def damaged() -> list[np.ndarray]:
            rng = np.random.default_rng(zlib.crc32(pair.source.name.encode(errors="replace")))
            small, sharp = pair.arrays()
            return [damage(sharp, small, config, rng) if rng.random() < config.share else small]

        return Example(clean.name, ArrayClip(damaged, clean.clip.name, count=1), clean.truth)


def _turned(pixels: np.ndarray, symmetry: int) -> np.ndarray:
    """One of a square's eight symmetries. OpenCV moves three-byte pixels ten times faster than NumPy."""
    if symmetry >= 4:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, symmetry % 4 - 2) if symmetry % 4 else pixels
