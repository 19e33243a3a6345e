"""Video files, through PyAV. Importing this package does not import it."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from pixmend.errors import PixmendError
from pixmend.files import atomic
from pixmend.media.frame import Frame
from pixmend.media.video.formats import VIDEO_SUFFIXES, Encoding, is_video

__all__ = ["VIDEO_SUFFIXES", "Encoding", "is_video", "write_video"]


def write_video(
    frames: Iterable[Frame | np.ndarray],
    path: Path,
    fps: float | Fraction | str = 25,
    *,
    overwrite: bool = True,
    encoding: Encoding | None = None,
) -> None:
    """Stream (H, W, C) display pictures of one size into a silent video, which appears whole or not at all."""
    from pixmend.media.video.writing import VideoWriter

    rest = (frame if isinstance(frame, Frame) else Frame(np.atleast_3d(frame)) for frame in frames)
    first = next(rest, None)
    if first is None:
        raise PixmendError(f"There are no frames to write to {path}.")
    encoding = replace(encoding or Encoding(), fps=fps)
    with atomic(path, overwrite) as draft, VideoWriter(draft, first.size, first.pixels, encoding) as writer:
        for frame in itertools.chain([first], rest):
            writer.write(frame)
