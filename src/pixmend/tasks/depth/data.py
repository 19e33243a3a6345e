"""Pairs of a panorama and its depth: decoded once, checked, and sampled."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pixmend.contracts import Architecture, Dataset, Draw, Example, Sample
from pixmend.data.cache import Cached, cached
from pixmend.data.checks import hold_out, load_all
from pixmend.errors import PixmendError, raise_all
from pixmend.media.clip import ArrayClip
from pixmend.media.depth import read_stored, recorded_unit, resize_depth
from pixmend.media.photo import PHOTO
from pixmend.ops.resize import Filter, resize
from pixmend.tasks.depth.augment import augment
from pixmend.tasks.depth.layouts import Source, find_sources, own_list
from pixmend.tasks.depth.options import DEFAULT_MAX_DEPTH
from pixmend.tasks.depth.predictors.inputs import fit, require_panorama, seen_colours

if TYPE_CHECKING:
    from pixmend.tasks.depth.config import DepthRecipe

log = logging.getLogger(__name__)

SCORING_HEIGHT = 512
"""Published results are taken at this height, so larger pairs are reduced to it."""
_TYPICAL_METRES = 2
_STATE_UNIT = "data.units_per_metre in a recipe, or --units-per-metre for eval"


@dataclass(frozen=True)
class Pair:
    """uint8 (H, 2H, 3) and float32 (H, 2H) metres. `median` is that of the known depths, or 0 if there are none."""

    source: Source
    picture: Cached
    depth: Cached
    median: float

    def example(self, max_depth: float) -> Example:
        picture = ArrayClip(lambda: [self.picture.array], str(self.source.picture), count=1)
        truth = ArrayClip(lambda: [self.depth.array[..., None]], str(self.source.depth))
        return Example(self.source.name, picture, truth, {"max_depth": max_depth})


def _median(depth: np.ndarray) -> float:
    known = depth[depth > 0]
    return float(np.median(known[:: len(known) // 5000 + 1])) if len(known) else 0


def _unit(source: Source) -> float | None:
    """Units per metre, or None for a PNG of which nobody has said."""
    if source.depth.suffix.lower() == ".png":
        return recorded_unit(source.depth) or source.units_per_metre
    return source.units_per_metre or 1


def _load_pair(source: Source, height: int | None, method: Filter, any_scale: bool) -> Pair:
    def metres() -> np.ndarray:
        values, unit = read_stored(source.depth), _unit(source)
        require_panorama(str(source.depth), values.shape)
        if unit is None and not any_scale:
            raise PixmendError(f"{source.depth} records no unit. State one (1000 is millimetres) with {_STATE_UNIT}.")
        rows = height or min(len(values), SCORING_HEIGHT)
        return resize(values, (rows, 2 * rows), "nearest") / np.float32(unit or _median(values) / _TYPICAL_METRES or 1)

    depth = cached([source.depth], f"metres/{height}/{source.units_per_metre}/{any_scale}", metres)

    def colours() -> np.ndarray:
        frame = PHOTO.read(source.picture)
        require_panorama(str(source.picture), frame.size)
        return fit(seen_colours(frame), depth.shape[0], method)

    picture = cached([source.picture], f"panorama/{depth.shape[0]}/{method}", colours)
    return Pair(source, picture, depth, _median(depth.array))


def _check_depths(pairs: Sequence[Pair], max_depth: float) -> None:
    """Half of a panorama lies within about a camera's height, so its median gives a wrong unit away."""
    typical = sorted(pairs, key=lambda pair: pair.median)[(len(pairs) - 1) // 2]
    reach = max(max_depth, DEFAULT_MAX_DEPTH)
    odd = [pair for pair in pairs if not 0.1 <= pair.median <= 5 * reach]
    if not 0.5 <= typical.median <= reach / 2:
        odd = [typical]
    complaints = [
        f"{pair.source.depth} has a median depth of {pair.median:.4g} m, where a room has about {_TYPICAL_METRES}. "
        f"Correct the unit ({_STATE_UNIT})" + (", or raise the maximum depth." if pair.median > 2 else ".")
        for pair in odd
    ]
    raise_all("Implausible depths", complaints)


def load_pairs(
    found: tuple[Sequence[Source], Sequence[str]],
    height: int | None,
    method: Filter,
    max_depth: float,
    any_scale: bool = False,
) -> list[Pair]:
    """Decode sources at `height`, or for scoring if that is None, and report `found`'s problems with ours.

    With `any_scale`, depth of an unknown unit is given a median of 2 m.
    """
    pairs = load_all(found[0], partial(_load_pair, height=height, method=method, any_scale=any_scale), found[1])
    empty = [pair.source.depth for pair in pairs if not pair.median]
    if len(empty) == len(pairs):
        raise PixmendError(f"{empty[0]} holds no valid depth" + (", nor do the others." if empty[1:] else "."))
    if empty:
        log.warning("Left out %d pair(s) without any valid depth, such as %s.", len(empty), empty[0])
    pairs = [pair for pair in pairs if pair.median]
    if any_scale and (guessed := [pair.source.depth for pair in pairs if _unit(pair.source) is None]):
        log.warning(
            "%d depth file(s), such as %s, have no unit, so errors in metres are rough.", len(guessed), guessed[0]
        )
    _check_depths(pairs, max_depth)
    return pairs


class Panoramas(Dataset):
    """Samples are a uint8 `input` (3, H, 2H) and a float32 `target` (1, H, 2H) in metres, 0 where missing."""

    def __init__(
        self,
        pairs: Sequence[Pair],
        architecture: Architecture,
        recipe: DepthRecipe,
        validation: bool,
        listed_validation: Callable[[], Panoramas] | None = None,
    ) -> None:
        self.pairs, self.architecture, self.recipe, self.validation = pairs, architecture, recipe, validation
        self.config = recipe.data
        self.listed_validation = listed_validation
        self.files = list(dict.fromkeys(path for pair in pairs for path in (pair.source.picture, pair.source.depth)))

    def sample(self, draw: Draw) -> Sample:
        pair, height = self.pairs[draw.pick(len(self.pairs))], self.architecture["height"]
        depth = pair.depth.array
        if (ramp := self.config.ramp) and not self.validation:
            height = ramp[min(draw.position // self.recipe.batch_size * len(ramp) // self.recipe.steps, len(ramp) - 1)]
            depth = resize_depth(depth, (height, 2 * height))
        picture = fit(pair.picture.array, height, self.architecture["resize"])
        depth = resize(depth, (height, 2 * height), "nearest")
        if not self.validation:
            picture, depth = augment(picture, depth, pair.source.yaw, self.config.augment, draw.rng)
        return {"input": picture.transpose(2, 0, 1), "target": np.where(depth <= self.config.max_depth, depth, 0)[None]}

    def examples(self) -> list[Example]:
        return [pair.example(self.config.max_depth) for pair in self.pairs]

    def split(self, share: float) -> tuple[Panoramas, Panoramas]:
        """The data set's own validation list, if it has one, takes the place of a share."""
        if self.listed_validation:
            return self, self.listed_validation()
        # By file, since a list may name one view several times.
        _, held = hold_out(list({p.source.picture: p.source for p in self.pairs}.values()), share, lambda s: s.name)
        pictures = {source.picture for source in held}
        kept = [pair for pair in self.pairs if pair.source.picture not in pictures]
        scored = load_pairs((held, []), None, self.architecture["resize"], self.config.max_depth)
        settings = self.architecture, self.recipe
        return Panoramas(kept, *settings, validation=False), Panoramas(scored, *settings, validation=True)


def open_panoramas(data: Path, architecture: Architecture, recipe: DepthRecipe, validation: bool) -> Panoramas:
    config = recipe.data
    found = find_sources(data, "val" if validation else "train", config.listing(validation), config.units_per_metre)
    pairs = load_pairs(found, None if validation else architecture["height"], architecture["resize"], config.max_depth)
    listed = not validation and data.is_dir() and (config.val_list or own_list(data, "val"))
    held = partial(open_panoramas, data, architecture, recipe, validation=True) if listed else None
    return Panoramas(pairs, architecture, recipe, validation, held)
