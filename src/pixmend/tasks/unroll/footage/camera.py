"""A virtual rolling-shutter camera. Times are in frame intervals, and a point is the complex number x + iy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import cv2
import numpy as np

from pixmend.media.frame import Size
from pixmend.ops.colour import linear_to_srgb, linearise, quantise
from pixmend.tasks.unroll.motion.scan import row_times
from pixmend.tasks.unroll.motion.vectors import Vectors

if TYPE_CHECKING:
    from pixmend.tasks.unroll.config import Simulation

_SHAKE_RATES = 0.3, 2.0  # radians an interval: 1.4 to 9.5 Hz at 30 frames/s


class Backdrop(Protocol):
    """What the camera looks at. It has no edges."""

    @property
    def speed(self) -> float:
        """How fast its own content moves, in pixels."""
        ...

    def read(self, points: Vectors, times: np.ndarray) -> np.ndarray:
        """uint8 (R, W, 3) at (R, W) complex64 points, each row at its own time."""
        ...


@dataclass(frozen=True)
class Course:
    """A smooth path. Each motion is a pair: a shift in pixels, and a log zoom plus i times a roll in radians.

    Attributes:
        shake: (K, 2) amplitudes of vibrations, with (K, 1) `rates` in radians an interval and `phases`.
        focal: In pixels. If finite, shifts come from turning the camera, and so change the perspective.
    """

    velocity: Sequence[complex] | np.ndarray = (0, 0)
    acceleration: Sequence[complex] | np.ndarray = (0, 0)
    shake: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    rates: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    phases: np.ndarray = field(default_factory=lambda: np.zeros((0, 1)))
    focal: float = math.inf

    def locate(self, points: Vectors, times: np.ndarray) -> Vectors:
        """Where on the backdrop (R, W) points of the frame, measured from its centre, lie at their rows' times."""
        t = times[:, None].astype(np.float64)
        swing = (self.shake * np.sin(self.rates * t[..., None] + self.phases)).sum(1)
        pose = t * np.asarray(self.velocity) + t**2 / 2 * np.asarray(self.acceleration) + swing
        shift, spin = np.hsplit(pose.astype(np.complex64), 2)
        tilt = shift / self.focal
        tilt /= np.sqrt(1 + np.abs(tilt / 0.3) ** 2)  # a long pan must not bring the horizon into view
        return np.asarray(
            shift + np.exp(spin) * points / (1 - (points * (tilt.conj() / self.focal)).real), np.complex64
        )


@dataclass(frozen=True)
class Layer:
    """An elliptical cut-out of a backdrop, on its own course across the scene. `radii` is x + iy."""

    backdrop: Backdrop
    course: Course
    centre: complex
    radii: complex

    def cover(self, behind: np.ndarray, points: Vectors, times: np.ndarray) -> np.ndarray:
        own = self.course.locate(points - self.centre, times)
        reach = np.hypot(own.real / self.radii.real, own.imag / self.radii.imag)
        alpha = ((1 - reach) * min(self.radii.real, self.radii.imag)).clip(0, 1)
        if not alpha.any():
            return behind
        return cv2.blendLinear(self.backdrop.read(own, times), behind, alpha, 1 - alpha)


@dataclass(frozen=True)
class Take:
    """A scene and a camera, of whose frame of `size` the box `rows` by `cols` is rendered."""

    backdrop: Backdrop
    course: Course
    size: Size
    readout: float
    exposure: float = 0
    noise: float = 0
    layers: Sequence[Layer] = ()
    box: tuple[range, range] | None = None

    @property
    def rows(self) -> range:
        return self.box[0] if self.box else range(self.size[0])

    @property
    def cols(self) -> range:
        return self.box[1] if self.box else range(self.size[1])

    def truth(self, time: float) -> np.ndarray:
        """uint8 (H, W, 3): what a global shutter sees at one instant."""
        return self._view(self._points(), np.full(len(self.rows), time))

    def rolling(self, time: float, rng: np.random.Generator) -> np.ndarray:
        """uint8 (H, W, 3): the frame whose middle row is exposed around `time`."""
        points, times = self._points(), time + self.readout * row_times(self.rows, self.size[0]).astype(np.float64)
        count = max(math.ceil(self.exposure * self._speed(points, times)), 1)  # steps stay under a pixel
        offsets = self.exposure * ((np.arange(count) + 0.5) / count - 0.5)
        light = np.zeros((*points.shape, 3), np.float32)
        for offset in offsets:
            light += linearise(self._view(points, times + offset))
        shown = linear_to_srgb(light / count)
        if self.noise:
            shown += self.noise * rng.standard_normal(shown.shape, np.float32)
        return quantise(shown)

    def _points(self) -> Vectors:
        y, x = (np.array(span) - (side - 1) / 2 for span, side in zip((self.rows, self.cols), self.size, strict=True))
        return (x + 1j * y[:, None]).astype(np.complex64)

    def _view(self, points: Vectors, times: np.ndarray) -> np.ndarray:
        places = self.course.locate(points, times)
        picture = self.backdrop.read(places, times)
        for layer in self.layers:
            picture = layer.cover(picture, places, times)
        return picture

    def _speed(self, points: Vectors, times: np.ndarray) -> float:
        """The fastest that anything crosses the two sides of the box, in pixels."""
        step, ends = 0.05, []
        for at in (times - step, times + step):
            places = self.course.locate(points[:, [0, -1]], at)
            ends.append([places, *(layer.course.locate(places - layer.centre, at) for layer in self.layers)])
        return float(np.abs(np.subtract(*ends)).max()) / (2 * step) + self.backdrop.speed


def _draw_course(rng: np.random.Generator, speed: float, shake: float, size: Size, frames: int) -> Course:
    def motions(count: int) -> np.ndarray:
        """Unit shifts in any direction, with rolls and zooms that move the corners a fraction as far."""
        spins = (0.1 * rng.standard_normal(count) + 0.2j * rng.standard_normal(count)) / max(size)
        return np.stack([np.exp(2j * np.pi * rng.random(count)), spins], 1)

    velocity, acceleration = motions(2)
    rates, phases = rng.uniform(*_SHAKE_RATES, (4, 1)), rng.uniform(0, 2 * np.pi, (4, 1))
    swings = motions(4) * (speed * shake / 2) / rates
    bend = rng.uniform(0, 0.75) / frames
    return Course(speed * velocity, speed * bend * acceleration, swings, rates, phases, max(size) * rng.uniform(0.8, 2))


def draw_take(
    backdrop: Callable[[complex], Backdrop],
    config: Simulation,
    frames: int,
    rng: np.random.Generator,
    box: tuple[range, range] | None = None,
) -> Take:
    """A random take of `frames` frames around time 0.

    `backdrop` gives a random one whose best part is at the point that it is given.
    """
    height, width = size = config.size
    rows, cols = box or (range(height), range(width))
    speed = width * rng.uniform(*config.motion) * (rng.random() >= config.still_chance)
    course = _draw_course(rng, speed, rng.uniform(*config.shake), size, frames)
    layers = [
        Layer(
            backdrop(0),
            _draw_course(rng, speed * rng.uniform(0, 0.5), 0, size, frames),
            complex(width * rng.uniform(-0.5, 0.5), height * rng.uniform(-0.5, 0.5)),
            complex(*min(size) * rng.uniform(0.08, 0.3, 2)),
        )
        for _ in range(rng.integers(config.layers + 1))
    ]
    scene = backdrop(complex(cols.start + cols.stop - width, rows.start + rows.stop - height) / 2)
    readout, exposure, noise = (rng.uniform(*span) for span in (config.readout, config.exposure, config.noise))
    return Take(scene, course, size, readout, exposure, noise, layers, box)
