"""A picture with its metadata, and the interface of each kind of content."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from pixmend.errors import PixmendError

Size = tuple[int, int]
"""(height, width)"""

MAX_INPUT_PIXELS = 500_000_000
MAX_OUTPUT_PIXELS = 2_000_000_000


@dataclass(eq=False)
class Frame:
    """One upright picture.

    Attributes:
        pixels: (H, W, C). Display pictures are uint8, uint16 or float32 in 0..1, and their one to four
            channels are grey, grey and alpha, RGB or RGBA. Radiance, depth and flow are float32.
        name: The file's name, if it came from one.
        index: Position in its clip.
        time: Seconds on the video's clock, if it came from one.
        rotation: Degrees clockwise by which the file's rows were turned to stand upright.
        cut: Whether a new scene starts here.
        tags: ICC, EXIF and XMP data under libvips's names, describing `pixels`.
        notes: What a predictor has worked out for this frame; it lives as long as the frame.
        source: For a result, the frame that it was made from.
        extras: Display pictures to save beside a result, as `STEM.KEY.png`.
    """

    pixels: np.ndarray
    name: str = ""
    index: int = 0
    time: Fraction | None = None
    cut: bool = False
    tags: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    source: Frame | None = None
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    rotation: int = 0

    @property
    def size(self) -> Size:
        return self.pixels.shape[0], self.pixels.shape[1]


def show_size(size: tuple[int, ...]) -> str:
    """Width first, as people write it."""
    return f"{size[1]}x{size[0]}"


def parse_size(text: str, flag: str) -> Size:
    """The size that people write as WIDTHxHEIGHT."""
    if not (match := re.fullmatch(r"([1-9]\d*)\s*[xX×]\s*([1-9]\d*)", text.strip())):
        raise PixmendError(f"{flag} should be WIDTHxHEIGHT, such as 640x480, not {text}.")
    return int(match[2]), int(match[1])


def check_input_size(path: Path, size: Size) -> None:
    """Refuse a picture by its header, before any memory is spent on it."""
    if size[0] * size[1] > MAX_INPUT_PIXELS:
        limit = MAX_INPUT_PIXELS // 10**6
        raise PixmendError(f"{path} is {show_size(size)}, above the limit of {limit} megapixels.")


class Content(ABC):
    """A kind of picture (display colour, radiance, depth): how it is read, written and shown."""

    suffixes: tuple[str, ...]
    """What it can be written as, in lower case; the first is the default."""

    @abstractmethod
    def read(self, path: Path) -> Frame: ...

    @abstractmethod
    def write(self, frame: Frame, path: Path) -> None:
        """Write in the format that the suffix names. Callers make it atomic."""

    @abstractmethod
    def preview(self, pixels: np.ndarray) -> np.ndarray:
        """(H, W, 3) uint8 sRGB, for people to look at."""

    def previews(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """Named ways to look at it, the usual one first."""
        return {"": self.preview(pixels)}

    def check(self, path: Path, size: Size | None = None) -> None:
        """Refuse, before the work, a result that could not be written to `path`."""
        if path.suffix.lower() not in self.suffixes:
            raise PixmendError(f"Cannot write {path}: end its name in one of {' '.join(self.suffixes)}")
        if size and size[0] * size[1] > MAX_OUTPUT_PIXELS:
            limit = MAX_OUTPUT_PIXELS // 10**6
            raise PixmendError(f"{path} would be {show_size(size)}, above the limit of {limit} megapixels.")
