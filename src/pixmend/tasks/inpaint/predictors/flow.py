"""Completing a clip of flows, as the `flow` protocol scores it."""

from collections.abc import Iterable, Sequence

import numpy as np

from pixmend.contracts import Footprint, Network, Predictor, Region, Window
from pixmend.media.frame import Frame
from pixmend.ops.fill import laplace_fill
from pixmend.tasks.inpaint.motion.completion import INTERVAL, Completer, Holed


class FlowCompletion(Predictor):
    """With the model's LAFC, or else by the Laplace fill."""

    footprint = Footprint(context=INTERVAL)

    def __init__(self, network: Network | None, masks: Sequence[np.ndarray]) -> None:
        self._completer, self._masks = Completer.of(network), masks

    def scenes(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        """Cuts cannot be told from flows."""
        return frames

    def prepare(self, frame: Frame) -> Frame:
        hole = self._masks[frame.index]
        pixels = self._completer.pixels if self._completer else 0
        frame.notes["holed"] = Holed(laplace_fill(frame.pixels, hole), hole, pixels)
        return frame

    def predict(self, window: Window, region: Region) -> list[np.ndarray]:
        flows, index = [frame.notes["holed"] for frame in window.frames], window.targets.start
        return [self._completer.complete(flows, index) if self._completer else flows[index].flow]
