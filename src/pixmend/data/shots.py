"""Dividing training footage into shots, and measuring the flow along one."""

from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from pixmend.data.cache import cached
from pixmend.media.clip import Clip
from pixmend.media.cuts import mark_cuts
from pixmend.ops.flow import Estimator


def find_shots(paths: Sequence[Path], clip: Callable[[], Clip], frames: int | None = None) -> list[range]:
    """The runs without a cut among the first `frames` frames, or all, of the clip in `paths`.

    The answer is cached. Finding it reads every frame, which is also their check.
    """

    def edges() -> np.ndarray:
        cuts = [frame.cut for frame in mark_cuts(islice(clip(), frames))]
        return np.flatnonzero([True, *cuts[1:], True])

    return [range(*ends) for ends in pairwise(cached(paths, f"cuts/{frames}", edges).array.tolist())]


def flows_along(frames: np.ndarray, estimator: Estimator) -> np.ndarray:
    """(T - 1, h, w, 2) float16: the flow from each of two or more (T, H, W, C) frames to the next."""
    return np.stack([estimator(*pair).astype(np.float16) for pair in pairwise(frames)])
