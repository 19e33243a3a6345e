"""Running the gain network: the linearised photo, brightened where it clipped, with a sun put back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixmend.contracts import Footprint, Network, Region, Window
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, Size
from pixmend.ops.colour import brightest, linearise, quantise, to_float
from pixmend.ops.resize import resize
from pixmend.ops.sphere import row_areas, wrap_columns
from pixmend.ops.strips import strips
from pixmend.tasks.hdr.inputs.guide import GATE, Guide, ramp, read_at
from pixmend.tasks.hdr.options import HdrOptions
from pixmend.tasks.hdr.predictors.base import Relighter
from pixmend.tasks.hdr.predictors.sun import draw_sun

_FAINTEST_SUN = 0.05
"""As a share of the photo's own light. Anything fainter is the network's doubt, and would cast a false shadow."""
_BATCH = 2048


@dataclass(frozen=True)
class Study:
    """What the network made of a whole picture. `stretch` and `shift` take its x, as a share, to the guide's."""

    guide: Guide
    context: np.ndarray
    sun: np.ndarray
    stretch: float
    shift: float


def _heading(photo: np.ndarray) -> int:
    """A column that the content alone decides. Studying from there makes a rolled input give a rolled result."""
    sums = quantise(photo[:: max(len(photo) // 256, 1)]).sum(axis=0, dtype=np.int64) @ [3, 5, 7]
    peaks = np.flatnonzero(sums == sums.max())
    if len(peaks) == len(sums):
        return 0
    # Drawn pictures have equal columns; those are told apart by what follows them.
    ring, marks = np.tile(sums, 2), np.random.default_rng(0).integers(1 << 16, size=len(sums))
    return int(max(peaks, key=lambda peak: int(ring[peak : peak + len(sums)] @ marks)))


class GainPredictor(Relighter):
    def __init__(self, network: Network, options: HdrOptions, clip: Clip) -> None:
        super().__init__(options, clip)
        self.footprint = Footprint(tile=max(round(1024 / options.scale), 1))
        self.height: int = network.architecture["height"]
        pixels = clip.size[0] * clip.size[1]
        self.study = network.compiled("study", pixels=pixels, free_size=False)
        self.gain = network.compiled("gain", pixels=pixels, free_size=False, tiled=True)

    def prepare(self, frame: Frame) -> Frame:
        frame = super().prepare(frame)
        heading = _heading(frame.pixels) if self.wrap else 0
        if self.wrap:
            panorama = self._fitted(np.roll(frame.pixels, -heading, axis=1), 2 * self.height)
        else:  # beside its mirror image a picture wraps, and each edge meets only itself
            half = self._fitted(frame.pixels, self.height)
            panorama = np.concatenate([half, half[:, ::-1]], axis=1)
        guide = Guide.of(panorama)
        maps = self.study(guide.overview[None])[0].transpose(1, 2, 0)
        sun = maps[..., -3:].copy()
        if sun.mean() < _FAINTEST_SUN * (linearise(panorama[::4, ::4]) * row_areas(self.height // 4)).mean():
            sun[:] = 0
        study = Study(guide, wrap_columns(maps[..., :-3], 1), sun, 1 if self.wrap else 0.5, -heading / frame.size[1])
        frame.notes.update(study=study, photo=self.enlarged(frame.pixels, self.output_size(frame.size)))
        return frame

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        notes, top, left = window.frame.notes, region.out_rows.start, region.out_cols.start
        photo = notes["photo"][top : region.out_rows.stop, left : region.out_cols.stop]
        light = linearise(photo)
        for strip in strips(photo.shape):
            peaks = to_float(brightest(photo[strip]))
            rows, cols = np.nonzero(peaks > GATE[0])
            if len(rows):
                gate = ramp(peaks[rows, cols], GATE)[:, None]
                rows += strip.start
                gain = self._log_gain(notes["study"], photo[rows, cols], top + rows, left + cols, region.out_size)
                light[rows, cols] *= np.exp(gate * gain)
        return [light]

    def complete(self, light: np.ndarray, source: Frame) -> None:
        study: Study = source.notes["study"]
        sun = study.sun
        if not self.wrap:
            sun = sun[:, : sun.shape[1] // 2] + sun[:, ::-1][:, : sun.shape[1] // 2]
        strength = sun.sum(axis=2, dtype=np.float64)
        if strength.sum() > 0:
            rows, cols = ((np.arange(length) + 0.5) / length for length in strength.shape)
            across = np.angle(strength.sum(axis=0) @ np.exp(2j * np.pi * cols)) / (2 * np.pi)
            x = (across - study.shift) % 1 if self.wrap else strength.sum(axis=0) @ cols / strength.sum()
            y = strength.sum(axis=1) @ rows / strength.sum()
            draw_sun(light, source.notes["photo"], (y, x), sun.mean(axis=(0, 1)), self.wrap, self.sphere)

    def _fitted(self, photo: np.ndarray, width: int) -> np.ndarray:
        if photo.shape[0] <= self.height and photo.shape[1] <= width:
            return quantise(self.enlarged(photo, (self.height, width)))
        return quantise(resize(photo, (self.height, width), "area"))

    def _log_gain(
        self, study: Study, colours: np.ndarray, rows: np.ndarray, cols: np.ndarray, size: Size
    ) -> np.ndarray:
        """(N, 3) for the pixels of these colours and places in a result of `size`."""
        x = ((cols + 0.5) / size[1] * study.stretch + study.shift) % 1
        places = np.stack([x, (rows + 0.5) / size[0]], axis=-1, dtype=np.float32)
        inputs = study.guide.around(to_float(colours), places), read_at(study.context, places)
        # Batches of one size need only one graph.
        around, context = (
            np.pad(values, [(0, -len(rows) % _BATCH), (0, 0)]).reshape(-1, 1, 1, _BATCH, values.shape[1])
            for values in inputs
        )
        gains = [
            self.gain(*(values.transpose(0, 3, 1, 2) for values in pair))[0, :, 0].T.copy()
            for pair in zip(around, context, strict=True)
        ]
        return np.concatenate(gains)[: len(rows)]
