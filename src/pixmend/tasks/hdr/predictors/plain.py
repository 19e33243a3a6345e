"""The trivial methods, and the user's own module."""

from collections.abc import Sequence

import numpy as np

from pixmend.contracts import Footprint, Network, Predictor, Region, Window
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, Size
from pixmend.ops.colour import dimmest, linearise, quantise, to_float
from pixmend.ops.resize import resize
from pixmend.tasks.hdr.inputs.guide import ramp
from pixmend.tasks.hdr.options import HdrOptions
from pixmend.tasks.hdr.predictors.base import Relighter


class Trivial(Predictor):
    """Bicubic enlargement and inverse sRGB; if `boosted`, white is then made four times brighter."""

    def __init__(self, size: Size, boosted: bool) -> None:
        self.size, self.boosted = size, boosted

    def output_size(self, size: Size) -> Size:
        return self.size

    def prepare(self, frame: Frame) -> Frame:
        frame.notes["photo"] = resize(to_float(frame.pixels), self.size, "cubic").clip(0, 1)
        return frame

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        photo = window.frame.notes["photo"]
        return [linearise(photo) * (1 + 3 * self.boosted * ramp(dimmest(photo), (0.9, 1))[..., None] ** 2)]

    def finish(self, result: Frame) -> Frame:
        assert result.source is not None
        result.extras["ldr"] = quantise(result.source.notes["photo"])
        return result


class OwnPredictor(Relighter):
    """For a module from (B, 3, H, W) display RGB to log radiance of the same shape. It sees the enlarged photo."""

    footprint = Footprint()
    _MARGIN = 32

    def __init__(self, network: Network, options: HdrOptions, clip: Clip) -> None:
        super().__init__(options, clip)
        self.network = network.eager()

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        photo = window.frame.notes["photo"] = self.enlarged(window.frame.pixels, region.out_size)
        margin = self._MARGIN * self.wrap
        padded = np.pad(to_float(photo), [(0, 0), (margin, margin), (0, 0)], mode="wrap").transpose(2, 0, 1)[None]
        log_light = self.network(padded)
        if log_light.shape != padded.shape:
            raise PixmendError(f"The network turns {padded.shape} into {log_light.shape}, but should keep the shape.")
        return [np.exp(log_light[0, :, :, margin : margin + photo.shape[1]].transpose(1, 2, 0), order="C")]
