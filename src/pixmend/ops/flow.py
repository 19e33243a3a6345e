"""Dense optical flow. A flow is (H, W, 2) float32, in pixels, rightwards then downwards."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from pixmend.ops.colour import quantise, split_alpha
from pixmend.ops.resize import resize
from pixmend.ops.warp import grid, inside, sample

Estimator = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""The flow from one (H, W, C) display picture to another."""
Speed = Literal["fastest", "fast", "medium", "fine"]

_SMALLEST = 96  # below this side DIS changes its own settings, and it fails on thin frames
_COARSE = 160  # the longest side at which the global shift is found


def grey(pixels: np.ndarray) -> np.ndarray:
    """The (H, W) uint8 picture that flow is measured on, from (H, W, C) display pixels of any type."""
    if pixels.ndim == 2:
        return quantise(pixels)
    colour = quantise(split_alpha(pixels)[0])
    return cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY) if colour.shape[2] == 3 else colour[..., 0]


def global_shift(source: np.ndarray, target: np.ndarray) -> tuple[int, int]:
    """The whole-pixel (x, y) translation that best takes one grey picture to another, by phase correlation."""
    height, width = source.shape
    step = max(1.0, max(height, width) / _COARSE)
    rows, cols = round(height / step), round(width / step)
    if min(rows, cols) < 8:
        return 0, 0
    small = [resize(picture, (rows, cols), "area").astype(np.float32) for picture in (source, target)]
    window = cv2.createHanningWindow((cols, rows), cv2.CV_32F)
    (x, y), response = cv2.phaseCorrelate(small[0] - small[0].mean(), small[1] - small[1].mean(), window)
    if not response > 0.02:  # blank or unrelated pictures have no peak
        return 0, 0
    return round(x * width / cols), round(y * height / rows)


def _solver(speed: Speed) -> cv2.DISOpticalFlow:
    presets = {"fastest": cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST, "fast": cv2.DISOPTICAL_FLOW_PRESET_FAST}
    solver = cv2.DISOpticalFlow.create(presets.get(speed, cv2.DISOPTICAL_FLOW_PRESET_MEDIUM))
    if speed == "fine":
        solver.setFinestScale(0)
    return solver


def dense_flow(
    source: np.ndarray, target: np.ndarray, speed: Speed = "medium", shift: tuple[int, int] | None = None
) -> np.ndarray:
    """Where each pixel of `source` is in `target`, by OpenCV's DIS. Safe to call from several threads.

    Args:
        source: (H, W, C) display pixels, or their `grey`, which saves work when a frame is used again.
        target: The same size.
        speed: `fastest` and `fast` match at a quarter of the size, `medium` at half and `fine` at full size.
        shift: The `global_shift`, if it is known. It is undone first, because DIS loses track of fast pans.
    """
    source, target = grey(source), grey(target)
    height, width = source.shape
    x, y = global_shift(source, target) if shift is None else shift
    below, right = max(0, _SMALLEST - height), max(0, _SMALLEST - width)
    padded = cv2.copyMakeBorder(source, 0, below, 0, right, cv2.BORDER_REPLICATE)
    back = np.array([[1, 0, -x], [0, 1, -y]], np.float32)
    aligned = cv2.warpAffine(target, back, padded.shape[::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    flow = _solver(speed).calc(padded, aligned, None)  # pyright: ignore[reportCallIssue, reportArgumentType]
    return (flow.view(np.complex64)[:height, :width] + complex(x, y)).view(np.float32)


def length(flow: np.ndarray) -> np.ndarray:
    """The length of each vector of a (..., 2) float32 array."""
    return np.abs(np.ascontiguousarray(flow, np.float32).view(np.complex64)[..., 0])


def consistent(forward: np.ndarray, backward: np.ndarray, slack: float = 1.0, share: float = 0.05) -> np.ndarray:
    """(H, W) bool: where `forward` stays in the frame and `backward` then leads back to the start.

    The round trip may miss by `slack` pixels plus `share` of the flow's length.
    """
    size = forward.shape[:2]
    landing = grid(size) + forward
    return inside(landing, size) & (length(forward + sample(backward, landing)) <= slack + share * length(forward))


def resize_flow(flow: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The same motion on a frame of `size`, in that frame's pixels."""
    stretch = np.diag([size[1] / flow.shape[1], size[0] / flow.shape[0]])
    if size[0] < len(flow):
        return cv2.transform(resize(flow, size, "area"), stretch)
    return resize(cv2.transform(flow, stretch), size, "linear")
