"""Running a network along a clip, on any display picture and in any scan direction."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pixmend.contracts import Footprint, Network, Predictor, Region, Window, require_finite
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame
from pixmend.ops.colour import quantise, split_alpha, to_float, to_grey
from pixmend.tasks.unroll.motion.readout import guess_readout
from pixmend.tasks.unroll.motion.scan import Scan, row_times, sensor_scan, turn
from pixmend.tasks.unroll.networks.jcd import JCD, Levels
from pixmend.tasks.unroll.options import UnrollOptions

log = logging.getLogger(__name__)

_MOST_PIXELS = 1920 * 1088
_TILE, _HALO = 1024, 128


def _readout(network: Network, given: float | None, clip: Clip, scan: Scan) -> float:
    """The factor on the row times. Only a model that was told true ratios in training needs the clip's."""
    told = network.architecture.get("readout")
    if given is None:
        return guess_readout(clip, scan) if told else 1
    if told is False and given != 1:
        log.warning("This model has learnt one camera's readout ratio, so %g is taken as a share of that.", given)
    return given


class Restorer(Predictor):
    """Alpha is kept as it is, since the network does not say how it moved things."""

    def __init__(self, network: Network, options: UnrollOptions, clip: Clip) -> None:
        self.network = network
        self.scan: Scan = options.scan or sensor_scan(clip.rotation)
        self.readout = _readout(network, options.readout, clip, self.scan)
        tiled = clip.size[0] * clip.size[1] > _MOST_PIXELS
        if tiled:
            log.info("%s is too large for this network at once, so it is done in overlapping tiles.", clip.name)
        self.footprint = Footprint(context=1, tile=_TILE if tiled else None, halo=_HALO, multiple=4)

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        module, pixels = self.network.module, window.frame.pixels

        def forget() -> None:
            for frame in window.frames:
                frame.notes.clear()

        def work() -> Tensor:
            if not isinstance(module, JCD):
                return module(self._around(window, region))
            if (len(region.out_rows), len(region.out_cols)) == region.out_size:
                return self._shared(module, window, region, [frame.notes for frame in window.frames])
            forget()  # keeping every tile's features would take the very memory that tiles save
            return self._shared(module, window, region, [{} for _ in window.frames])

        rgb = self.network.run(work, half=pixels.dtype == np.uint8, forget=forget)
        result = region.trim(turn(rgb[0].transpose(1, 2, 0), self.scan, back=True))
        require_finite(result, f"frame {window.frame.index}")
        colour, alpha = split_alpha(pixels)
        result = quantise(to_grey(result.clip(0, 1)) if colour.shape[2] == 1 else result, pixels.dtype)
        return [result if alpha is None else np.dstack([result, region.trim(region.take(alpha))])]

    def _input(self, frame: Frame, region: Region) -> Tensor:
        """(1, 4, H, W): the region's colour and its row times in the whole frame, with the scan running down."""
        colour = to_float(split_alpha(region.take(frame.pixels))[0])
        if self.scan in ("down", "up"):
            times = row_times(region.rows, region.size[0])[:, None]
        else:
            times = row_times(region.cols, region.size[1])
        planes = np.empty((*colour.shape[:2], 4), np.float32)
        planes[..., :3] = colour
        planes[..., 3] = times * (self.readout if self.scan in ("down", "right") else -self.readout)
        return torch.from_numpy(turn(planes, self.scan)).to(self.network.device).permute(2, 0, 1)[None]

    def _around(self, window: Window, region: Region) -> Tensor:
        """The input of any module. At the ends of a scene the frame stands in for its missing neighbour."""
        around = np.clip(window.targets.start + np.arange(-1, 2), 0, len(window.frames) - 1).tolist()
        return torch.stack([self._input(window.frames[index], region) for index in around], 1).contiguous()

    def _shared(self, module: JCD, window: Window, region: Region, notes: Sequence[dict[str, Any]]) -> Tensor:
        """JCD, encoding each frame and matching each pair once. At the ends of a scene one pair serves twice."""
        frames, centre = window.frames, window.targets.start

        def noted(index: int, key: str, make: Callable[[], Levels]) -> Levels:
            if key not in notes[index]:
                notes[index][key] = make()
            return notes[index][key]

        def encoded(index: int) -> Levels:
            return noted(index, "encoded", lambda: module.encode(self._input(frames[index], region)[:, :3]))

        def onwards(index: int) -> Levels:
            return noted(index, "onwards", lambda: module.velocities(encoded(index), encoded(index + 1)))

        pairs = [onwards(index) for index in range(len(frames) - 1)]
        pairs = pairs or [module.velocities(encoded(centre), encoded(centre))]
        own, features = self._input(frames[centre], region), encoded(centre)
        del notes[centre]["encoded"]  # both its pairs are matched, so nothing reads it again
        return module.restore(own[:, :3], own[:, 3:], features, pairs[0], pairs[-1]).images[0]
