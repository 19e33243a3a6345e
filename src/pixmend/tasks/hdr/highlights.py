"""Samples for the gain network: whole panoramas, bent and joined so that a few scenes go a long way."""

import cv2
import numpy as np

from pixmend.contracts import Draw, Sample
from pixmend.ops.colour import to_float
from pixmend.ops.resize import resize
from pixmend.tasks.hdr.cameras import linearise, midtone_ratio, random_exposure, random_jpeg, random_photo, white_point
from pixmend.tasks.hdr.data import Scenes
from pixmend.tasks.hdr.guide import CELL, GATE, Guide, brightest, ramp
from pixmend.tasks.hdr.procedural import put_outdoors, put_under_lamps

CEILING = 100
"""Times white. PU21 is blind above this, and what lies above it is the sun's to predict."""


def highlight_sample(photo: np.ndarray, light: np.ndarray, count: int, rng: np.random.Generator) -> Sample:
    """What the losses need of a uint8 photo and its radiance, both (H, 2H, 3).

    `overview` and `around` are the guide's. `places`, `gate`, `shown` (the linearised photo) and `target` (cut at
    `CEILING`) describe `count` bright pixels, each standing for a share `weight` of the picture. `light` and
    `excess` (what lies above `CEILING`) are means over cells.
    """
    height, width = photo.shape[:2]
    red, green, blue = cv2.split(photo)
    bright = np.flatnonzero(cv2.max(cv2.max(red, green), blue) > int(255 * GATE[0]))
    spaced = ((np.arange(count) + rng.random(count)) * (len(bright) / count)).astype(int)
    chosen = bright.take(spaced, mode="clip") if len(bright) else spaced
    rows, cols = np.divmod(chosen, width)
    places = np.stack([(cols + 0.5) / width, (rows + 0.5) / height], axis=-1, dtype=np.float32)
    guide, colours = Guide.of(photo), to_float(photo[rows, cols])

    cells = height // CELL, width // CELL
    excess = np.zeros((*cells, 3), np.float32)
    over = np.divmod(np.flatnonzero(light > CEILING), 3)
    np.add.at(
        excess, (over[0] // width // CELL, over[0] % width // CELL, over[1]), light.reshape(-1, 3)[over] - CEILING
    )
    return {
        "overview": guide.overview,
        "around": guide.around(colours, places).T,
        "places": places,
        "gate": ramp(brightest(colours), GATE)[None],
        "shown": linearise(colours).T,
        "target": np.minimum(light[rows, cols], CEILING).T,
        "weight": np.array(len(bright) / count / (height * width), np.float32),
        "light": resize(light, cells, "area").transpose(2, 0, 1),
        "excess": excess.transpose(2, 0, 1) / CELL**2,
    }


def _bend(size: tuple[int, int], flat: bool, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 2) int16: for each pixel, the column and row to read. The result still wraps."""
    y, x = ((np.arange(length) + 0.5) / length for length in size)
    if flat:  # a narrow view beside its mirror image, which is how the network meets ordinary photos
        x, y = np.abs(2 * x - 1) * rng.uniform(0.15, 0.4), 0.45 + (y - 0.5) * rng.uniform(0.3, 0.6)
    else:
        waves = rng.integers(1, 4)
        x = x + rng.uniform(0, 0.5) * np.sin(2 * np.pi * (waves * x + rng.random())) / (2 * np.pi * waves)
        y = y + sum(rng.uniform(-0.4, 0.4) * np.sin(np.pi * n * y) / (np.pi * n) for n in (1, 2))
    cols = ((rng.choice([-1, 1]) * x + rng.random()) * size[1] % size[1]).clip(0, size[1] - 1).astype(np.int16)
    rows = (y * size[0]).clip(0, size[0] - 1).astype(np.int16)
    return cv2.merge([np.tile(cols, (size[0], 1)), np.repeat(rows[:, None], size[1], axis=1)])


def _read(pixels: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """By the nearest pixel, which keeps edges as sharp as a camera's."""
    return cv2.remap(pixels, bend, None, cv2.INTER_NEAREST)  # pyright: ignore[reportCallIssue, reportArgumentType]


def _tint(rng: np.random.Generator) -> np.ndarray:
    """A colour matrix that lowers the saturation a little and shifts the white balance."""
    fade, warmth = rng.uniform(0, 0.4) * (rng.random() < 0.5), rng.normal(0, 0.12)
    balance = np.exp(np.array([warmth, rng.normal(0, 0.03), -warmth]))
    return balance[:, None] * ((1 - fade) * np.eye(3) + fade / 3)


class Highlights(Scenes):
    def sample(self, draw: Draw) -> Sample:
        scene, rng, camera = self.scenes[draw.pick(len(self.scenes))], draw.rng, self.config.camera
        size = scene.light.array.shape[:2]
        bend = _bend(size, rng.random() < self.config.flat_chance, rng)
        light = _read(scene.light.array, bend)
        if scene.photo:
            photo = _read(scene.photo.array, bend)
            light *= midtone_ratio(linearise(photo[::4, ::4]), light[::4, ::4], to_float(photo[::4, ::4]))
        else:
            if (lighting := rng.random()) < self.config.sky_chance:
                put_outdoors(light, rng, sunny=rng.random() < 0.7)
            elif lighting < self.config.sky_chance + self.config.lamp_chance:
                put_under_lamps(light, rng)
            elif rng.random() < self.config.mix_chance:
                self._join(light, rng)
            tint = _tint(rng)
            light = cv2.transform(light, tint * random_exposure(light[::4, ::4] @ tint.T, camera, rng))
            photo = random_photo(light, camera, rng)
        scale = self.random_scale(rng)
        small = photo if scale == 1 else resize(photo, (max(round(size[0] / scale), 1), round(size[1] / scale)), "area")
        small = small if scene.photo else random_jpeg(small, camera, rng)
        return highlight_sample(resize(small, size, "cubic"), light, self.config.points, rng)

    def _join(self, light: np.ndarray, rng: np.random.Generator) -> None:
        """Replace a sector or the ground of `light` with another scene's, at a similar exposure."""
        other = self.scenes[int(rng.integers(len(self.scenes)))].light.array
        height, width = light.shape[:2]
        if rng.random() < 0.7:
            span = rng.integers(width // 4, width // 2)
            left = rng.integers(width - span)
            part = np.s_[:, left : left + span]
        else:
            part = np.s_[round(height * rng.uniform(0.5, 0.6)) :]
        ratio = white_point(light[::8, ::8], 0.1) / white_point(other[::8, ::8], 0.1) * 2 ** rng.normal(0, 0.3)
        light[part] = _read(other, _bend((height, width), False, rng)[part]) * np.float32(ratio)
