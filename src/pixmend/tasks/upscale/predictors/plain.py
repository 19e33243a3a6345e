"""The trivial method."""

from collections.abc import Sequence

import numpy as np

from pixmend.contracts import Predictor, Region, Window
from pixmend.media.frame import Size
from pixmend.ops.resize import matlab_bicubic


class Bicubic(Predictor):
    """The benchmarks' baseline."""

    def __init__(self, scale: int) -> None:
        self.scale = scale

    def output_size(self, size: Size) -> Size:
        return size[0] * self.scale, size[1] * self.scale

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        return [matlab_bicubic(window.frame.pixels, region.out_size)]
