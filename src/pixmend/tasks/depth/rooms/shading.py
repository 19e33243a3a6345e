"""From what each ray hit to a photo. Light is approximated in the picture, as games do, not traced.

Fields are float32 (C, H, W), in the camera's axes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pixmend.ops.resize import resize
from pixmend.ops.sphere import look_up, pixel_positions, rays
from pixmend.ops.warp import sample
from pixmend.tasks.depth.rooms.casting import cast
from pixmend.tasks.depth.rooms.decor import Decor
from pixmend.tasks.depth.rooms.scene import Lamp, Solids
from pixmend.tasks.depth.rooms.textures import LEVELS, SIDE

_SHADOW_ROWS = 64
_MOST_LAMPS = 7


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("i...,i...->...", first, second)


def _column(values: object) -> np.ndarray:
    return np.asarray(values, np.float32)[:, None, None]


@dataclass(frozen=True)
class Surface:
    points: np.ndarray
    normals: np.ndarray
    albedo: np.ndarray
    gloss: np.ndarray
    glow: np.ndarray


def surface(solids: Solids, materials: np.ndarray, sheet: np.ndarray, depth: np.ndarray, index: np.ndarray) -> Surface:
    """`materials` is (N, 11): the fields of each solid's `Material`, flattened."""
    starts = np.flatnonzero(np.diff(index.ravel(), prepend=-1))
    owners, lengths = index.ravel()[starts], np.diff(starts, append=index.size)

    def spread(table: np.ndarray) -> np.ndarray:
        """A row for each solid, as a field. Copying runs is several times faster than indexing by pixel."""
        return np.repeat(table[owners].T.astype(np.float32), lengths, axis=-1).reshape(
            *table.shape[:0:-1], *depth.shape
        )

    unit = rays(len(depth))
    points, axes, halves, shape = unit * depth, spread(solids.axes), spread(solids.halves), spread(solids.shapes)
    along = np.einsum("ji...,j...->i...", axes, points)  # from the camera, so a texture runs on from solid to solid
    local = along + spread(solids.origin())
    texture, tile, gloss, glow, bevel = spread(materials[:, 6:])
    inside, cube = halves - np.abs(local), local / halves
    flat = np.copysign(np.maximum(1 - inside / np.minimum(bevel, halves), 0), local)
    curved = shape[:3] * cube
    curved[2] += shape[3] / 2
    normals = np.where(inside.min(axis=0) > 5e-4, curved / halves, flat)
    normals /= np.sqrt(_dot(normals, normals)) + 1e-9

    size = np.abs(normals)
    fitted = tile == 0
    uvw = np.where(fitted, cube * 0.499 + 0.5, along / (tile + fitted))
    level_face = size[2] > np.maximum(size[0], size[1])
    u, v = np.where(~level_face & (size[0] > size[1]), uvw[1], uvw[0]), np.where(level_face, uvw[1], uvw[2])
    normals = np.einsum("ji...,i...->j...", axes, normals)
    texels = depth * (np.pi / len(depth) * SIDE) / (tile + fitted) / np.sqrt(np.abs(_dot(normals, unit)) + 0.03)
    level = np.rint(np.log2(texels)).clip(0, LEVELS - 1)
    x, y = ((t - np.floor(t)) * (SIDE - 1) + SIDE * cell for t, cell in ((u, level), (v, texture)))
    mix = np.ascontiguousarray(sample(sheet, np.stack([x, y], axis=-1), border="zero").transpose(2, 0, 1)) * np.float32(
        1 / 255
    )
    albedo = spread(materials[:, :3]) + spread(materials[:, 3:6] - materials[:, :3]) * mix * np.sqrt(mix)
    return Surface(points, normals, albedo, gloss, glow)


def _openness(rng: Decor, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Ambient occlusion: near 1 in the open, and lower in corners and under furniture."""
    size = points.shape[1:]
    points, normals = (np.ascontiguousarray(field[:, ::2, ::2]) for field in (points, normals))
    hidden, reach = np.zeros(points.shape[1:], np.float32), rng.uniform(0.4, 1.4)
    for tap in range(16):
        radius, angle = len(hidden) * 0.012 * 1.19**tap, 2.4 * tap
        towards = np.roll(points, (round(radius * np.sin(angle)), round(radius * np.cos(angle))), (1, 2)) - points
        squared = _dot(towards, towards) + 1e-6
        hidden += np.maximum(_dot(towards, normals) / np.sqrt(squared) - 0.08, 0) / (1 + squared / reach**2)
    return resize(np.exp(cv2.GaussianBlur(hidden, (0, 0), 0.9) * -rng.scale(0.04, 0.32)), size, "linear")


def _unshadowed(rng: Decor, solids: Solids, position: np.ndarray, seen: Surface) -> np.ndarray:
    """The share of a lamp that reaches each point, from a small depth map cast from the lamp."""
    around = solids.seen_from(position, np.eye(3))
    clearance = around.clearance()
    bulky = np.sort(around.halves)[:, 1] > 0.025 * clearance + 0.03
    blockers = cast(around.only(bulky & (clearance > 0.2)), _SHADOW_ROWS)[0]
    away = seen.points[:, ::2, ::2] + 0.12 * seen.normals[:, ::2, ::2] - _column(position)
    x, y = pixel_positions(away, _SHADOW_ROWS)
    distance = np.sqrt(_dot(away, away)) * 0.96
    taps = (-0.5, -0.2), (0.5, 0.2), (0.2, -0.5), (-0.2, 0.5)
    lit = np.array([look_up(blockers, x + dx, y + dy, "nearest") > distance for dx, dy in taps], np.float32).mean(0)
    return resize(cv2.GaussianBlur(lit, (0, 0), rng.scale(0.8, 3) * len(lit) / 120), seen.gloss.shape, "linear")


def _light(rng: Decor, solids: Solids, lamps: list[Lamp], seen: Surface) -> np.ndarray:
    warmth, daylight = rng.uniform(0, 0.35), rng.scale(0.4, 3)
    tints = {False: _column([1 + warmth, 1, 1 - warmth]), True: _column([0.88, 1, 1.15]) * daylight}
    lamps = sorted(lamps, key=lambda lamp: -lamp.power / (2 + np.dot(lamp.position, lamp.position)))[:_MOST_LAMPS]
    direct, bounced = np.zeros_like(seen.points), np.zeros_like(seen.points)
    for rank, lamp in enumerate(lamps):
        towards = _column(lamp.position) - seen.points
        squared = _dot(towards, towards) + 1e-6
        facing = np.maximum(_dot(towards, seen.normals) / np.sqrt(squared) * 0.85 + 0.15, 0)
        if rank < 2:
            facing *= _unshadowed(rng, solids, np.array(lamp.position), seen)
        colour = tints[lamp.daylight] * (lamp.power * rng.scale(0.6, 1.6))
        direct += colour * (facing / (squared + 1.5 * min(lamp.power, 1)))
        bounced += colour * (1 / (squared + 9))
    sky = _column([rng.gauss(0, 0.13), rng.gauss(0, 0.13), rng.gauss(0, 0.13)])
    bounced *= 1 + _dot(sky, seen.normals).clip(-0.6, 0.6)
    bounced *= 1 + _column([0.1, 0, -0.12]) * rng.uniform(-0.3, 1) * -seen.normals[2]  # the floor tints the ceiling
    light = direct / direct.mean() * rng.scale(0.25, 2.2) + bounced / bounced.mean() + 0.1
    waves = [np.sin(_dot(_column([rng.gauss(0, 1.3) for _ in "xyz"]), seen.points) + rng.random() * 6) for _ in "abc"]
    light *= 1 + rng.uniform(0, 0.25) * (waves[0] * waves[1] + waves[2] / 2)  # real light is never quite even
    if rng.chance(0.15):  # patches of sun
        light *= 1 + rng.uniform(0.5, 2) * ((np.minimum.reduce(waves) - 0.45) * 12).clip(0, 1) * (
            seen.normals[2] > -0.5
        )
    light *= _openness(rng, seen.points, seen.normals)
    return light / light.mean()


def _reflections(rng: Decor, radiance: np.ndarray, seen: Surface) -> np.ndarray:
    """Mirrored rays are taken to end on the wall that the camera sees in their column."""
    height = radiance.shape[1]
    unit, spans = rays(height), np.sqrt(seen.points[0] ** 2 + seen.points[1] ** 2)
    cosine = _dot(unit, seen.normals)
    mirrored = unit - 2 * cosine * seen.normals
    walls = np.median(spans[height * 3 // 8 : height // 2 + 1], axis=0)
    travel = np.maximum(walls - spans, 0) / (np.sqrt(np.maximum(1 - mirrored[2] ** 2, 0)) + 0.05)
    travel = np.where(np.abs(seen.normals[2]) > 0.9, np.minimum(travel, 4), 3)
    small = resize(radiance.transpose(1, 2, 0), (height // 2, height), "area")
    blur = rng.scale(0.5, 3) * height / 240
    small = cv2.GaussianBlur(small, (0, 0), blur, sigmaY=2 * blur)
    image = look_up(small, *pixel_positions(seen.points + mirrored * travel, height // 2), "linear")
    grazing = np.square(np.square(1 - np.abs(cosine)))
    return image.transpose(2, 0, 1) * np.minimum(seen.gloss * (0.05 + 0.6 * grazing), 0.6)


def shade(rng: Decor, solids: Solids, lamps: list[Lamp], seen: Surface, height: int) -> np.ndarray:
    """(height, 2·height, 3) uint8 sRGB."""
    radiance = seen.albedo * (_light(rng, solids, lamps, seen) + seen.glow)
    radiance += _reflections(rng, radiance, seen)
    exposure = rng.scale(0.3, 0.85) / float(np.minimum(radiance, 1.5).mean()) ** 0.75
    exposed = cv2.merge(list(radiance * exposure))
    glare = resize(np.maximum(exposed[::4, ::4] - 1, 0), (32, 64), "area")
    exposed += resize(cv2.GaussianBlur(glare, (0, 0), 1.2), exposed.shape[:2], "linear") * rng.uniform(0, 0.12)
    shoulder = rng.uniform(1.5, 4)
    toned = (exposed / (1 + exposed**shoulder) ** (1 / shoulder)) ** (1 / rng.uniform(1.8, 2.3))
    return cv2.convertScaleAbs(resize(toned, (height, 2 * height), "area"), alpha=255)
