"""What all inpainting methods share, and the default one."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from pixmend.contracts import Footprint, Network, Predictor, Region, Window
from pixmend.errors import PixmendError
from pixmend.machine import cores
from pixmend.media.clip import Clip
from pixmend.media.cuts import mark_cuts
from pixmend.media.frame import Frame, Size, show_size
from pixmend.ops.colour import to_float
from pixmend.ops.resize import resize
from pixmend.tasks.inpaint.carrying import Carrier
from pixmend.tasks.inpaint.completion import Completer
from pixmend.tasks.inpaint.holes import Holes
from pixmend.tasks.inpaint.motion import SURROUNDINGS, measure
from pixmend.tasks.inpaint.options import InpaintOptions
from pixmend.tasks.inpaint.plates import RIM, Box, Plate, distant_parts, size_within

LONGEST_SIDE = 32_000
"""OpenCV warps nothing larger."""
GLIMPSE_PIXELS = 100_000
LARGE_HOLE, FLASH = 0.15, 0.15
"""Shares of the frame's area, and of the range of its brightness."""
WINDOW_BYTES = 1_500_000_000
"""Windows of larger frames are shortened to fit in this."""


class Inpainter(Predictor):
    """Turns each frame into a plate, and finds the motion between plates."""

    def __init__(self, network: Network | None, options: InpaintOptions, clip: Clip, whole_flow: bool = False) -> None:
        self.options, self.size = options, self.output_size_for(clip.size, options.extend)
        if max(self.size) > LONGEST_SIDE:
            raise PixmendError(
                f"{clip.name} gives {show_size(self.size)}, but inpaint ends at {LONGEST_SIDE:,} pixels a side."
            )
        self._holes = Holes(options, clip)
        self._completer = Completer.of(network)
        self._whole_flow = whole_flow or self._completer is not None
        self._estimator = None
        if options.flow != "dis":
            from pixmend.tasks.inpaint.raft import Raft

            self._estimator = Raft(options.flow, network)
        self._parts: Sequence[Box | None] = [None]
        if (still := self._holes.still) is not None and not self._whole_flow and self.size == clip.size:
            self._parts = distant_parts(still, max(round(SURROUNDINGS * max(self.size)), 4 * RIM)) or [None]
        self._glimpse: np.ndarray | None = None
        self._frame_bytes = self.size[0] * self.size[1] * (clip.first.pixels[0, 0].nbytes + 1)

    @staticmethod
    def output_size_for(size: Size, extend: float) -> Size:
        height, width = (side + 2 * round(side * (extend - 1) / 2) for side in size)
        return height, width

    def output_size(self, size: Size) -> Size:
        return self.size

    def frames_that_fit(self) -> int:
        return WINDOW_BYTES // self._frame_bytes

    def prepare(self, frame: Frame) -> Frame:
        pixels, hole = frame.pixels.copy(), self._holes(frame)
        if self.size != frame.size:
            borders = [((new - old) // 2,) * 2 for new, old in zip(self.size, frame.size, strict=True)]
            pixels, hole = np.pad(pixels, [*borders, (0, 0)]), np.pad(hole, borders, constant_values=True)
        plates = [Plate(pixels, hole, box) for box in self._parts]
        # The runner keeps past frames too, so it gets only their shape, and the plate can be let go sooner.
        shape = np.broadcast_to(np.zeros((), pixels.dtype), frame.pixels.shape)
        return replace(frame, pixels=shape, cut=self._starts_scene(plates[0], frame.cut), notes={"plates": plates})

    def _starts_scene(self, plate: Plate, marked: bool) -> bool:
        """Judged again without the hole, in which a logo can hide a cut, and a large object can fake one.

        A flash is left to the runner's `marked`, since telling it from a cut takes later frames.
        """
        before, now = self._glimpse, resize(plate.pixels, size_within(plate.size, GLIMPSE_PIXELS), "linear")
        self._glimpse = now
        if marked and plate.hole.mean() < LARGE_HOLE:
            return True
        if before is None or not list(mark_cuts([Frame(before), Frame(now)]))[1].cut:
            return False
        return marked or abs(to_float(now).mean() - to_float(before).mean()) < FLASH

    def finish(self, result: Frame) -> Frame:
        assert result.source
        result.tags = result.source.tags  # a larger canvas has the same resolution
        if self.options.save_mask:
            result.extras["mask"] = result.source.notes["plates"][0].hole[..., None] * np.uint8(255)
        return result

    def link(self, plates: Sequence[Plate], ends_scene: bool, pool: ThreadPoolExecutor) -> int:
        """Give consecutive plates the motion that they still lack. Returns how many have it in full."""
        pairs = [(plates[i], plates[i + 1]) for i in range(len(plates) - 1) if plates[i].onward is None]
        list(pool.map(lambda pair: measure(pair[0], pair[1], self._estimator, self._whole_flow), pairs))
        return self._completer.complete_motion(plates, ends_scene) if self._completer else len(plates)

    def ends_scene(self, window: Window) -> bool:
        return len(window.frames) - window.targets.stop < self.footprint.context


def held_plates(window: Window, past: int, part: int = 0) -> tuple[list[Plate], int]:
    """The window's plates from `past` frames before its targets, and where those start. Earlier ones are let go."""
    first = max(window.targets.start - past, 0)
    for frame in window.frames[:first]:
        frame.notes.clear()
    return [frame.notes["plates"][part] for frame in window.frames[first:]], window.targets.start - first


class FlowFill(Inpainter):
    """The flow-guided fill. A LAFC network, if there is one, completes the flow."""

    LOOKAHEAD, CHUNK = 64, 32

    def __init__(self, network: Network | None, options: InpaintOptions, clip: Clip) -> None:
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
