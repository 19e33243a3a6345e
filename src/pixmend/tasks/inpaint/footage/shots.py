"""Training footage at the size of a sample, with its flow: read from the user's files, or made once and cached."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from pixmend.data.cache import Cached, cached
from pixmend.data.shots import find_shots, flows_along
from pixmend.errors import PixmendError
from pixmend.media.flow import FLOW, flow_size
from pixmend.media.frame import Size
from pixmend.media.photo import PHOTO
from pixmend.ops.flow import Estimator, dense_flow, resize_flow
from pixmend.ops.resize import resize
from pixmend.tasks.inpaint.layouts import Source

LONGEST_SHOT = 200
"""Longer scenes are divided, so that only so many frames are ever in memory."""


def at_size(pixels: np.ndarray, size: Size) -> np.ndarray:
    """8-bit RGB of `size`."""
    rgb = PHOTO.preview(pixels)
    return rgb if rgb.shape[:2] == size else resize(rgb, size, "area" if len(rgb) > size[0] else "linear")


@dataclass(frozen=True)
class Shot:
    """Consecutive frames of one scene. `flows` are (2, T - 1, H, W, 2) or as many files, forward then backward."""

    frames: Cached | Sequence[Path]
    flows: Cached | Sequence[Sequence[Path]]
    size: Size

    def __len__(self) -> int:
        return self.frames.shape[0] if isinstance(self.frames, Cached) else len(self.frames)

    def frame(self, index: int) -> np.ndarray:
        if isinstance(self.frames, Cached):
            return self.frames.array[index]
        return at_size(PHOTO.read(self.frames[index]).pixels, self.size)

    def flow(self, index: int, backward: bool = False) -> np.ndarray:
        """From frame `index` to the next, or `backward` from the next to it."""
        if isinstance(self.flows, Cached):
            return self.flows.array[int(backward), index].astype(np.float32)
        return resize_flow(FLOW.read(self.flows[backward][index]).pixels, self.size)


def _both_ways(frames: np.ndarray, estimator: Estimator) -> np.ndarray:
    return np.stack([flows_along(frames, estimator), flows_along(frames[::-1], estimator)[::-1]])


def estimator_for(flow: str, device: str) -> Callable[[], Estimator]:
    """Made only when some flow is not yet in the cache."""

    @cache
    def make() -> Estimator:
        if flow == "dis":
            return dense_flow
        from pixmend.tasks.inpaint.motion.raft import Raft

        return Raft(flow, device)

    return make


def load_shots(source: Source, size: Size, shortest: int, flow: str, estimator: Callable[[], Estimator]) -> list[Shot]:
    """The shots of at least `shortest` frames. Pictures are read as they are needed, and videos are cached."""
    scenes = find_shots(source.paths, source.clip)
    spans = [scene[start : start + LONGEST_SHOT] for scene in scenes for start in range(0, len(scene), LONGEST_SHOT)]
    if files := source.flow_files():
        for path in (*files[0], *files[1]):
            flow_size(path)
        spans = [range(len(source.paths))]
    spans = [span for span in spans if len(span) >= shortest]
    if not spans:
        raise PixmendError(f"{source.clip().name} has no scene of {shortest} frames, which a sample needs.")
    if files:
        return [Shot(source.paths, files, size)]

    frames: Iterator[tuple[int, np.ndarray]] = ((frame.index, frame.pixels) for frame in source.clip())

    def decode(start: int, stop: int) -> np.ndarray:
        return np.stack([at_size(p, size) for _, p in islice((f for f in frames if f[0] >= start), stop - start)])

    def shot(start: int, stop: int) -> Shot:
        label = f"{size}/{start}-{stop}"
        kept = cached(source.paths, f"frames/{label}", lambda: decode(start, stop)) if source.is_video else None
        weights = [Path(flow)] if Path(flow).is_file() else []
        flows = cached(
            [*source.paths, *weights],
            f"flows/{flow}/{label}",
            lambda: _both_ways(kept.array if kept else decode(start, stop), estimator()),
        )
        return Shot(kept or source.paths[start:stop], flows, size)

    return [shot(span.start, span.stop) for span in spans]
