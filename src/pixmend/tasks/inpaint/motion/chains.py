"""Following the flow from frame to frame until it leads out of the hole.

Only positions pass from frame to frame, and content is read once, at the end, so that nothing blurs on the way.
A plate's chains are (h, w, 3 + N) float32 on its box: the x and y offsets to each pixel's source, the number
of frames to it, and N measures of error. A known pixel is its own source, so all its entries are zero.
"""

from collections.abc import Callable

import numpy as np

from pixmend.tasks.inpaint.holes.plates import Box, Patch

OFFSET, STEPS, ERROR = np.s_[..., :2], np.s_[..., 2], np.s_[..., 3:]
LOST = 1e6
"""`STEPS` from here up mean that there is no source."""


def unsourced(box: Box, errors: int) -> np.ndarray:
    chains = np.zeros((*box.size, 3 + errors), np.float32)
    chains[STEPS] = LOST
    return chains


def hand_on(chains: np.ndarray, hole: np.ndarray, box: Box) -> Patch:
    """What the next frame of a sweep inherits. `hole` is (h, w) bool, on the box."""
    return Patch(np.where(hole[..., None], chains, 0), box)


def inherit(earlier: Patch | None, landing: np.ndarray, flow: np.ndarray, errors: int, drift_free: bool) -> np.ndarray:
    """The chains of pixels that `flow` takes to `landing`, in a frame whose own chains are `earlier`.

    Each pixel continues the chain of the nearest one there. `drift_free` lets that choice make up for past
    rounding; without it, as published, a pan of under half a pixel a frame never leaves the hole.
    """
    if earlier is None:
        chains = np.zeros((*flow.shape[:2], 3 + errors), np.float32)
    else:
        chains = earlier.at(landing)
        if drift_free:
            offsets = np.ascontiguousarray(chains[OFFSET])
            chains = earlier.at(landing + offsets - np.rint(offsets))
    chains[..., 0] += flow[..., 0]
    chains[..., 1] += flow[..., 1]
    chains[STEPS] += 1
    return chains


def gather(
    chains: np.ndarray,
    points: np.ndarray,
    wanted: np.ndarray,
    read: Callable[[int, np.ndarray], np.ndarray],
    into: np.ndarray,
) -> np.ndarray:
    """Set the `wanted` pixels of the contiguous (h, w, C) `into` to `read(steps, positions)` of their sources."""
    pixels = np.flatnonzero(wanted)
    steps = chains[STEPS].ravel()[pixels].astype(np.uint16)
    groups = np.split(pixels[np.argsort(steps, kind="stable")], np.cumsum(np.bincount(steps))[:-1])
    sources, values = (points + chains[OFFSET]).reshape(-1, 2), into.reshape(wanted.size, -1)
    for step, group in enumerate(groups):
        if len(group):
            values[group] = read(step, sources.take(group, axis=0))
    return into
