"""FGT's published pipeline, streamed: completed flow, gradient propagation, and the transformer for the rest."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch

from pixmend.contracts import Footprint, Network, Region, Window, require_finite
from pixmend.machine import cores
from pixmend.media.clip import Clip
from pixmend.ops.colour import split_alpha, to_float, to_grey, to_rgb
from pixmend.ops.resize import resize, size_within
from pixmend.ops.warp import sample
from pixmend.tasks.inpaint.holes.plates import Box, Plate, resize_mask
from pixmend.tasks.inpaint.motion.completion import Completer
from pixmend.tasks.inpaint.motion.gradients import fused_gradients, integrate
from pixmend.tasks.inpaint.networks.fgt import Encoding, Fgt, normalise_flow
from pixmend.tasks.inpaint.options import InpaintOptions
from pixmend.tasks.inpaint.predictors.base import Inpainter, held_plates

STRIDE = 5
"""Frames from one window's centre to the next, and from a centre to its last neighbour."""
REFERENCE_EVERY = 10
VIEW_MARGIN = 2.5
"""A view is this many times the size of the hole, as far as the frame allows."""


@dataclass
class Remainder:
    """What propagation left of a plate's hole, and the transformer's work on it.

    Attributes:
        hole: On the plate's box, or None if nothing is left.
        view: The part of the frame that the transformer sees.
        painted: Its answer so far, on the plate's box.
    """

    hole: np.ndarray | None
    view: Box
    encoding: Encoding | None = None
    painted: np.ndarray | None = None


class Pipeline(Inpainter):
    """Each frame is propagated once and encoded once, and references come from a bounded reach."""

    REACH, LOOKAHEAD, CHUNK = 30, 24, 20

    def __init__(self, network: Network, options: InpaintOptions, clip: Clip) -> None:
        super().__init__(network, options, clip, whole_flow=True)
        share = min(self.frames_that_fit() / (2 * self.REACH + self.LOOKAHEAD + self.CHUNK), 1)
        self._reach = max(int(share * self.REACH), 2 * STRIDE)
        lookahead = max(int(share * self.LOOKAHEAD), Completer.REACH + 1)
        self.footprint = Footprint(self._reach + lookahead, max(int(share * self.CHUNK), STRIDE))
        self._network, (height, width) = network, network.architecture["size"]
        self._view_size = size_within(self.size, height * width, multiple=4)
        self._view = Box(0, 0, *self.size)
        self._remainders: WeakKeyDictionary[Plate, Remainder] = WeakKeyDictionary()
        self._position = self._centre = 0  # of the next target and the next window, counted in the scene

    def predict(self, window: Window, region: Region) -> list[np.ndarray]:
        if window.targets.start == 0:
            self._position = self._centre = 0
        plates, start = held_plates(window, self._reach)
        stop, first = start + len(window.targets), self._position - start
        ready = plates[: stop + self._reach]
        with ThreadPoolExecutor(cores()) as pool:
            self._propagate(plates[: self.link(plates, self.ends_scene(window), pool)], len(ready), pool)
        while self._centre - first < min(stop + STRIDE, len(ready)):
            self._transform(ready, self._centre - first, first)
            self._centre += STRIDE
        for index, plate in enumerate(plates[start:stop], start=self._position):
            remainder = self._remainders[plate]
            if remainder.painted is not None and remainder.hole is not None:
                plate.paint(np.where(remainder.hole[..., None], remainder.painted, plate.colours()))
            remainder.painted = None
            if index % REFERENCE_EVERY:
                remainder.encoding = None
        self._position += stop - start
        return [plate.pixels for plate in plates[start:stop]]

    def _propagate(self, plates: Sequence[Plate], count: int, pool: ThreadPoolExecutor) -> None:
        new = range(sum(plate in self._remainders for plate in plates), count)
        targets = plates[new.start : new.stop]
        if self.options.propagate and targets:
            holes = pool.map(lambda p, fused: fused and integrate(p, *fused), targets, fused_gradients(plates, new))
        else:
            holes = (plate.box and plate.hole[plate.box.slices] for plate in targets)
        for plate, hole in zip(targets, holes, strict=True):
            self._view = self._view_of(plate.box) if plate.box else self._view
            self._remainders[plate] = Remainder(hole if hole is not None and hole.any() else None, self._view)

    def _view_of(self, hole: Box) -> Box:
        """A crop of the frame's shape around the hole. The last one is kept while it fits, so views do not jitter."""
        frame = np.array(self.size)
        share = min(max(*(VIEW_MARGIN * np.array(hole.size) / frame), self._view_size[0] / frame[0]), 1)
        sides = np.ceil(share * frame).astype(int)
        padded = hole.grown(min(hole.size) // 4, self.size)
        if self._view.joined(padded) == self._view and 0.75 < self._view.size[0] / sides[0] < 1.33:
            return self._view
        corner = ((np.add(hole[:2], hole[2:]) - sides) // 2).clip(0, frame - sides)
        return Box(*corner.tolist(), *(corner + sides).tolist())

    def _inputs(self, plate: Plate, before: Plate) -> list[torch.Tensor]:
        """The frame, hole and flow of a plate's view, each (1, 1, C, H, W). The last frame takes the last flow."""
        remainder, size = self._remainders[plate], self._view_size
        view, hole = remainder.view, np.zeros(plate.size, bool)
        if plate.box and remainder.hole is not None:
            hole[plate.box.slices] = remainder.hole
        picture = resize(to_rgb(to_float(split_alpha(plate.pixels[view.slices])[0])), size, "area")
        motion = plate.onward or before.onward
        flow = resize(motion.at(view.points())[0], size, "area") if motion else np.zeros((*size, 2))
        arrays = 2 * picture - 1, resize_mask(hole[view.slices], size)[..., None], flow * size[0] / view.size[0]
        device = self._network.device
        tensors = [torch.tensor(a, dtype=torch.float32, device=device).permute(2, 0, 1)[None, None] for a in arrays]
        return [*tensors[:2], normalise_flow(tensors[2], self._network.architecture["signed_flow"])]

    def _transform(self, plates: Sequence[Plate], centre: int, first: int) -> None:
        """Repaint the neighbours of one centre. `first` is the place of `plates[0]` in the scene."""
        near = range(max(centre - STRIDE, 0), min(centre + STRIDE + 1, len(plates)))
        wanted = [i for i in near if self._remainders[plates[i]].hole is not None]
        if not wanted:
            return
        reach = range(max(centre - self._reach, 0), min(centre + self._reach + 1, len(plates)))
        others = [i for i in reach if i not in wanted and (i in near or (first + i) % REFERENCE_EVERY == 0)]

        def forget() -> None:
            for plate in plates:
                self._remainders[plate].encoding = None

        half = plates[0].pixels.dtype == np.uint8
        frames = self._network.run(lambda: self._decoded(plates, wanted, others), half=half, forget=forget)
        require_finite(frames, f"frame {first + centre} of its scene")
        for index, frame in zip(wanted, frames, strict=True):
            self._take(plates[index], (np.ascontiguousarray(frame.transpose(1, 2, 0)) + 1) / 2)

    def _decoded(self, plates: Sequence[Plate], wanted: list[int], others: list[int]) -> torch.Tensor:
        """The views of the `wanted` plates, (T, 3, H, W) in -1..1, with `others` as references."""
        module, encodings = self._network.module, []
        for index in wanted + others:
            remainder = self._remainders[plates[index]]
            if remainder.encoding is None:
                inputs = self._inputs(plates[index], plates[index - 1])
                # The user's own module has no separate encoder, so its inputs are what is kept.
                remainder.encoding = module.encode(*inputs) if isinstance(module, Fgt) else Encoding(*inputs)
            encodings.append(remainder.encoding)
        joined = Encoding(*(torch.cat(parts, 1) for parts in zip(*encodings, strict=True)))
        if isinstance(module, Fgt):
            return module.decode(joined, len(wanted))[0]
        return module(joined[0] * (1 - joined[1]), *joined[1:])[0, : len(wanted)].detach()

    def _take(self, plate: Plate, view: np.ndarray) -> None:
        """A frame that is met again becomes the mean of its old and new values."""
        assert plate.box
        remainder, painted = self._remainders[plate], plate.colours().copy()
        rgb = sample(view, remainder.view.to_cells(plate.box.points(), self._view_size))
        colour = split_alpha(painted)[0]
        colour[:] = rgb if colour.shape[2] == 3 else to_grey(rgb)
        remainder.painted = painted if remainder.painted is None else (remainder.painted + painted) / 2
