"""The data sets: whole panoramas for the gain network, and squares for SR-iTMO or the user's own module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from typing import TYPE_CHECKING

import cv2
import numpy as np

from pixmend.contracts import Dataset, Draw, Example, Sample
from pixmend.data.checks import hold_out
from pixmend.media.frame import Size
from pixmend.ops.colour import linearise, to_float
from pixmend.ops.resize import resize
from pixmend.tasks.hdr.augment import bent, join, random_bend, random_tint
from pixmend.tasks.hdr.inputs.samples import highlight_sample, query_sample
from pixmend.tasks.hdr.layouts import Source
from pixmend.tasks.hdr.scenes.cameras import midtone_ratio, random_exposure, random_jpeg, random_photo
from pixmend.tasks.hdr.scenes.loading import Scene
from pixmend.tasks.hdr.scenes.procedural import put_outdoors, put_under_lamps

if TYPE_CHECKING:
    from pixmend.tasks.hdr.config import DataConfig


class Scenes(Dataset):
    """`example` turns a source into what validation scores."""

    def __init__(self, scenes: Sequence[Scene], config: DataConfig, example: Callable[[Source], Example]) -> None:
        self.config, self.example = config, example
        self._hold(scenes)

    def examples(self) -> list[Example]:
        return [self.example(scene.source) for scene in self.scenes]

    def split(self, share: float) -> tuple[Scenes, Scenes]:
        kept, held = hold_out(self.scenes, share, lambda scene: scene.source.name)
        return copy(self)._hold(kept), copy(self)._hold(held)

    def random_scale(self, rng: np.random.Generator) -> float:
        scale = rng.uniform(min(self.config.scale), max(self.config.scale))
        return scale if rng.random() < self.config.scale_chance else 1

    def _hold(self, scenes: Sequence[Scene]) -> Scenes:
        self.scenes = scenes
        self.files = [path for scene in scenes for path in (scene.source.light, scene.source.photo) if path]
        return self


class Highlights(Scenes):
    """Samples are those of `highlight_sample`."""

    def sample(self, draw: Draw) -> Sample:
        scene, rng, camera = self.scenes[draw.pick(len(self.scenes))], draw.rng, self.config.camera
        size = scene.light.array.shape[:2]
        bend = random_bend(size, rng.random() < self.config.flat_chance, rng)
        light = bent(scene.light.array, bend)
        if scene.photo:
            photo = bent(scene.photo.array, bend)
            light *= midtone_ratio(linearise(photo[::4, ::4]), light[::4, ::4], to_float(photo[::4, ::4]))
        else:
            if (lighting := rng.random()) < self.config.sky_chance:
                put_outdoors(light, rng, sunny=rng.random() < 0.7)
            elif lighting < self.config.sky_chance + self.config.lamp_chance:
                put_under_lamps(light, rng)
            elif rng.random() < self.config.mix_chance:
                join(light, self.scenes[int(rng.integers(len(self.scenes)))].light.array, rng)
            tint = random_tint(rng)
            step = max(len(light) // 64, 1)
            cv2.transform(light, tint * random_exposure(light[::step, ::step] @ tint.T, camera, rng), dst=light)
            photo = random_photo(light, camera, rng)
        scale = self.random_scale(rng)
        small = photo if scale == 1 else resize(photo, (max(round(size[0] / scale), 1), round(size[1] / scale)), "area")
        small = small if scene.photo else random_jpeg(small, camera, rng)
        photo = small if scale == 1 else resize(small, size, "cubic")
        return highlight_sample(photo, light, self.config.points, rng)


class Crops(Scenes):
    """Samples are those of `query_sample`, cut anywhere, the seam included. A small panorama lowers the scale."""

    def sample(self, draw: Draw) -> Sample:
        patch, count = self.config.patch, min(self.config.points, self.config.patch**2)
        return query_sample(*self.crop(draw, round(patch * self.random_scale(draw.rng))), count, draw.rng)

    def crop(self, draw: Draw, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, Size]:
        """The input, the sharp photo and light, their top row, and the panorama's size."""
        scene, rng, camera = self.scenes[draw.pick(len(self.scenes))], draw.rng, self.config.camera
        height, width = scene.light.shape[:2]
        side = min(side, height, width)
        top = int(rng.integers(height - side + 1))
        cols = (rng.integers(width) + rng.choice([-1, 1]) * np.arange(side)) % width
        light = scene.light.array[top : top + side].take(cols, axis=1)
        if scene.photo:
            photo = scene.photo.array[top : top + side].take(cols, axis=1)
        else:
            light *= random_exposure(scene.light.array, camera, rng)
            photo = random_photo(light, camera, rng)
        small = resize(photo, (self.config.patch, self.config.patch), "area")
        return small if scene.photo else random_jpeg(small, camera, rng), photo, light, top, (height, width)


class Squares(Crops):
    """Samples are a uint8 `input` and its float32 radiance as `target`, both (3, P, P)."""

    def sample(self, draw: Draw) -> Sample:
        photo, _, light, *_ = self.crop(draw, self.config.patch)
        return {"input": photo.transpose(2, 0, 1), "target": light.transpose(2, 0, 1)}
