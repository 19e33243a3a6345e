"""A photo and its true radiance as one training sample, for each network."""

import cv2
import numpy as np

from pixmend.contracts import Sample
from pixmend.media.frame import Size
from pixmend.ops.colour import brightest, linearise, to_float
from pixmend.ops.resize import resize
from pixmend.tasks.hdr.inputs import queries
from pixmend.tasks.hdr.inputs.guide import CELL, GATE, Guide, ramp

_CEILING = 100
"""Times white. PU21 is blind above this, and what lies above it is the sun's to predict."""


def highlight_sample(photo: np.ndarray, light: np.ndarray, count: int, rng: np.random.Generator) -> Sample:
    """What the losses need of a uint8 photo and its radiance, both (H, 2H, 3).

    `overview` and `around` are the guide's. `places`, `gate`, `shown` (the linearised photo) and `target` (cut at
    `_CEILING`) describe `count` bright pixels, each standing for a share `weight` of the picture. `light` and
    `excess` (what lies above `_CEILING`) are means over cells.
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
    over = np.divmod(np.flatnonzero(light > _CEILING), 3)
    np.add.at(
        excess, (over[0] // width // CELL, over[0] % width // CELL, over[1]), light.reshape(-1, 3)[over] - _CEILING
    )
    return {
        "overview": guide.overview,
        "around": guide.around(colours, places).T,
        "places": places,
        "gate": ramp(brightest(colours), GATE)[None],
        "shown": linearise(colours).T,
        "target": np.minimum(light[rows, cols], _CEILING).T,
        "weight": np.array(len(bright) / count / (height * width), np.float32),
        "light": resize(light, cells, "area").transpose(2, 0, 1),
        "excess": excess.transpose(2, 0, 1) / CELL**2,
    }


def query_sample(
    small: np.ndarray, photo: np.ndarray, light: np.ndarray, top: int, whole: Size, count: int, rng: np.random.Generator
) -> Sample:
    """The input `small`, and `count` distinct pixels of the sharp `photo` and its `light`, with their queries.

    The sharp pictures start at row `top` of a panorama of size `whole`.
    """
    size, out_size = small.shape[:2], light.shape[:2]
    rows, cols = np.divmod(rng.choice(out_size[0] * out_size[1], count, replace=False), out_size[1])
    return {
        "input": small.transpose(2, 0, 1),
        "cell": queries.cell(size, out_size),
        "corners": queries.corners_in_whole(rows, cols, size, out_size),
        "angles": queries.angles(top + rows, cols, whole, published=False),
        "photo": to_float(photo[rows, cols]),
        "target": light[rows, cols],
    }
