"""From a panorama of any size to its depth."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixmend.contracts import Network, Predictor, Region, Window, require_finite
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.depth import DEPTH, UNIT
from pixmend.media.frame import Frame, Size, show_size
from pixmend.media.photo import PHOTO, to_srgb
from pixmend.ops.colour import to_float
from pixmend.ops.resize import Filter, resize
from pixmend.ops.sphere import is_full_sphere, latitudes
from pixmend.tasks.depth.options import DepthOptions
from pixmend.tasks.depth.refine import floor_distance, follow_edges

_VIEWS = (0, 1), (9, -1), (18, 1), (27, -1)
"""RoomNet's answer depends a little on mirroring and on where its 32-column grid falls, so these are averaged."""
_NEAREST = 0.01


def require_panorama(name: str, size: Size) -> None:
    if not is_full_sphere(size):
        raise PixmendError(
            f"{name} is {show_size(size)}, but depth needs a full 360° by 180° equirectangular panorama, "
            "which is twice as wide as it is high."
        )


def _require_whole(name: str, frame: Frame) -> None:
    """A phone's partial sweep can be 2:1 by chance, but its photo-sphere tags give it away."""
    xmp = frame.tags.get("xmp-data", b"")
    found = [re.search(key + rb"WidthPixels\W+(\d{1,9})", xmp) for key in (b"CroppedAreaImage", b"FullPano")]
    if found[0] and found[1] and (part := int(found[0][1])) < 0.99 * (whole := int(found[1][1])):
        raise PixmendError(f"{name} covers only {360 * part / whole:.0f}°, by its own tags, but depth needs all 360°.")


def seen_colours(frame: Frame) -> np.ndarray:
    """(H, W, 3) uint8 sRGB."""
    return PHOTO.preview(to_srgb(frame))


def fit(picture: np.ndarray, height: int, method: Filter) -> np.ndarray:
    return resize(picture, (height, 2 * height), method if len(picture) > height else "cubic")


class Estimator(Predictor):
    def __init__(self, network: Network, options: DepthOptions, clip: Clip) -> None:
        require_panorama(clip.name, clip.size)
        _require_whole(clip.name, clip.first)
        self.options, self.architecture = options, network.architecture
        self.height = self.architecture["height"]
        if self.architecture.get("published"):  # its height is not on record, and small sets are trained as they are
            self.height = min(max(clip.size[0] // 32 * 32, 64), self.height)
        self.views = _VIEWS if self.architecture["name"] == "roomnet" else _VIEWS[:1]
        self.estimate = network.compiled(pixels=2 * self.height**2 * (clip.count or 100), free_size=False)

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        picture = seen_colours(window.frame)
        small = to_float(fit(picture, self.height, self.architecture["resize"])).transpose(2, 0, 1)[None]
        depth = np.mean([self._view(small, *view) for view in self.views], axis=0).clip(_NEAREST)
        require_finite(depth, window.frame.name or "this picture")
        if self.options.camera_height:
            depth *= self.options.camera_height / floor_distance(depth)
        return [follow_edges(depth, picture)[..., None]]

    def finish(self, result: Frame) -> Frame:
        extras = {key: DEPTH.preview(result.pixels) for key in self.options.extras()}
        return replace(result, tags={}, notes={UNIT: self.options.units_per_metre}, extras=extras)

    def _view(self, small: np.ndarray, turn: int, direction: int) -> np.ndarray:
        depth = self.estimate(np.roll(small[..., ::direction], turn, axis=-1))
        if depth.shape != (1, 1, *small.shape[2:]):
            raise PixmendError(f"The network gives {depth.shape}, but depth should be {(1, 1, *small.shape[2:])}.")
        return np.roll(depth[0, 0], -turn, axis=-1)[:, ::direction]


class BlindGuess(Predictor):
    """The baseline: a round room of 2 m radius, with its ceiling 1.2 m above the camera and its floor 1.5 m below."""

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        latitude = latitudes(region.size[0])
        nearness = np.maximum(np.abs(np.sin(latitude)) / np.where(latitude > 0, 1.2, 1.5), np.cos(latitude) / 2)
        return [np.tile(1 / nearness.astype(np.float32)[:, None, None], (1, region.size[1], 1))]
