"""Inpainting without weights: what other frames show is carried into the hole."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pixmend.contracts import Footprint, Network, Region, Window
from pixmend.errors import PixmendError
from pixmend.machine import cores
from pixmend.media.clip import Clip
from pixmend.tasks.inpaint.motion.carrying import Carrier
from pixmend.tasks.inpaint.motion.completion import Completer
from pixmend.tasks.inpaint.options import InpaintOptions
from pixmend.tasks.inpaint.predictors.base import Inpainter, held_plates


class FlowFill(Inpainter):
    """The flow-guided fill. A LAFC network, if there is one, completes the flow."""

    LOOKAHEAD, CHUNK = 64, 32

    def __init__(self, network: Network | None, options: InpaintOptions, clip: Clip) -> None:
        if not options.propagate:
            raise PixmendError("--no-propagate needs an FGT model to paint the hole. Name one with --model.")
        super().__init__(network, options, clip)
        share = min(self.frames_that_fit() / (self.LOOKAHEAD + self.CHUNK), 1)
        self.footprint = Footprint(max(int(share * self.LOOKAHEAD), 6), max(int(share * self.CHUNK), 2))
        self._carriers: list[Carrier] = []

    def predict(self, window: Window, region: Region) -> list[np.ndarray]:
        if window.targets.start == 0:
            self._carriers = [Carrier() for _ in self._parts]
        with ThreadPoolExecutor(cores()) as pool:
            for part, carrier in enumerate(self._carriers):
                plates, start = held_plates(window, Completer.REACH + 1 if self._completer else 0, part)
                linked = self.link(plates, self.ends_scene(window), pool)
                carrier.paint(plates[start:linked], len(window.targets), pool)
        return [window.frames[index].notes["plates"][0].pixels for index in window.targets]
