"""Correction without weights: optical flow says how each pixel moves, and each row is moved to one instant."""

import itertools
import logging
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pixmend.contracts import Footprint, Predictor, Region, Window
from pixmend.errors import PixmendError
from pixmend.machine import cores
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, Size, show_size
from pixmend.ops.colour import split_alpha, to_float
from pixmend.ops.flow import grey
from pixmend.ops.resize import resize, size_within
from pixmend.ops.warp import LONGEST_SIDE
from pixmend.tasks.unroll.motion.paths import Match, Motion, match_both_ways
from pixmend.tasks.unroll.motion.readout import guess_readout
from pixmend.tasks.unroll.motion.render import View, render
from pixmend.tasks.unroll.motion.scan import Scan, sensor_scan, turn
from pixmend.tasks.unroll.options import UnrollOptions

log = logging.getLogger(__name__)

_GRID_PIXELS = 320 * 240, 640 * 360
_MOST_THREADS = 8
_TIMED_FRAMES = 12
_SIDES = {"previous": -1, "next": 1}


def grid_size(size: Size) -> Size:
    """The size at which motion is measured: half the frame's, within limits for small and large frames."""
    least, most = _GRID_PIXELS
    return size_within(size, min(max(size[0] * size[1] // 4, least), most))


def frame_interval(clip: Clip) -> float | None:
    """The usual seconds from one frame to the next, if the frames have times."""
    if clip.first.time is None:
        return None
    times = [frame.time for frame in itertools.islice(clip, _TIMED_FRAMES) if frame.time is not None]
    steps = [float(later - earlier) for earlier, later in itertools.pairwise(times) if later > earlier]
    return statistics.median_low(steps) if steps else None


class Solver(Predictor):
    """Each pair of frames is matched once, both ways, and serves both. Frames are worked on side by side."""

    def __init__(self, options: UnrollOptions, clip: Clip) -> None:
        if max(clip.size) > LONGEST_SIDE:
            raise PixmendError(
                f"{clip.name} is {show_size(clip.size)}, above the limit of {LONGEST_SIDE:,} pixels a side."
            )
        self.scan: Scan = options.scan or sensor_scan(clip.rotation)
        self.readout = guess_readout(clip, self.scan) if options.readout is None else options.readout
        self.interval = frame_interval(clip)
        self.threads = min(cores(), _MOST_THREADS)
        self.footprint = Footprint(context=2, chunk=self.threads)
        if clip.count == 1:
            log.warning("%s is one picture, which shows no motion, so it is left as it is.", clip.name)

    def prepare(self, frame: Frame) -> Frame:
        pixels = turn(frame.pixels, self.scan)
        small = resize(split_alpha(pixels)[0], grid_size(pixels.shape[:2]), "area")
        frame.notes.update(view=View(pixels, to_float(small)), grey=grey(small))
        return frame

    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        frames = window.frames
        if len(frames) == 1 or not self.readout:
            return [frames[index].pixels for index in window.targets]
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(self._match, frames, frames[1:]))
            return list(pool.map(lambda index: self._correct(frames, index), window.targets))

    def _match(self, earlier: Frame, later: Frame) -> None:
        if "next" not in earlier.notes:
            gap = 1.0
            if self.interval and earlier.time is not None and later.time is not None:
                gap = max(float(later.time - earlier.time) / self.interval, 0.25)  # frames get dropped
            matches = match_both_ways(earlier.notes["grey"], later.notes["grey"], gap)
            earlier.notes["next"], later.notes["previous"] = matches

    def _correct(self, frames: Sequence[Frame], index: int) -> np.ndarray:
        notes = frames[index].notes
        found: dict[str, Match] = {key: notes[key] for key in _SIDES if key in notes}
        near = {key: match for key, match in found.items() if all(map(match.sound_beside, found.values()))}
        if not near:
            return frames[index].pixels
        beside = {key: frames[index + _SIDES[key]].notes for key in near}
        onward = [(match, beside[key][key]) for key, match in near.items() if key in beside[key]]
        far = [match.then(further) for match, further in onward if further.sound_beside(match)]
        view: View = notes["view"]
        height = len(view.pixels)
        motion = Motion(list(near.values()), far, self.readout / max(height - 1, 1) * height / len(view.small))
        neighbours = [(beside[key]["view"], match) for key, match in near.items()]
        return turn(render(view, motion, neighbours), self.scan, back=True)
