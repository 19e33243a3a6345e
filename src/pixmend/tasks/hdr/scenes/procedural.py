"""Made-up light: skies and lamps to put over real scenes in training, and whole panoramas for the demo."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from pixmend.media.frame import Frame
from pixmend.media.radiance import RADIANCE
from pixmend.ops.resize import resize
from pixmend.ops.sphere import direction, directions, latitudes, row_areas

_SKY = 64, 256
"""Skies are smooth, so they are drawn at this size and enlarged."""
_BURNT = np.array([0, 0.45, 1.3])
"""How fast the air takes red, green and blue from a low sun."""


@cache
def _sky_rays() -> np.ndarray:
    return directions((2 * _SKY[0], _SKY[1]))[: _SKY[0]]


def _noise(rays: np.ndarray, fineness: float, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 1) waves of about unit strength, with no seam."""
    waves = (rng.normal(0, fineness, (3, 24)) * np.geomspace(1, 12, 24)).astype(np.float32)
    return (np.sin(rays @ waves + 7 * rng.random(24, np.float32)) @ np.geomspace(0.6, 0.08, 24, dtype=np.float32))[
        ..., None
    ]


def _angles_from(rays: np.ndarray, elevation: float, longitude: float) -> np.ndarray:
    return np.arccos((rays @ direction(elevation, longitude)).clip(-1, 1))[..., None]


def _overcast(angle: np.ndarray, clouds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rise = 1 + rng.uniform(0, 2) * _sky_rays()[..., 2:]
    glow = 1 + rng.uniform(0, 1.8) ** 2 * np.exp(-((angle / rng.uniform(0.3, 1.1)) ** 1.5))
    return rise * glow * np.exp(rng.uniform(0.02, 0.3) * clouds + rng.uniform(0, 0.25) * np.array([-1, -0.3, 0.6]))


def _clear(angle: np.ndarray, clouds: np.ndarray, sunlight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    haze = np.exp(-rng.uniform(3, 8) * _sky_rays()[..., 2:])
    blue = np.exp(rng.uniform(0.6, 1.2) * np.array([-1.5, -0.8, 0]))
    sky = (1 - haze) * blue + haze * rng.uniform(0.8, 2.5) * (0.5 + 0.5 * sunlight)
    sky *= 1 + rng.uniform(0.5, 2) * np.exp(-angle / 0.6)
    aureole = rng.uniform(1, 4) * (0.15 / (angle + 0.02)) ** rng.uniform(1.1, 1.7) * np.exp(-angle)
    cover = (clouds - rng.uniform(0.3, 3)).clip(0, 1) * (angle / 0.2).clip(0, 1)
    return (sky + aureole * sunlight * (1 + haze)) * (1 - cover) + cover * (1.3 + 3 * aureole) * sunlight**0.3


def _skyline(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """(W,) radians above the horizon: flat roofs, and the ragged tops of hills and trees."""
    roofs = (rng.exponential(1, 40) * (rng.random(40) < rng.random()))[np.sort(rng.integers(40, size=size[1]))]
    ragged = _noise(directions((1, size[1])), 3, rng)[0, :, 0].clip(min=0)
    return np.maximum(roofs * rng.uniform(0, 0.3), ragged * rng.uniform(0, 0.2)).clip(0, 0.9) + 0.01


def _unlight(land: np.ndarray, level: float, rng: np.random.Generator) -> None:
    """Bring a panorama's ground to `level`, and cut off its own light sources."""
    land *= np.float32(level / (np.median(land[len(land) // 3 :: 8, ::8]) + 1e-3 * land[::8, ::8].mean() + 1e-30))
    np.minimum(land, np.float32(level * rng.uniform(2, 5)), out=land)


def _add_source(land: np.ndarray, elevation: float, column: int, radius: float, mean: np.ndarray) -> None:
    """Add a disc with a little glare, of `radius` pixels, whose RGB has this `mean` over the sphere."""
    height, width = land.shape[:2]
    row, reach = int((0.5 - elevation / np.pi) * height), int(radius) + 5
    rows = np.arange(max(row - reach, 0), min(row + reach + 1, height))
    span = min(int(reach / np.cos(elevation)), (width - 1) // 2)
    across = np.arange(-span, span + 1)
    narrowing = np.sqrt(np.cos(latitudes(height)[rows, None]) * np.cos(elevation))
    beyond = (np.hypot(rows[:, None] - row, across * narrowing) - radius).clip(min=0)[..., None]
    disc = np.exp(-3 * beyond)
    land[rows[:, None], (column + across) % width] += (
        disc * mean * height * width / (disc * row_areas(height)[rows]).sum()
    )


def put_under_lamps(land: np.ndarray, rng: np.random.Generator) -> None:
    """Darken a panorama's upper part, in place, and hang lamps there that are strong enough to light its ground."""
    height, width = land.shape[:2]
    _unlight(land, 1, rng)
    skyline, fade, darkest = _skyline((height, width), rng), rng.uniform(0.01, 0.3), 2 ** -rng.uniform(1, 6)
    lit = ((skyline - latitudes(height)[: height // 2, None]) / fade + 1).clip(0, 1)
    land[: height // 2] *= cv2.merge([np.maximum(lit**2, darkest).astype(np.float32)] * 3)
    count = int(30 ** rng.random())
    elevations = rng.uniform(0.1, rng.uniform(0.3, 1.3), count)
    radius = height / 180 * 0.5 * (24 / count**0.6) ** rng.random()
    strengths, albedo = rng.lognormal(0, 0.7, count), rng.uniform(0.15, 0.6)
    strengths /= 4 * albedo * (strengths @ np.sin(elevations).clip(min=0.35))
    colour = np.exp(rng.normal(0.1, 0.15) * np.array([1, 0, -1.5]))
    for elevation, strength in zip(elevations, strengths, strict=True):
        _add_source(land, elevation, int(rng.integers(width)), radius * rng.uniform(0.5, 1.2), strength * colour)


def put_outdoors(land: np.ndarray, rng: np.random.Generator, sunny: bool) -> None:
    """Put a new sky over a panorama, in place. What is left of it is dimmed to what that sky would light."""
    height, width = land.shape[:2]
    skyline, column = _skyline((height, width), rng), int(rng.integers(width))
    elevation = max(0.03 + 1.52 * rng.random() ** 1.7, skyline[column] + 0.03)
    angle = _angles_from(_sky_rays(), elevation, 2 * np.pi * ((column + 0.5) / width - 0.5))
    clouds = _noise(_sky_rays() * np.array([1, 1, 3], np.float32), 2, rng)
    air = rng.uniform(0.03, 0.14) / (np.sin(elevation) + 0.04)
    sunlight = np.exp(-air * _BURNT)
    sky = (_clear(angle, clouds, sunlight, rng) if sunny else _overcast(angle, clouds, rng)).astype(np.float32)
    skylight = float((sky * row_areas(2 * _SKY[0])[: _SKY[0]]).mean())
    sun = sunny * skylight * 2 ** rng.normal(1.2, 0.6) * np.exp(-air) * sunlight  # as a mean over the sphere

    albedo = 0.07 * 2 ** rng.normal(0, 0.6)
    ground = albedo * (skylight + 4 * sun.mean() * np.sin(elevation))
    _unlight(land, ground, rng)
    open_sky = latitudes(height)[: height // 2, None] > skyline
    cv2.copyTo(resize(sky, (height // 2, width), "linear"), open_sky.view(np.uint8), land[: height // 2])
    _add_source(land, elevation, column, 0.3, sun)


def _room(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    hits = rays / np.abs(rays).max(axis=2, keepdims=True)
    colours = rng.uniform(0.1, 0.3, (3, 1)) * rng.uniform(0.7, 1, (3, 3))
    tiles = np.floor(3.5 * hits).sum(axis=2, keepdims=True) % 2
    light = colours[np.abs(rays).argmax(axis=2)] * (0.8 + 0.3 * tiles)
    for _ in range(rng.integers(3, 7)):
        angle, radius = _angles_from(rays, rng.uniform(0.2, 1.1), rng.uniform(0, 2 * np.pi)), rng.uniform(0.06, 0.14)
        glow = rng.uniform(10, 20) * (angle < radius) + 0.6 * np.exp(-angle / (2 * radius))
        light += glow * [1, rng.uniform(0.8, 0.95), rng.uniform(0.55, 0.95)]
    return light.astype(np.float32)


def panorama(seed: int, height: int) -> np.ndarray:
    """float32 (height, 2 * height, 3) radiance: a sunny day for an even `seed`, and a lamplit room for an odd one."""
    rays, rng = directions((height, 2 * height)), np.random.default_rng(seed)
    if seed % 2:
        return _room(rays, rng)
    land = (rng.uniform([0.5, 0.7, 0.2], [1, 1, 0.5]) * np.exp(0.3 * _noise(rays, 6, rng))).astype(np.float32)
    put_outdoors(land, rng, sunny=True)
    return land


def write_panoramas(folder: Path, seeds: Iterable[int], height: int = 128) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        RADIANCE.write(Frame(panorama(seed, height)), folder / f"{'room' if seed % 2 else 'sky'}{seed}.exr")
    return folder
