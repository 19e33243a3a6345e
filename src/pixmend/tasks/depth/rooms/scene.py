"""What a room is made of: convex solids with materials, and lamps. Lengths are metres, and z is up."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

Span = tuple[float, float]
Triple = tuple[float, float, float]

Shape = tuple[float, float, float, float]
"""A solid is the part of the cube -1..1 where a·x² + b·y² + c·z² + d·z ≤ 1, for this (a, b, c, d)."""
BOX: Shape = (0, 0, 0, 0)
BALL: Shape = (1, 1, 1, 0)
CYLINDER: Shape = (1, 1, 0, 0)
DISC: Shape = (1, 0, 1, 0)
CUSHION: Shape = (0.48, 0.48, 0.48, 0)
ROUNDED: Shape = (0.6, 0.6, 0, 0)
ARCHED: Shape = (0.62, 0, 0.62, 0)
SHADE: Shape = (1.5, 1.5, 0, 0.5)
POT: Shape = (1.4, 1.4, 0, -0.4)


class Material(NamedTuple):
    """Linear colours, mixed by a texture that repeats every `tile` metres, or fills each face if that is 0."""

    dark: Triple
    light: Triple
    texture: int = 0
    tile: float = 1
    gloss: float = 0
    glow: float = 0
    bevel: float = 0.004
    """Edges are shaded as if rounded by this radius."""


class Lamp(NamedTuple):
    position: Triple
    power: float
    daylight: bool


@dataclass(frozen=True)
class Solids:
    """N solids: `centres` (N, 3), unit `axes` (N, 3, 3) as rows, `halves` (N, 3) and `shapes` (N, 4)."""

    centres: np.ndarray
    axes: np.ndarray
    halves: np.ndarray
    shapes: np.ndarray

    def seen_from(self, eye: np.ndarray, turn: np.ndarray) -> Solids:
        """In the axes of a camera at `eye`, whose own axes are the rows of `turn`."""
        return replace(self, centres=(self.centres - eye) @ turn.T, axes=self.axes @ turn.T)

    def only(self, chosen: np.ndarray) -> Solids:
        return Solids(self.centres[chosen], self.axes[chosen], self.halves[chosen], self.shapes[chosen])

    def origin(self) -> np.ndarray:
        """(N, 3): where the origin lies along each solid's own axes."""
        return -np.einsum("nij,nj->ni", self.axes, self.centres)

    def clearance(self) -> np.ndarray:
        """(N,): the distance from the origin to each solid's box."""
        return np.linalg.norm(np.maximum(np.abs(self.origin()) - self.halves, 0), axis=1)


@dataclass
class Scene:
    eye: Triple
    rows: list[tuple[float, ...]] = field(default_factory=list)
    materials: list[Material] = field(default_factory=list)
    lamps: list[Lamp] = field(default_factory=list)

    def solids(self) -> Solids:
        table = np.array(self.rows)
        (cos, cos_lean), (sin, sin_lean) = np.cos(table[:, 6:8].T), np.sin(table[:, 6:8].T)
        axes = [
            [cos, sin, 0 * cos],
            [-sin * cos_lean, cos * cos_lean, sin_lean],
            [sin * sin_lean, -cos * sin_lean, cos_lean],
        ]
        return Solids(table[:, :3], np.array(axes).transpose(2, 0, 1), table[:, 3:6], table[:, 8:])


@dataclass(frozen=True)
class Place:
    """Upright axes in a scene. Furniture has its back at y = 0 and faces +y."""

    scene: Scene
    x: float = 0
    y: float = 0
    z: float = 0
    yaw: float = 0

    def point(self, x: float, y: float, z: float = 0) -> Triple:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return self.x + x * cos - y * sin, self.y + x * sin + y * cos, self.z + z

    def at(self, x: float, y: float, z: float = 0, yaw: float = 0) -> Place:
        return Place(self.scene, *self.point(x, y, z), self.yaw + yaw)

    def add(self, x: Span, y: Span, z: Span, material: Material, shape: Shape = BOX, lean: float = 0) -> None:
        """Fill a box with a solid, then turn its top away from +y by `lean` radians about its centre."""
        halves = abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2, abs(z[1] - z[0]) / 2
        if min(halves) > 1e-4:
            centre = self.point((x[0] + x[1]) / 2, (y[0] + y[1]) / 2, (z[0] + z[1]) / 2)
            self.scene.rows.append((*centre, *halves, self.yaw, lean, *shape))
            self.scene.materials.append(material)

    def post(self, x: float, y: float, radius: float, z: Span, material: Material, shape: Shape = CYLINDER) -> None:
        self.add((x - radius, x + radius), (y - radius, y + radius), z, material, shape)

    def lamp(self, x: float, y: float, z: float, power: float, daylight: bool = False) -> None:
        self.scene.lamps.append(Lamp(self.point(x, y, z), power, daylight))
