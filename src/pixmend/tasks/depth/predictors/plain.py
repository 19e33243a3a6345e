"""The trivial method."""

from collections.abc import Sequence

import numpy as np

from pixmend.contracts import Predictor, Region, Window
from pixmend.ops.sphere import latitudes


class BlindGuess(Predictor):
    """The baseline: a round room of 2 m radius, with its ceiling 1.2 m above the camera and its floor 1.5 m below."""

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        latitude = latitudes(region.size[0])
        nearness = np.maximum(np.abs(np.sin(latitude)) / np.where(latitude > 0, 1.2, 1.5), np.cos(latitude) / 2)
        return [np.tile(1 / nearness.astype(np.float32)[:, None, None], (1, region.size[1], 1))]
