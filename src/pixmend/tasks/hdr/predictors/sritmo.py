"""Running SR-iTMO: features tile by tile, and queries in blocks that stay in the processor's cache."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from pixmend.contracts import Footprint, Network, Region, Window
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame
from pixmend.ops.colour import linearise, quantise, to_float
from pixmend.ops.resize import resize
from pixmend.ops.strips import strips
from pixmend.tasks.hdr.inputs import queries
from pixmend.tasks.hdr.options import HdrOptions
from pixmend.tasks.hdr.predictors.base import Relighter
from pixmend.tasks.hdr.scenes.cameras import midtone_ratio

_BLOCK = 24
"""Output pixels a side in one call."""
_BOOST, _BALANCE = 4, 0.7


def _boost_and_balance(log_light: np.ndarray, boost: float, balance: float) -> None:
    """The published last step, in place: (H, W, 3) log radiance becomes radiance of geometric mean e^-balance."""
    parts, third = [log_light[rows] for rows in strips(log_light.shape)], np.full(3, 1 / 3, np.float32)
    peak = max((part @ third).max() for part in parts) or 1
    for part in parts:
        part *= 1 + boost * (part @ third / peak - 0.83).clip(0, 1)[..., None]
    log_light -= np.float32(log_light.mean(dtype=np.float64) + balance)
    np.exp(log_light, out=log_light)


class SritmoPredictor(Relighter):
    """Published weights keep what they were trained with: a seam, θ, and an exposure that ignores the photo's."""

    def __init__(self, network: Network, options: HdrOptions, clip: Clip) -> None:
        super().__init__(options, clip)
        self.published: bool = network.architecture.get("published", False)
        halo = 2 * network.architecture["blocks"] + 4
        tile = min(512, round(2048 / options.scale))
        self.footprint = Footprint(tile=tile, halo=halo, wrap=self.wrap and not self.published)
        pixels = math.prod(self.output_size(clip.size))
        self.encode = network.compiled(pixels=pixels, tiled=True)
        self.decode = network.compiled(
            "both" if options.ldr else "radiance", pixels=pixels, free_size=False, tiled=True
        )

    def prepare(self, frame: Frame) -> Frame:
        frame = super().prepare(frame)
        if self.options.ldr:
            frame.notes["photo"] = np.empty((*self.output_size(frame.size), 3), np.uint8)
        return frame

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        photo = to_float(region.take(window.frame.pixels)).transpose(2, 0, 1)[None]
        features = self.encode(photo)[0]
        light = np.empty((len(region.out_rows), len(region.out_cols), 3), np.float32)
        for top, left in itertools.product(range(0, light.shape[0], _BLOCK), range(0, light.shape[1], _BLOCK)):
            rows, cols = region.out_rows[top : top + _BLOCK], region.out_cols[left : left + _BLOCK]
            block = self._block(features, region, rows, cols)[: len(rows), : len(cols)]
            light[top : top + _BLOCK, left : left + _BLOCK] = block[..., :3]
            if self.options.ldr:
                window.frame.notes["photo"][rows.start : rows.stop, cols.start : cols.stop] = quantise(block[..., 3:])
        return [light]

    def complete(self, light: np.ndarray, source: Frame) -> None:
        boost, balance = self.options.boost, self.options.balance
        if self.published or (boost, balance) != (None, None):
            _boost_and_balance(light, _BOOST if boost is None else boost, _BALANCE if balance is None else balance)
            return
        np.exp(light, out=light)
        # Whole rows, so that the exposure does not depend on where the seam lies.
        step = max(source.size[0] // 512, 1)
        photo, ours = source.pixels[::step], resize(light, source.size, "area")[::step]
        light *= np.float32(midtone_ratio(linearise(photo), ours, to_float(photo)))

    def _block(self, features: np.ndarray, region: Region, rows: range, cols: range) -> np.ndarray:
        """(_BLOCK, _BLOCK, C) results. All blocks have one shape, and so one graph: short ones repeat their edge."""
        (height, width), (out_height, out_width) = region.size, region.out_size
        down, across = (np.minimum(span.start + np.arange(_BLOCK), span[-1]) for span in (rows, cols))
        down, across = down.repeat(_BLOCK), np.tile(across, _BLOCK)
        taps = queries.Taps.at(down, height, out_height), queries.Taps.at(across, width, out_width, region.wrap)
        side = math.ceil((_BLOCK - 1) * max(height / out_height, width / out_width)) + 2
        top, left = (int(axis.index[0, 0]) for axis in taps)

        # One pixel of margin for the 3x3 neighbourhoods, which is zero beyond the picture.
        y, x = top - 1 - region.rows.start, left - 1 - region.cols.start
        inside = features[:, max(y, 0) : y + side + 2, max(x, 0) : x + side + 2]
        patch = np.zeros((len(features), side + 2, side + 2), np.float32)
        patch[:, max(-y, 0) :, max(-x, 0) :][:, : inside.shape[1], : inside.shape[2]] = inside
        asked = (
            patch,
            queries.cell(region.size, region.out_size),
            queries.corners(*taps, top, left, side),
            queries.angles(down, across, region.out_size, self.published),
        )
        return self.decode(*(array[None] for array in asked)).reshape(_BLOCK, _BLOCK, -1)
