"""Samples for SR-iTMO and for the user's own module: squares cut anywhere, the seam included."""

import numpy as np

from pixmend.contracts import Draw, Sample
from pixmend.media.frame import Size
from pixmend.ops.colour import to_float
from pixmend.ops.resize import resize
from pixmend.tasks.hdr import queries
from pixmend.tasks.hdr.cameras import random_exposure, random_jpeg, random_photo
from pixmend.tasks.hdr.data import Scenes


def query_sample(
    small: np.ndarray, photo: np.ndarray, light: np.ndarray, top: int, whole: Size, count: int, rng: np.random.Generator
) -> Sample:
    """The input `small`, and `count` distinct pixels of the sharp `photo` and its `light`, with their queries.

    The sharp pictures start at row `top` of a panorama of size `whole`.
    """
    size, out_size = small.shape[:2], light.shape[:2]
    rows, cols = np.divmod(rng.choice(out_size[0] * out_size[1], count, replace=False), out_size[1])
    taps = queries.Taps.at(rows, size[0], out_size[0]), queries.Taps.at(cols, size[1], out_size[1])
    return {
        "input": small.transpose(2, 0, 1),
        "cell": queries.cell(size, out_size),
        "corners": queries.corners(*taps, 0, 0, size[1]),
        "angles": queries.angles(top + rows, cols, whole, published=False),
        "photo": to_float(photo[rows, cols]),
        "target": light[rows, cols],
    }


class Crops(Scenes):
    """Samples are those of `query_sample`. A panorama too small for the drawn scale lowers it."""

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
