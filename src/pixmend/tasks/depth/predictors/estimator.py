"""From a panorama of any size to its depth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixmend.contracts import Network, Predictor, Region, Window, require_finite
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.depth import DEPTH, UNIT
from pixmend.media.frame import Frame
from pixmend.media.tags import degrees_covered
from pixmend.ops.colour import to_float
from pixmend.tasks.depth.options import DepthOptions
from pixmend.tasks.depth.predictors.inputs import fit, require_panorama, seen_colours
from pixmend.tasks.depth.predictors.refine import floor_distance, follow_edges

_VIEWS = (0, 1), (9, -1), (18, 1), (27, -1)
"""RoomNet's answer depends a little on mirroring and on where its 32-column grid falls, so these are averaged."""
_NEAREST = 0.01


class Estimator(Predictor):
    def __init__(self, network: Network, options: DepthOptions, clip: Clip) -> None:
        require_panorama(clip.name, clip.size)
        if (degrees := degrees_covered(clip.first.tags)) < 0.99 * 360:  # a phone's partial sweep can be 2:1 by chance
            raise PixmendError(f"{clip.name} covers only {degrees:.0f}°, by its own tags, but depth needs all 360°.")
        self.options, self.architecture = options, network.architecture
        self.height = self.architecture["height"]
        if self.architecture.get("published"):  # its height is not on record, and small sets are trained as they are
            self.height = min(max(clip.size[0] // 32 * 32, 64), self.height)
        self.views = _VIEWS if self.architecture["name"] == "roomnet" else _VIEWS[:1]
        # A fixed size is converted by running it several times over, which only many pictures win back.
        pixels = 2 * self.height**2 * (clip.count or 100) // 32
        self.estimate = network.compiled(pixels=pixels, free_size=False, half=True)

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
