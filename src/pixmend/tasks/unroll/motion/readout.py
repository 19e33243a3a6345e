"""Estimating the readout ratio from camera shake.

The flow between two frames, at a row, is the camera's motion at the time that row was read. So the flow's slope
down the rows is the readout ratio times the rate at which the flow changes from frame to frame. A roll or a zoom
slopes the flow too, but equally along the rows, which tells them apart. Vectors are complex, x + iy.
"""

import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pixmend.media.clip import Clip
from pixmend.media.cuts import mark_cuts
from pixmend.media.frame import Frame
from pixmend.ops.flow import global_shift, grey
from pixmend.ops.resize import resize
from pixmend.tasks.unroll.motion.scan import Scan, row_times, turn
from pixmend.tasks.unroll.motion.vectors import Vectors, as_complex, robust_fit

log = logging.getLogger(__name__)

FALLBACK = 0.5
_MOST_FRAMES = 300
_LOOK_EVERY = 24  # frames between looks at whether the estimate is already good
_GOOD, _USABLE = 0.03, 0.25  # in `Estimate.error`, which is about twice the usual miss
_SIDE = 480  # the longest side at which points are tracked
_POINTS, _FEWEST = 250, 24
_NOISE = 0.03  # pixels: no slope is known better than this
# A spline's values and derivatives at its knots. Unlike plain differences, these agree for fast shake too.
_SPLINES = (
    (np.array([1, 26, 66, 26, 1]) / 120, np.array([-1, -10, 0, 10, 1]) / 24),
    (np.array([1, 4, 1]) / 6, np.array([-1, 0, 1]) / 2),
)


@dataclass(frozen=True)
class Step:
    """From one frame to the next: the flow at the centre, its change from top to bottom, and the seconds taken."""

    flow: complex
    slope: complex
    seconds: float


@dataclass(frozen=True)
class Estimate:
    ratio: float
    error: float


def _tracks(earlier: np.ndarray, later: np.ndarray) -> tuple[Vectors, Vectors]:
    """Corners that can be followed there and back, and their flows."""
    spacing = math.sqrt(earlier.size / _POINTS) / 1.5
    starts = cv2.goodFeaturesToTrack(earlier, _POINTS, 0.005, spacing)
    if starts is None:
        return np.zeros(0, np.complex64), np.zeros(0, np.complex64)
    starts, shift = starts.reshape(-1, 2), np.array(global_shift(earlier, later), np.float32)
    settings = {"winSize": (15, 15), "maxLevel": 3, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
    ends, there, _ = cv2.calcOpticalFlowPyrLK(earlier, later, starts, starts + shift, **settings)
    returns, back, _ = cv2.calcOpticalFlowPyrLK(later, earlier, ends, ends - shift, **settings)
    kept = np.logical_and(there, back).ravel() & (np.abs(as_complex(returns - starts)) < 0.5)
    return as_complex((starts + ends) / 2)[kept], as_complex(ends - starts)[kept]


def _step(earlier: np.ndarray, later: np.ndarray, seconds: float) -> Step | None:
    points, flows = _tracks(earlier, later)
    if len(points) < _FEWEST:
        return None
    height, width = earlier.shape
    x, y = (points.real - (width - 1) / 2) / (height - 1), row_times(points.imag, height)
    # The second-order terms take up the perspective of a turning camera.
    (centre, across, down, *_), _ = robust_fit(np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], 1), flows)
    return Step(centre, down - 1j * across, seconds)


def _steps(clip: Clip, scan: Scan) -> Iterator[Step | None]:
    """One for each pair of frames; None where the camera cannot be followed."""

    def small(frame: Frame) -> tuple[Frame, np.ndarray]:
        scale = min(_SIDE / max(frame.size), 1)
        size = max(round(frame.size[0] * scale), 1), max(round(frame.size[1] * scale), 1)
        return frame, turn(resize(grey(frame.pixels)[..., None], size, "area"), scan)[..., 0]

    frames = map(small, mark_cuts(itertools.islice(clip, _MOST_FRAMES)))
    for (first, earlier), (second, later) in itertools.pairwise(frames):
        seconds = 1 if first.time is None or second.time is None else float(second.time - first.time)
        yield None if second.cut else _step(earlier, later, seconds)


def _windows(steps: Sequence[Step | None], length: int) -> list[list[Step]]:
    """Every run of `length` steps that is unbroken and evenly timed."""
    runs = ([step for step in steps[start : start + length] if step] for start in range(len(steps)))
    whole = [run for run in runs if len(run) == length]
    return [run for run in whole if max(s.seconds for s in run) < 1.2 * min(s.seconds for s in run)]


def _fit(steps: Sequence[Step | None]) -> Estimate:
    for (smooth, derive), fewest in zip(_SPLINES, (6, 2), strict=True):
        if len(windows := _windows(steps, len(smooth))) < fewest:
            continue
        flows = np.array([[step.flow for step in window] for window in windows])
        slopes = np.array([[step.slope for step in window] for window in windows]) @ smooth
        terms = [flows @ derive]
        if len(windows) >= 10:  # parallax slopes the flow in step with the flow itself
            terms += [flows @ smooth, np.ones(len(windows)), np.full(len(windows), 1j)]
        table, values = (np.concatenate([part.real, part.imag]) for part in (np.stack(terms, 1), slopes))
        fit, weights = robust_fit(table, values)
        table, misses = table * weights[:, None], (table @ fit - values) * weights
        # Only what the other terms cannot mimic is evidence, and overlapping windows share their noise.
        evidence = table[:, 0] - table[:, 1:] @ np.linalg.lstsq(table[:, 1:], table[:, 0])[0]
        scatter = math.hypot(np.linalg.norm(misses) / math.sqrt(len(values) - len(terms)), _NOISE)
        return Estimate(float(fit[0]), 2 * scatter / max(float(np.linalg.norm(evidence)), 1e-9))
    return Estimate(FALLBACK, math.inf)


def estimate_readout(clip: Clip, scan: Scan) -> Estimate:
    """From as few of the clip's first frames as give a good estimate. It is negative if `scan` is backwards."""
    steps: list[Step | None] = []
    for step in _steps(clip, scan):
        steps.append(step)
        if len(steps) % _LOOK_EVERY == 0 and _fit(steps).error < _GOOD:
            break
    return _fit(steps)


def guess_readout(clip: Clip, scan: Scan) -> float:
    """The estimate if it can be trusted, and else `FALLBACK`. The log says which."""
    if clip.count == 1:
        return FALLBACK
    found = estimate_readout(clip, scan)
    if found.error < _USABLE and -0.15 < found.ratio < 1.25:
        ratio = round(min(max(0.0, found.ratio), 1.0), 2)
        log.info("%s: the readout ratio is estimated at %.2f ± %.2f.", clip.name, ratio, max(found.error, 0.01))
        return ratio
    hint = " The scan seems to run the other way; see --scan." * (found.ratio < -4 * max(found.error, 0.05))
    log.warning(
        "%s: its motion does not reveal the readout ratio, so %g is used. Give it with --readout if you know it.%s",
        clip.name,
        FALLBACK,
        hint,
    )
    return FALLBACK
