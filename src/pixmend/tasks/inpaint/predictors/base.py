"""What all inpainting methods share."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from pixmend.contracts import Network, Predictor, Window
from pixmend.errors import PixmendError
from pixmend.media.clip import Clip
from pixmend.media.cuts import mark_cuts
from pixmend.media.frame import Frame, Size, show_size
from pixmend.ops.warp import LONGEST_SIDE
from pixmend.tasks.inpaint.holes.marking import Holes
from pixmend.tasks.inpaint.holes.plates import RIM, Box, Plate, distant_parts
from pixmend.tasks.inpaint.motion.completion import Completer
from pixmend.tasks.inpaint.motion.measuring import SURROUNDINGS, measure
from pixmend.tasks.inpaint.options import InpaintOptions

WINDOW_BYTES = 1_500_000_000
"""Windows of larger frames are shortened to fit in this."""


def _extended(size: Size, extend: float) -> Size:
    height, width = (side + 2 * round(side * (extend - 1) / 2) for side in size)
    return height, width


class Inpainter(Predictor):
    """Turns each frame into a plate, and finds the motion between plates."""

    def __init__(self, network: Network | None, options: InpaintOptions, clip: Clip, whole_flow: bool = False) -> None:
        self.options, self.size = options, _extended(clip.size, options.extend)
        if max(self.size) > LONGEST_SIDE:
            raise PixmendError(
                f"{clip.name} gives {show_size(self.size)}, but inpaint ends at {LONGEST_SIDE:,} pixels a side."
            )
        self._holes = Holes(options, clip)
        self._completer = Completer.of(network)
        self._whole_flow = whole_flow or self._completer is not None
        self._estimator = None
        if options.flow != "dis":
            from pixmend.tasks.inpaint.motion.raft import Raft

            self._estimator = Raft(options.flow, options.device)
        self._parts: Sequence[Box | None] = [None]
        if (still := self._holes.still) is not None and not self._whole_flow and self.size == clip.size:
            self._parts = distant_parts(still, max(round(SURROUNDINGS * max(self.size)), 4 * RIM)) or [None]
        self._frame_bytes = self.size[0] * self.size[1] * (clip.first.pixels[0, 0].nbytes + 1)

    def output_size(self, size: Size) -> Size:
        return self.size

    def frames_that_fit(self) -> int:
        return WINDOW_BYTES // self._frame_bytes

    def scenes(self, frames: Iterable[Frame]) -> Iterable[Frame]:
        """Judged with the holes painted over, in which a logo could hide a cut, and a large object fake one."""
        # A tracker finds the hole by what it holds, so it has to be told of cuts before there is one.
        return mark_cuts(map(self._painted_over, mark_cuts(frames) if self.options.track else frames))

    def _painted_over(self, frame: Frame) -> Frame:
        (height, width), pixels, hole = frame.size, frame.pixels.copy(), self._holes(frame)
        top, left = (self.size[0] - height) // 2, (self.size[1] - width) // 2
        if top or left:
            borders = (top, top), (left, left)
            pixels, hole = np.pad(pixels, [*borders, (0, 0)]), np.pad(hole, borders, constant_values=True)
        plates = [Plate(pixels, hole, box) for box in self._parts]
        return replace(frame, pixels=pixels[top : top + height, left : left + width], notes={"plates": plates})

    def prepare(self, frame: Frame) -> Frame:
        # The runner keeps past frames too, so it gets only their shape, and the plate can be let go sooner.
        return replace(frame, pixels=np.broadcast_to(np.zeros((), frame.pixels.dtype), frame.pixels.shape))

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
