"""Files to time on, made at any size from real ones on which nothing was tuned."""

import itertools
import runpy
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness import shared
from pixmend.media.clip import open_clip
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.media.video import write_video
from pixmend.ops.resize import resize


def _sized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """An enlarged picture gets grain, or its result would compress too easily."""
    if height <= len(pixels):
        return resize(pixels, (height, width), "area")
    large = resize(pixels, (height, width), "cubic")
    grain = np.random.default_rng(0).integers(6, size=large.shape, dtype=np.uint8)
    return large - np.minimum(large, grain) * (large < 255)


def photo(folder: Path, width: int, height: int, suffix: str = ".png", name: str = "quattro_canti") -> Path:
    pixels = PHOTO.read(shared() / f"data/depth/rgb_only/{name}.jpg").pixels
    PHOTO.write(Frame(_sized(pixels, width, height)), path := folder / f"{width}x{height}{suffix}")
    return path


def small_photos(folder: Path, count: int) -> Path:
    """Crops of 100 to 200 pixels a side, nearly all of different sizes."""
    pixels, rng = PHOTO.read(shared() / "data/depth/rgb_only/braunschweig.jpg").pixels, np.random.default_rng(0)
    (folder := folder / "photos").mkdir()
    boxes = rng.integers((0, 0, 100, 100), (300, 800, 200, 200), (count, 4))
    for index, (top, left, height, width) in enumerate(boxes):
        PHOTO.write(Frame(pixels[top : top + height, left : left + width]), folder / f"{index}.png")
    return folder


def clip(folder: Path, width: int, height: int, count: int) -> Path:
    frames = itertools.islice(open_clip(shared() / "data/video/clips/bird_1080p.mp4"), count)
    write_video((_sized(frame.pixels, width, height) for frame in frames), path := folder / f"{height}p{count}.mp4")
    return path


def linked(folder: Path, items: Sequence[Sequence[Path]], count: int) -> Path:
    """A data set of `count` items, each a few files or folders, going round again where there are too few."""
    (folder := folder / f"set{count}").mkdir()
    for index, paths in zip(range(count), itertools.cycle(items)):
        for path in paths:
            (folder / f"{index}_{path.name}").symlink_to(path)
    return folder


def published(folder: Path, name: str) -> Path:
    """A checkpoint of that published network, with the reference's reproducible weights."""
    import torch

    reference = shared() / "reference"
    torch.save(runpy.run_path(str(reference / "weights.py"))["state_dict"](reference / name), folder / f"{name}.pth")
    return folder / f"{name}.pth"
