"""Clips: sequences of frames that are decoded only as they are read. A photo is a clip of one frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pixmend.errors import PixmendError
from pixmend.files import holds_no, list_files
from pixmend.media.frame import Content, Frame, Size, show_size
from pixmend.media.photo import PHOTO
from pixmend.media.video import is_video


class Clip(ABC):
    """Frames of one size. Each iteration starts again from the first, with fresh `Frame` objects."""

    name: str
    """What messages call it."""
    count: int | None = None
    """The number of frames, if it is known without decoding them."""
    estimate: int | None = None
    """Where `count` is unknown, a guess at it for a progress bar."""
    rotation: int = 0
    """Degrees clockwise by which the stored frames were turned to stand upright."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def remarks(self) -> Iterable[str]:
        """What had to be assumed to read it, for a job to tell its user."""
        return ()

    @cached_property
    def first(self) -> Frame:
        for frame in self:
            return frame
        raise PixmendError(f"{self.name} has no frames.")

    @property
    def size(self) -> Size:
        return self.first.size


class FileClip(Clip):
    """One file a frame."""

    def __init__(self, paths: Sequence[Path], content: Content = PHOTO) -> None:
        self.paths, self.content = paths, content
        self.name = str(paths[0] if len(paths) == 1 else paths[0].parent)
        self.count = len(paths)

    @cached_property
    def first(self) -> Frame:
        return self.content.read(self.paths[0])

    @cached_property
    def rotation(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.first.rotation

    def __iter__(self) -> Iterator[Frame]:
        yield replace(self.first, notes={})
        for index, path in enumerate(self.paths[1:], start=1):
            frame = self.content.read(path)
            if frame.size != self.size:
                raise PixmendError(
                    f"{path} is {show_size(frame.size)}, but {self.paths[0]} is {show_size(self.size)}. "
                    "The frames of a clip need one size."
                )
            yield replace(frame, index=index)


class ArrayClip(Clip):
    """(H, W, C) arrays, or a function that makes `count` of them each time they are needed."""

    def __init__(
        self,
        arrays: Sequence[np.ndarray] | Callable[[], Sequence[np.ndarray]],
        name: str = "the array",
        count: int | None = None,
    ) -> None:
        self.arrays, self.name = arrays, name
        self.count = count if callable(arrays) else len(arrays)

    def __iter__(self) -> Iterator[Frame]:
        arrays = self.arrays() if callable(self.arrays) else self.arrays
        return (Frame(pixels, index=index) for index, pixels in enumerate(arrays))


def open_clip(path: Path) -> Clip:
    """A photo, a video, or a folder of frames in natural order."""
    if not path.is_dir():
        if is_video(path):
            from pixmend.media.video.reading import VideoClip

            return VideoClip(path)
        return FileClip([path])
    paths = list_files(path, PHOTO.suffixes)
    if not paths:
        raise holds_no(path, "pictures")
    return FileClip(paths)
