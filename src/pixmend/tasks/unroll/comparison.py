"""The labelled input | result | truth video of a scored clip."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from pixmend.contracts import Item
from pixmend.files import atomic
from pixmend.media.frame import Frame
from pixmend.media.video import Encoding

_LABELS = "input", "result", "truth"
_RATE = 10
_RED = 255, 0, 0


def _side_by_side(pictures: Iterable[np.ndarray]) -> np.ndarray:
    panels = [np.array(picture, order="C") for picture in pictures]
    scale = max(len(panels[0]) / 480, 0.4)
    corner = round(10 * scale), round(32 * scale)
    for panel, label in zip(panels, _LABELS, strict=True):
        cv2.putText(panel, label, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, _RED, max(round(2 * scale), 1), cv2.LINE_AA)
    return np.hstack(panels)


def filmed(items: Iterable[Item], folder: Path, overwrite: bool) -> Iterator[Item]:
    """Pass one clip's items on, writing their pictures to a video in `folder` that is named for the first."""
    from pixmend.media.video.writing import VideoWriter

    with ExitStack() as stack:
        writer = None
        for item in items:
            frame = Frame(_side_by_side(item.pictures or ()))
            if writer is None:
                draft = stack.enter_context(atomic(folder / f"{item.name}_comparison.mp4", overwrite))
                writer = stack.enter_context(VideoWriter(draft, frame.size, frame.pixels, Encoding(fps=_RATE)))
            writer.write(frame)
            yield item
