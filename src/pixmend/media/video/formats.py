"""The containers and codecs that we write, and the user's choices among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from pixmend.errors import PixmendError
from pixmend.media.frame import Size, show_size

VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".mkv", ".webm", ".m4v", ".3gp", ".avi", ".wmv", ".flv"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".ogv", ".mxf", ".dv", ".y4m"),
)
"""What is read as video, in lower case. An animated GIF is too: see `is_video`."""
DEFAULT_FPS = 25
DEFAULT_QUALITY = 80
MAX_FRAMES = 10_000_000
MAX_FRAME_PIXELS = 16_384 * 8_704
"""A little over twice 8K on each side."""


def is_video(path: Path) -> bool:
    """Whether the file is a clip: by its suffix, or for a GIF by whether it moves."""
    if path.suffix.lower() != ".gif":
        return path.suffix.lower() in VIDEO_SUFFIXES
    from PIL.GifImagePlugin import GifImageFile

    try:
        with GifImageFile(path) as gif:
            return gif.is_animated
    except OSError, SyntaxError, IndexError:  # the photo reader will name the fault
        return False


@dataclass(frozen=True)
class Codec:
    """One way to encode.

    Attributes:
        layouts: FFmpeg's pixel format for (deep, alpha) frames; the others are reduced to one of these.
        crf: The encoder's rate factor at quality 0 and at 100, if it has one.
        even: Whether halved chroma needs even sides.
        sides: The shortest and longest side.
    """

    name: str
    encoder: str
    layouts: Mapping[tuple[bool, bool], str]
    options: Mapping[str, str] = field(default_factory=dict)
    lossless: bool = False
    crf: tuple[int, int] | None = None
    even: bool = False
    sides: tuple[int, int] = (1, 16_384)

    def layout(self, deep: bool, alpha: bool) -> tuple[bool, bool]:
        """The (deep, alpha) in which such frames are stored."""
        wishes = ((deep, alpha), (True, alpha), (False, alpha), (deep, False), (not deep, False))
        return next(wish for wish in wishes if wish in self.layouts)

    def holds(self, deep: bool, alpha: bool) -> bool:
        stored = self.layout(deep, alpha)
        return stored[0] >= deep and stored[1] >= alpha


_PLAIN, _DEEP, _ALPHA, _DEEP_ALPHA = (False, False), (True, False), (False, True), (True, True)
_YUV = {_PLAIN: "yuv420p", _DEEP: "yuv420p10le"}
# No B-frames: MP4 counts durations in decoding order, so with them a clip of uneven rate ends at the wrong time.
_X264 = {"preset": "veryfast", "bf": "0"}
_X265 = {"preset": "veryfast", "x265-params": "log-level=none:bframes=0"}
_VPX = {"cpu-used": "4", "row-mt": "1", "lag-in-frames": "10"}
CODECS = (
    Codec("h264", "libx264", _YUV, _X264, crf=(46, 6), even=True),
    Codec("h264", "libx264rgb", {_PLAIN: "rgb24"}, _X264 | {"qp": "0"}, lossless=True),
    # x265 accepts narrower frames, but then writes past its buffers.
    Codec("hevc", "libx265", _YUV, _X265, crf=(46, 6), even=True, sides=(64, 16_384)),
    Codec("vp9", "libvpx-vp9", {_PLAIN: "yuv420p", _ALPHA: "yuva420p"}, _VPX, crf=(63, 2)),
    Codec("vp9", "libvpx-vp9", {_PLAIN: "gbrp"}, _VPX | {"lossless": "1"}, lossless=True),
    Codec("av1", "libsvtav1", _YUV, {"preset": "8"}, crf=(63, 2), sides=(16, 8_704)),
    Codec("prores", "prores_ks", {_DEEP: "yuv422p10le", _DEEP_ALPHA: "yuva444p10le"}, even=True),
    Codec(
        "ffv1",
        "ffv1",
        {_PLAIN: "bgr0", _ALPHA: "bgra", _DEEP: "rgb48le", _DEEP_ALPHA: "rgba64le"},
        {"g": "1", "slicecrc": "1"},
        lossless=True,
    ),
    Codec(
        "png",
        "png",
        {_PLAIN: "rgb24", _ALPHA: "rgba", _DEEP: "rgb48be", _DEEP_ALPHA: "rgba64be"},
        {"compression_level": "1"},
        lossless=True,
    ),
    Codec("gif", "gif", {_PLAIN: "pal8", _ALPHA: "pal8"}),
)
CODEC_NAMES = tuple(dict.fromkeys(codec.name for codec in CODECS))


@dataclass(frozen=True)
class Container:
    """A muxer, the video codecs that it takes in order of choice, and what other tracks are converted to."""

    muxer: str
    codecs: tuple[str, ...]
    audio: str | None = None
    lossless_audio: str | None = None
    subtitles: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)

    def states_aspect(self, codec: Codec) -> bool:
        """Whether pixels need not be square. PyAV cannot set Matroska's field for it, so there the codec must."""
        return self.muxer in ("mp4", "mov") or codec.name in ("h264", "hevc")


# A fine movie clock keeps offsets between tracks exact; the index goes first, so that playing can start at once.
_MOVIE = {"movflags": "+faststart", "movie_timescale": "90000"}
_MP4 = Container("mp4", ("h264", "hevc", "av1", "vp9", "ffv1"), "aac", "alac", "mov_text", _MOVIE)
CONTAINERS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": Container("mov", ("h264", "hevc", "prores", "png"), "aac", "alac", "mov_text", _MOVIE),
    ".mkv": Container("matroska", ("ffv1", "h264", "hevc", "av1", "vp9", "prores"), "flac", "flac", "ass"),
    ".webm": Container("webm", ("vp9", "av1"), "libopus", "libopus", "webvtt"),
    ".gif": Container("gif", ("gif",)),
}


@dataclass(frozen=True)
class Encoding:
    """How to write a video. What is left unset follows the source and the container.

    Attributes:
        quality: From 1 to 100.
        lossless: Give back exactly the RGB frames that were written.
        fps: The rate of frames that have no times of their own.
        drop_tracks: Leave out a sound or subtitle track that cannot be carried, rather than refuse.
    """

    codec: str | None = None
    quality: int | None = None
    lossless: bool = False
    fps: float | Fraction | str | None = None
    drop_tracks: bool = False

    def __post_init__(self) -> None:
        if self.codec is not None and self.codec not in CODEC_NAMES:
            raise PixmendError(f"There is no codec {self.codec}. Choose from: {', '.join(CODEC_NAMES)}.")
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise PixmendError(f"--quality should lie between 1 and 100, not {self.quality}.")
        if self.quality is not None and self.lossless:
            raise PixmendError("--quality does not apply to --lossless output. Give one of them.")
        self.rate()

    def given(self) -> list[str]:
        """The flags that were set."""
        names = (entry.name for entry in fields(self) if getattr(self, entry.name) != entry.default)
        return [f"--{name.replace('_', '-')}" for name in names]

    def rate(self) -> Fraction:
        try:
            rate = Fraction(DEFAULT_FPS if self.fps is None else self.fps).limit_denominator(10_000)
        except ValueError, ZeroDivisionError, OverflowError:
            rate = Fraction(0)
        if not Fraction(1, 100) <= rate <= 1000:
            raise PixmendError(f"--fps should be a rate from 0.01 to 1000, like 25 or 30000/1001, not {self.fps}.")
        ntsc = Fraction(round(rate) * 1000, 1001)  # what people mean by 23.976 or 29.97
        return ntsc if rate > 20 and abs(rate - ntsc) < 0.005 else rate

    def choose(self, path: Path, size: Size, like: np.ndarray, square: bool = True) -> Codec:
        """The codec for frames of `size` with the type and channels of `like`; refuses what cannot be done."""
        container = container_for(path)
        if self.codec is not None and self.codec not in container.codecs:
            raise PixmendError(f"{path.name} cannot hold {self.codec}. Choose from: {', '.join(container.codecs)}.")
        deep, alpha = self.needs(like)
        named = [c for name in container.codecs for c in CODECS if c.name == name and self.codec in (None, name)]
        if container.muxer == "mp4":  # which has no place for VP9's alpha
            named = [
                c if c.lossless else replace(c, layouts={k: v for k, v in c.layouts.items() if not k[1]}) for c in named
            ]
        lossless = self.lossless or all(codec.lossless for codec in named)
        codecs = [c for c in named if c.lossless == lossless and (c.holds(deep, alpha) or not lossless)]
        if not codecs:
            raise PixmendError(
                f"{path.name} cannot hold these frames losslessly{f' as {self.codec}' if self.codec else ''}. "
                "Write a .mkv without --codec, or a folder of frames."
            )

        def merits(codec: Codec) -> tuple[bool, ...]:
            plays_widely = not (deep and codec.name == "h264")
            return _fits(codec, size), codec.holds(deep, alpha), square or container.states_aspect(codec), plays_widely

        codec = max(codecs, key=merits)
        if not _fits(codec, size):
            raise PixmendError(
                f"{path.name} would be {show_size(size)}, but {codec.name} takes {codec.sides[0]} to "
                f"{codec.sides[1]:,} pixels a side and {MAX_FRAME_PIXELS // 10**6} megapixels. Write to a folder."
            )
        if self.quality is not None and codec.crf is None:
            raise PixmendError(f"--quality does not apply to {codec.name}.")
        return codec

    def needs(self, like: np.ndarray) -> tuple[bool, bool]:
        """Whether such frames need more than 8 bits, and alpha. Floats say nothing of their precision."""
        exact = self.lossless or self.codec in ("ffv1", "png")
        return like.dtype == np.uint16 or (exact and like.dtype.kind == "f"), like.shape[2] in (2, 4)

    def encoder_options(self, codec: Codec) -> dict[str, str]:
        if codec.crf is None:
            return dict(codec.options)
        worst, best = codec.crf
        return {**codec.options, "crf": str(round(worst + (best - worst) * (self.quality or DEFAULT_QUALITY) / 100))}


def _fits(codec: Codec, size: Size) -> bool:
    return codec.sides[0] <= min(size) and max(size) <= codec.sides[1] and size[0] * size[1] <= MAX_FRAME_PIXELS


def container_for(path: Path) -> Container:
    if path.suffix.lower() not in CONTAINERS:
        raise PixmendError(f"Cannot write the video {path.name}: end its name in one of {' '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]
