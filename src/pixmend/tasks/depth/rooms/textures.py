"""A seeded sheet of repeating textures: procedural ones, and crops of photos."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from pixmend.ops.resize import resize

SIDE = 128
LEVELS = 5
"""Each is twice as blurred as the last, for surfaces that are further away."""
VARIANTS = 12

Rng = np.random.Generator
_Y, _X = np.mgrid[:SIDE, :SIDE]


def _noise(rng: Rng, falloff: float, stretch: float = 1) -> np.ndarray:
    """Repeating noise of unit deviation, drawn out `stretch` times along x."""
    frequency = np.hypot(np.fft.fftfreq(SIDE)[:, None], np.fft.rfftfreq(SIDE) * stretch)
    frequency[0, 0] = np.inf
    values = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((SIDE, SIDE))) / frequency**falloff)
    return values / values.std()


def _cells(rng: Rng, rows: int, cols: int, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A random tone for each cell of a grid whose rows are shifted, and a mask of the joints."""
    row = _Y * rows // SIDE
    x = (_X + shifts[row]) % SIDE
    tone = rng.standard_normal((rows, cols))[row, x * cols // SIDE]
    return tone, (_Y * rows % SIDE < rows) | (x * cols % SIDE < cols)


def _plaster(rng: Rng) -> np.ndarray:
    return 0.5 + 0.2 * _noise(rng, rng.uniform(0.6, 1.8))


def _grain(rng: Rng) -> np.ndarray:
    values = 0.5 + 0.2 * _noise(rng, rng.uniform(0.6, 1.1), rng.uniform(6, 20))
    return values.T if rng.random() < 0.5 else values


def _planks(rng: Rng) -> np.ndarray:
    rows = int(rng.integers(8, 20))
    tone, joints = _cells(rng, rows, int(rng.integers(1, 4)), rng.integers(SIDE, size=rows))
    values = 0.55 + rng.uniform(0.04, 0.2) * tone + 0.1 * _noise(rng, 0.8, 10) - rng.uniform(0, 0.4) * joints
    if rng.random() < 0.2:  # parquet
        return np.where((_X // 32 + _Y // 32) % 2, values, values.T)
    return values.T if rng.random() < 0.5 else values


def _tiles(rng: Rng) -> np.ndarray:
    count = int(rng.choice([2, 3, 4, 4, 6]))
    tone, joints = _cells(rng, count, count if rng.random() < 0.7 else count // 2, np.zeros(count, int))
    values = 0.7 + rng.uniform(0, 0.12) * tone + rng.uniform(0, 0.12) * _noise(rng, 1.3)
    return np.where(joints, rng.choice([0, 0.2, 1]), values)


def _bricks(rng: Rng) -> np.ndarray:
    tone, joints = _cells(rng, 16, 6, np.arange(16) % 2 * 11)
    return np.where(joints, rng.choice([0, 1]), 0.45 + 0.15 * tone + 0.1 * _noise(rng, 0.7))


def _marble(rng: Rng) -> np.ndarray:
    return np.abs(_noise(rng, rng.uniform(1.6, 2.2))) ** 0.4 * 0.8 + 0.06 * _noise(rng, 1)


def _stripes(rng: Rng) -> np.ndarray:
    wave = np.sin(2 * np.pi * _X * rng.integers(3, 14) / SIDE + rng.uniform(0, 1.5) * _noise(rng, 2, 30).T)
    values = 0.5 + wave * rng.choice([0.4, 2]) + 0.05 * _noise(rng, 0.5)
    return (values, values, values.T, (values.clip(0, 1) + values.T.clip(0, 1)) / 2)[rng.integers(4)]


def _blots(rng: Rng) -> np.ndarray:
    """Overlapping shapes of all sizes, which have the statistics of photos."""
    canvas = np.full((SIDE, SIDE, 3), rng.random(), np.float32)
    palette = rng.random((6, 1)) + rng.normal(0, rng.uniform(0.03, 0.25), (6, 3))
    for _ in range(rng.integers(8, 120)):
        (x, y), (wide, high) = rng.integers(SIDE, size=2).tolist(), (3 / rng.uniform(0.07, 1, 2)).astype(int).tolist()
        colour = palette[rng.integers(6)].tolist()
        if rng.random() < 0.5:
            cv2.ellipse(canvas, (x, y), (wide, high), rng.uniform(0, 180), 0, 360, colour, -1)
        else:
            cv2.rectangle(canvas, (x - wide, y - high), (x + wide, y + high), colour, -1)
    return canvas + 0.05 * _noise(rng, 1)[..., None]


def _ornament(rng: Rng) -> np.ndarray:
    side = int(rng.choice([8, 16, 32, 64]))
    motif = _blots(rng) if rng.random() < 0.5 else np.atleast_3d(0.5 + _noise(rng, 1.5))
    return np.pad(motif[::2, ::2][:side, :side], [(0, SIDE - side), (0, SIDE - side), (0, 0)], "symmetric")


def _books(rng: Rng) -> np.ndarray:
    spine = np.cumsum(rng.random(SIDE) < 0.3)
    colours = rng.random((SIDE + 1, 1)) + rng.normal(0, 0.18, (SIDE + 1, 3))
    return np.where((rng.integers(18, 32, SIDE + 1)[spine] > _Y % 32)[..., None], colours[spine], 0.05)


def _panels(rng: Rng) -> np.ndarray:
    """The front of a door or drawer."""
    canvas = 0.75 + rng.uniform(0, 0.6) * (_grain(rng).copy() - 0.5)
    rows, cols, margin = int(rng.integers(1, 4)), int(rng.integers(1, 3)), int(rng.choice([0, 9, 14]))
    for row, col in np.ndindex(rows, cols):
        start = col * SIDE // cols + margin, row * SIDE // rows + margin // 2
        stop = (col + 1) * SIDE // cols - margin, (row + 1) * SIDE // rows - margin // 2
        cv2.rectangle(canvas, start, stop, rng.uniform(0, 0.4), 2)
    return canvas


def _crop(rng: Rng, photo: np.ndarray) -> np.ndarray:
    side = max(int(min(photo.shape[:2]) * rng.uniform(0.15, 0.7)), 1)
    top, left = (int(rng.triangular(0, 0.5, 1) * (length - side)) for length in photo.shape[:2])
    return resize(photo[top : top + side, left : left + side][::-1], (SIDE, SIDE), "area") / 255


_PROCEDURAL: dict[str, Callable[[Rng], np.ndarray]] = {
    make.__name__[1:]: make
    for make in (_plaster, _grain, _planks, _tiles, _bricks, _marble, _stripes, _blots, _ornament, _books, _panels)
}
KINDS = (*_PROCEDURAL, "photo", "view")
"""Texture `i` is of kind `i // VARIANTS`."""


def texture_sheet(rng: Rng, photos: Sequence[np.ndarray]) -> np.ndarray:
    """uint8 (textures · SIDE, LEVELS · SIDE, 3), with up along the rows. `photos` are uint8 RGB."""
    rows = []
    for kind in KINDS:
        for _ in range(VARIANTS):
            make = _PROCEDURAL.get(kind)
            values = make(rng) if make else _crop(rng, photos[int(rng.integers(len(photos)))])
            texture = np.broadcast_to(np.atleast_3d(values).clip(0, 1) * 255, (SIDE, SIDE, 3)).astype(np.uint8)
            small = (resize(texture, (SIDE >> n, SIDE >> n), "area") for n in range(LEVELS))
            rows.append(np.hstack([resize(level, (SIDE, SIDE), "linear") for level in small]))
    return np.vstack(rows)
