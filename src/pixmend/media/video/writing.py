"""Encoding frames into a video file."""

import logging
import math
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np

from pixmend.errors import PixmendError
from pixmend.machine import cores
from pixmend.media.frame import Frame, Size, show_size
from pixmend.media.photo import to_srgb
from pixmend.media.video.formats import Codec, Encoding, container_for
from pixmend.media.video.pixels import FULL, RGB, Colour, encode_pixels
from pixmend.media.video.reading import VideoClip
from pixmend.media.video.tracks import Tracks
from pixmend.ops.colour import quantise, split_alpha, to_rgb
from pixmend.ops.resize import resize

log = logging.getLogger(__name__)

_UNCARRIED = {
    "A53_CC": "closed captions",
    "SPHERICAL": "360° tag",
    "STEREO3D": "3D tag",
    "DOVI_METADATA": "Dolby Vision data",
    "DYNAMIC_HDR_PLUS": "HDR10+ data",
}


def encoder_threads() -> int:
    """x264's own choice for the cores that we may use, up to where more only cost memory."""
    return min(cores() * 3 // 2, 16)


def _hdr10_params(side_data: dict[str, bytes]) -> str:
    """The mastering display and light levels, in x265's notation."""
    params = ""
    if display := side_data.get("MASTERING_DISPLAY_METADATA"):
        *ratios, has_primaries, has_luminance = struct.unpack_from("22i", display)
        if has_primaries and has_luminance:
            values = [top / bottom for top, bottom in zip(ratios[::2], ratios[1::2], strict=True)]
            rx, ry, gx, gy, bx, by, wx, wy = (round(value * 50_000) for value in values[:8])
            low, high = (round(value * 10_000) for value in values[8:])
            params += f":master-display=G({gx},{gy})B({bx},{by})R({rx},{ry})WP({wx},{wy})L({high},{low})"
    if levels := side_data.get("CONTENT_LIGHT_LEVEL"):
        params += ":max-cll={},{}".format(*struct.unpack_from("2I", levels))
    return params


class VideoWriter:
    """A context in which to `write` frames. Entering it refuses whatever the file cannot hold.

    Args:
        path: Callers make it atomic.
        like: A picture with the type and channels of the frames to come.
        source: The video whose times, colour tags and other tracks are carried over.
        silent: Carry no other tracks.
    """

    def __init__(
        self,
        path: Path,
        size: Size,
        like: np.ndarray,
        encoding: Encoding,
        source: VideoClip | None = None,
        *,
        silent: bool = False,
    ) -> None:
        self._path, self._size, self._encoding, self._source = path, size, encoding, source
        self._silent = silent
        self._aspect, self._stored_size = source.aspect if source else Fraction(1), size
        self._codec = encoding.choose(path, size, like, square=self._aspect == 1)
        deep, alpha = encoding.needs(like)
        self._deep, self._alpha = self._codec.layout(deep, alpha)
        self._rate = source.rate if source else encoding.rate()
        tick = source.tick if source else 1 / self._rate
        self._tick = tick / math.ceil(tick * 1000)  # finer than the frames, for mended times
        colour = source.colour if source else Colour()
        self._colour = replace(colour, matrix=RGB, range=FULL) if self._codec.lossless else colour
        self._held: av.VideoFrame | None = None
        self._durations: dict[int, int] = {}
        self._count = 0
        self._warned: set[str] = set()
        if deep and not self._deep:
            self._warn(f"holds 8 bits as {self._codec.name}, so the frames are rounded to that")
        if self._aspect != 1 and not container_for(path).states_aspect(self._codec):
            self._square_the_pixels()

    def __enter__(self) -> Self:
        container = container_for(self._path)
        with ExitStack() as stack, self._faults():
            name = os.fspath(self._path.absolute())
            self._output = av.open(name, "w", container.muxer, container_options=dict(container.options))
            stack.callback(self._abandon)
            self._stream = self._add_stream(self._codec)
            self._tracks = None
            if self._source and not self._silent:
                self._tracks = Tracks(self._source, self._output, self._stream, self._path, self._encoding)
                stack.enter_context(self._tracks.carried())
                for kind in _UNCARRIED.keys() & self._source.side_data.keys():
                    self._warn(f"will lack the {_UNCARRIED[kind]} of {self._source.name}")
            self._output.start_encoding()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        with self._stack, self._faults():
            if kind is None:
                end = self._source and self._source.end
                self._release(round(end / self._tick) if end else None)
                self._mux(self._stream.encode(None))
                if self._tracks:
                    self._tracks.copy_until(math.inf)
                self._output.close()

    def write(self, frame: Frame) -> None:
        if frame.size != self._size:
            raise PixmendError(
                f"Frame {self._count} of {self._path.name} is {show_size(frame.size)}, but the first is "
                f"{show_size(self._size)}. The frames of a clip need one size."
            )
        time = frame.time if self._source and frame.time is not None else self._count / self._rate
        with self._faults():
            pixels = self._pixels(frame)
            if self._stored_size != self._size:
                pixels = resize(pixels, self._stored_size, "cubic")
            stored = encode_pixels(pixels, self._layout, self._colour)
            stored.time_base = self._tick
            stored.pts = self._release(round(time / self._tick))
            self._held = stored
            self._count += 1

    def _square_the_pixels(self) -> None:
        if self._codec.lossless:
            raise PixmendError(f"{self._path.name} cannot keep pixels that are not square. Write a .mp4 or .mov.")
        height, width = self._size
        self._stored_size = round(height / min(self._aspect, 1)), round(width * max(self._aspect, 1))
        self._aspect = Fraction(1)
        self._warn(
            f"can hold only square pixels, so it is stretched to {show_size(self._stored_size)} to look the same"
        )

    def _add_stream(self, codec: Codec) -> av.VideoStream:
        layout = codec.layouts[self._deep, self._alpha]
        if codec.even and "444" not in layout and any(side % 2 for side in self._stored_size):
            layout = layout.replace("420", "444").replace("422", "444")
            if codec.name != "prores":
                self._warn("has an odd side, so it is stored as 4:4:4, which some players lack; a .webm avoids that")
        self._layout = av.VideoFormat(layout)
        options = self._encoding.encoder_options(codec)
        if codec.name == "hevc":
            options["x265-params"] += f":pools={cores()}" + _hdr10_params(
                self._source.side_data if self._source else {}
            )
        os.environ.setdefault("SVT_LOG", "0")  # the AV1 encoder has no option for silence
        stream = self._output.add_stream(codec.encoder, self._rate, options, time_base=self._tick)
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        (context.height, context.width), context.pix_fmt = self._stored_size, layout
        context.thread_type, context.thread_count = "AUTO", encoder_threads()
        self._colour.tag(context)
        if self._aspect != 1:
            context.sample_aspect_ratio = self._aspect
        if codec.name == "hevc" and self._output.format.name != "matroska":
            context.codec_tag = "hvc1"  # Apple's players take no other
        return stream

    def _pixels(self, frame: Frame) -> np.ndarray:
        """The frame in the type and channels that are stored."""
        pixels, lossless = frame.pixels, self._codec.lossless
        if not lossless:
            pixels = to_srgb(frame if pixels.dtype.kind != "f" else replace(frame, pixels=quantise(pixels, np.uint16)))
        elif not all(np.less_equal(self._encoding.needs(pixels), (self._deep, self._alpha))):
            raise PixmendError(
                f"{frame.name or f'Frame {self._count}'} has more bits or channels than the first frame, "
                f"so {self._path.name} would not be lossless. Save all frames alike."
            )
        elif "icc-profile-data" in frame.tags:
            self._warn("keeps the frames' values, but not their colour profile")
        pixels = quantise(pixels, np.uint16 if self._deep else np.uint8)
        colour, alpha = split_alpha(pixels)
        if self._alpha:
            return np.dstack([to_rgb(colour), quantise(np.ones(self._size), pixels.dtype) if alpha is None else alpha])
        if alpha is not None and alpha.min() < np.iinfo(alpha.dtype).max:
            self._warn("cannot hold this transparency, so the frames are laid over white")
        return to_rgb(pixels)

    def _release(self, following: int | None) -> int | None:
        """Encode the frame that was held back until its end was known. Returns that end, in ticks."""
        if self._held is None or self._held.pts is None:
            return following
        start = self._held.pts
        end = start + round(1 / self._rate / self._tick) if following is None else max(following, start + 1)
        self._held.duration = self._durations[start] = end - start
        self._mux(self._stream.encode(self._held))
        return end

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            if self._tracks:
                self._tracks.copy_until((packet.dts or 0) * self._tick)
            self._output.mux(packet)

    def _abandon(self) -> None:
        with suppress(av.FFmpegError):  # the first fault is the one to report
            self._output.close()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise PixmendError(f"Could not write {self._path.name} as {self._codec.name}: {error.strerror}.") from error

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s %s.", self._path.name, message)
