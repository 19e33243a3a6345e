"""Made-up panoramas for the demo: skies with suns, and rooms with lamps."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from pixmend.media.frame import Frame
from pixmend.media.radiance import RADIANCE
from pixmend.ops.light import row_areas
from pixmend.ops.sphere import directions


def _noise(rays: np.ndarray, fineness: float, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 1) waves of about unit strength, with no seam."""
    waves = (rng.normal(0, fineness, (3, 12)) * np.geomspace(1, 6, 12)).astype(np.float32)
    return (np.sin(rays @ waves + 7 * rng.random(12, np.float32)) @ np.geomspace(0.7, 0.15, 12))[..., None]


def _angles_from(rays: np.ndarray, elevation: float, heading: float) -> np.ndarray:
    centre = np.cos(elevation) * np.cos(heading), np.cos(elevation) * np.sin(heading), np.sin(elevation)
    return np.arccos((rays @ centre).clip(-1, 1))[..., None]


def _sky(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    up, elevation = rays[..., 2:], rng.uniform(0.25, 1)
    angle = _angles_from(rays, elevation, rng.uniform(0, 2 * np.pi))
    haze, sunlight = np.exp(-4 * up.clip(min=0)), np.array([1, 0.7 + 0.25 * elevation, 0.4 + 0.5 * elevation])
    sky = (1 - haze) * [0.1, 0.22, 0.55] + haze * [0.5, 0.58, 0.68]
    sky += (_noise(rays, 3, rng) - 0.5).clip(0, 1) * 0.5 + sunlight * (4 * np.exp(-angle / 0.1) + 0.4 * np.exp(-angle))
    land = rng.uniform([0.08, 0.12, 0.03], [0.25, 0.25, 0.12]) * np.exp(0.3 * _noise(rays, 10, rng))
    disc = np.exp((angle.min() ** 2 - angle**2) / (2 * (2 / len(rays)) ** 2))
    sun = sunlight * disc / (disc * row_areas(len(rays))).mean() * rng.uniform(0.4, 0.8)
    return np.where(up > 0.03 * _noise(rays, 4, rng), sky + sun, land)


def _room(rays: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    hits = rays / np.abs(rays).max(axis=2, keepdims=True)
    colours = rng.uniform(0.1, 0.3, (3, 1)) * rng.uniform(0.7, 1, (3, 3))
    tiles = np.floor(3.5 * hits).sum(axis=2, keepdims=True) % 2
    light = colours[np.abs(rays).argmax(axis=2)] * (0.8 + 0.3 * tiles)
    for _ in range(rng.integers(3, 7)):
        angle, radius = _angles_from(rays, rng.uniform(0.2, 1.1), rng.uniform(0, 2 * np.pi)), rng.uniform(0.06, 0.14)
        glow = rng.uniform(10, 20) * (angle < radius) + 0.6 * np.exp(-angle / (2 * radius))
        light += glow * [1, rng.uniform(0.8, 0.95), rng.uniform(0.55, 0.95)]
    return light


def panorama(seed: int, height: int) -> np.ndarray:
    """float32 (height, 2 * height, 3) radiance: a sky for an even `seed`, and a room for an odd one."""
    return (_room if seed % 2 else _sky)(directions((height, 2 * height)), np.random.default_rng(seed)).astype(
        np.float32
    )


def write_panoramas(folder: Path, seeds: Iterable[int], height: int = 128) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        RADIANCE.write(Frame(panorama(seed, height)), folder / f"{'room' if seed % 2 else 'sky'}{seed}.exr")
    return folder
