"""Stills and videos as backdrops for the virtual camera. Beyond its edges, each continues as its mirror image."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from pixmend.data.cache import Cached, cached
from pixmend.data.shots import find_shots, flows_along
from pixmend.errors import PixmendError
from pixmend.media.clip import open_clip
from pixmend.media.frame import show_size
from pixmend.media.photo import PHOTO
from pixmend.media.video import is_video
from pixmend.ops.flow import dense_flow, length
from pixmend.ops.resize import resize
from pixmend.ops.warp import sample
from pixmend.tasks.unroll.footage.camera import Backdrop
from pixmend.tasks.unroll.motion.vectors import Vectors

_STILL_SIDE, _VIDEO_SIDE = 960, 480  # shorter sides are shrunk to these
_SMALLEST = 16


def _positions(points: Vectors, shape: tuple[int, ...]) -> np.ndarray:
    """Complex points as (R, W, 2) positions, folded into a picture of `shape`."""
    folded = []
    for along, side in ((points.real, shape[1]), (points.imag, shape[0])):
        period = 2 * (side - 1)
        folded.append(np.abs(along - period * np.rint(along / period)))
    return np.stack(folded, -1)


@dataclass(frozen=True)
class Still:
    """A uint8 RGB picture, in which `origin` is the scene's zero."""

    pixels: np.ndarray
    origin: complex = 0
    speed: float = 0

    def read(self, points: Vectors, times: np.ndarray) -> np.ndarray:
        return sample(self.pixels, _positions(points + self.origin, self.pixels.shape), "cubic")


@dataclass(frozen=True)
class Moving:
    """(N, H, W, 3) frames, with the flow from each to the next at half size, in the frames' pixels.

    Time `t` is frame `start + step * t`. Between frames both neighbours are moved along the flow, since
    plain blending would leave ghosts.
    """

    frames: np.ndarray
    flows: np.ndarray
    origin: complex
    start: float
    step: float
    speed: float

    def read(self, points: Vectors, times: np.ndarray) -> np.ndarray:
        positions = _positions(points + self.origin, self.frames.shape[1:])
        moments = (self.start + self.step * times).clip(0, len(self.frames) - 1)
        earlier = np.minimum(moments.astype(int), len(self.frames) - 2)
        picture = np.empty((*points.shape, 3), np.uint8)
        for index in np.unique(earlier):
            rows = earlier == index
            share, here = (moments[rows] - index).astype(np.float32)[:, None, None], positions[rows]
            flow = sample(self.flows[index].astype(np.float32), here / 2 - 0.25)
            before = sample(self.frames[index], here - share * flow, "cubic")
            after = sample(self.frames[index + 1], here + (1 - share) * flow, "cubic")
            picture[rows] = np.rint((1 - share) * before + share * after)
        return picture


@dataclass(frozen=True)
class Footage:
    """A still, or one shot of a video: the frames `span` of `pictures`, which have no cut among them."""

    name: str
    path: Path
    pictures: Cached
    span: range = range(1)
    flows: Cached | None = None

    def backdrop(self, focus: complex, frames: int, most_step: float, rng: np.random.Generator) -> Backdrop:
        """A random part of it, with the scene's point `focus` well inside, that lasts for `frames` intervals."""
        height, width = self.pictures.shape[1:3]
        origin = complex(width * rng.uniform(0.3, 0.7), height * rng.uniform(0.3, 0.7)) - focus
        if self.flows is None:
            return Still(self.pictures.array[0], origin)
        shot, last = slice(self.span.start, self.span.stop), len(self.span) - 1
        step = min(rng.uniform(1, most_step), last / (frames + 1))
        margin = step * (frames + 1) / 2
        start = margin + rng.random() * (last - 2 * margin)
        flows = self.flows.array[shot]
        speed = step * float(length(flows[int(start), ::8, ::8]).max())
        return Moving(self.pictures.array[shot], flows, origin, start, step, speed)


def _shrunk(pixels: np.ndarray, side: int, path: Path) -> np.ndarray:
    rgb, shortest = PHOTO.preview(pixels), min(pixels.shape[:2])
    if shortest < _SMALLEST:
        raise PixmendError(f"{path} is {show_size(rgb.shape)}; simulation needs {_SMALLEST} pixels a side.")
    if shortest <= side:
        return rgb
    return resize(rgb, (rgb.shape[0] * side // shortest, rgb.shape[1] * side // shortest), "area")


def _half_flow(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return resize(dense_flow(first, second), (first.shape[0] // 2, first.shape[1] // 2), "area")


def load_footage(path: Path, root: Path, video_frames: int) -> list[Footage]:
    """A still, or the shots among a video's first `video_frames` frames, decoded once into the cache."""
    name = path.relative_to(root).as_posix()
    if not is_video(path):
        still = cached(
            [path], f"still/{_STILL_SIDE}", lambda: _shrunk(PHOTO.read(path).pixels, _STILL_SIDE, path)[None]
        )
        return [Footage(name, path, still)]

    def decode() -> np.ndarray:
        return np.stack([_shrunk(frame.pixels, _VIDEO_SIDE, path) for frame in islice(open_clip(path), video_frames)])

    spans = [span for span in find_shots([path], lambda: open_clip(path), video_frames) if len(span) > 1]
    if not spans:
        raise PixmendError(f"{path} has no two consecutive frames of one scene.")
    key = f"{_VIDEO_SIDE}/{video_frames}"
    pictures = cached([path], f"video/{key}", decode)
    flows = cached([path], f"flows/{key}", lambda: flows_along(pictures.array, _half_flow))
    return [Footage(f"{name}-{span.start}", path, pictures, span, flows) for span in spans]
