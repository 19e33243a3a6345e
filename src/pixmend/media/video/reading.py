"""A video file as a clip."""

import itertools
import logging
from collections.abc import Generator, Iterator
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from pixmend.errors import PixmendError
from pixmend.machine import cores
from pixmend.media.clip import Clip
from pixmend.media.frame import Frame, show_size
from pixmend.media.video import pixels as video_pixels
from pixmend.media.video.clock import Clock
from pixmend.media.video.formats import DEFAULT_FPS, MAX_FRAME_PIXELS, MAX_FRAMES
from pixmend.media.video.pixels import BT601, BT709, FULL, LIMITED, RED_BLUE_WEIGHTS, Colour
from pixmend.media.video.source import check_whole, damaged, main_stream, open_container
from pixmend.ops.colour import flatten, quantise
from pixmend.ops.resize import resize

log = logging.getLogger(__name__)

_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_CENTRED_CHROMA = ("mjpeg", "mpeg1video", "h263", "theora", "vp8")
_EXOTIC_MATRICES = range(8, 18)
_LAST_FRAMES = 4
"""Damage this near the end means that a stream without an index was cut off."""


def _deinterlaced(frames: Iterator[av.VideoFrame], first: av.VideoFrame) -> Iterator[av.VideoFrame]:
    graph = av.filter.Graph()
    inlet = graph.add_buffer(width=first.width, height=first.height, format=first.format, time_base=first.time_base)
    graph.link_nodes(inlet, graph.add("bwdif", "mode=send_frame:deint=interlaced"), graph.add("buffersink")).configure()
    for frame in itertools.chain(frames, [None]):
        graph.vpush(frame and frame.reformat(first.width, first.height, first.format.name))
        while True:
            try:
                yield graph.vpull()
            except av.BlockingIOError, av.EOFError:
                break


class VideoClip(Clip):
    """Upright RGB frames, uint8 or uint16, with alpha only if the video has it. Times count from the file's start.

    Attributes:
        rate: The usual frames a second.
        tick: The unit of the file's timestamps, in seconds.
        origin: The stamp, in seconds, at which the earliest track starts.
        end: When the last frame ends; known once the clip has been read through.
        aspect: An upright pixel's width over its height.
        side_data: The bytes of what FFmpeg found beside the first frame, by its name for them.
        has_sound: Whether the file has audio or subtitle tracks.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        self.end: Fraction | None = None
        self._warned: set[str] = set()
        with open_container(path) as container:
            check_whole(container, path)
            stream = main_stream(container, path)
            self.tick = stream.time_base or Fraction(1, 90_000)
            self.rate = stream.guessed_rate or stream.average_rate or Fraction(DEFAULT_FPS)
            self.origin = round(Fraction(max(container.start_time or 0, 0), av.time_base) / self.tick) * self.tick
            self.estimate = stream.frames or round((container.duration or 0) / av.time_base * self.rate) or None
            self.has_sound = bool(container.streams.audio or container.streams.subtitles)
            self._check_limits(stream)
            with closing(self._decode(container, threads=1)) as frames:
                stored = next(frames, None)
            if stored is None:
                raise damaged(path)
            self.side_data = {str(kind.name): bytes(stored.side_data[kind]) for kind in stored.side_data}
            self._stored_size = stored.height, stored.width
            self._centred = stream.codec_context.name in _CENTRED_CHROMA
            self.colour = self._colour_of(stored)
            self._untagged = video_pixels.is_yuv(stored.format) and stored.colorspace not in RED_BLUE_WEIGHTS
            self._orient()
            aspect = stream.sample_aspect_ratio or Fraction(1)
            self.aspect = 1 / aspect if self._transposed else aspect
            pixels = video_pixels.decode_pixels(stored, self.colour)
            # Every GIF and palette decodes with alpha, whether it uses it or not.
            unused = (stored.format.has_palette or stream.codec_context.name == "gif") and pixels[..., -1].all()
            self._dtype, self._channels = pixels.dtype, 3 if unused else pixels.shape[2]
            self._interlaced = stored.interlaced_frame
            if not self._interlaced:  # which spares opening the file again
                self.first = self._frame(stored, 0, Clock(self.origin))

    def remarks(self) -> Iterator[str]:
        if self._untagged:
            matrix, span = (
                709 if self.colour.matrix == BT709 else 601,
                "full" if self.colour.range == FULL else "limited",
            )
            yield f"{self.path} has no colour tag. Assuming BT.{matrix}, {span} range, as is usual at its size."
        if self._interlaced:
            yield f"{self.path} is interlaced, so each pair of fields is merged into one whole frame."

    def __iter__(self) -> Iterator[Frame]:
        clock = Clock(self.origin)
        with open_container(self.path) as container:
            frames = self._decode(container, cores())
            if self._interlaced:
                first = next(frames)
                frames = _deinterlaced(itertools.chain([first], frames), first)
            for index, stored in enumerate(frames):
                yield self._frame(stored, index, clock)
        self.end = clock.end

    def _frame(self, stored: av.VideoFrame, index: int, clock: Clock) -> Frame:
        tick = stored.time_base or self.tick
        duration = stored.duration * tick if stored.duration > 0 else 1 / self.rate
        time = clock.time(None if stored.pts is None else stored.pts * tick, duration)
        if clock.mended:
            self._warn("has timestamps that repeat or run backwards; they are put in order")
        return Frame(self._pixels(stored), index=index, time=time)

    def _check_limits(self, stream: av.VideoStream) -> None:
        size = stream.codec_context.height, stream.codec_context.width
        if size[0] * size[1] > MAX_FRAME_PIXELS:
            limit = MAX_FRAME_PIXELS // 10**6
            raise PixmendError(f"{self.path} is {show_size(size)}, above the limit of {limit} megapixels for video.")
        if stream.frames > MAX_FRAMES:
            raise PixmendError(f"{self.path} has {stream.frames:,} frames, above the limit of {MAX_FRAMES:,}.")

    def _decode(self, container: InputContainer, threads: int) -> Generator[av.VideoFrame]:
        stream = main_stream(container, self.path)
        for other in container.streams:
            other.discard = Discard.default if other is stream else Discard.all
        decoder = stream.codec_context
        if decoder.name in _ALPHA_DECODERS and "alpha_mode" in map(str.lower, stream.metadata):
            decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")  # FFmpeg's own ignore the alpha
            assert isinstance(decoder, av.VideoCodecContext)
        decoder.thread_type, decoder.thread_count = "AUTO", min(threads, 8)
        decoder.options = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
        count, hurt = 0, None
        try:
            for packet in container.demux(stream):
                if packet.size == 0 and packet.dts is not None:  # a repeated frame, not the end
                    continue
                try:
                    frames = decoder.decode(packet)
                except av.InvalidDataError:
                    if count:
                        raise
                    continue  # a broadcast recording starts between key frames
                for frame in frames:
                    if frame.is_corrupt:
                        hurt = count
                    elif hurt is not None and count > hurt + _LAST_FRAMES:
                        self._warn("has damaged frames, which the decoder patched")
                    count += 1
                    if count > MAX_FRAMES:
                        raise PixmendError(f"{self.path} has more frames than the limit of {MAX_FRAMES:,}.")
                    frame.pts = frame.best_effort_timestamp
                    yield frame
        except av.FFmpegError as error:
            raise damaged(self.path) from error
        if hurt is not None and count <= hurt + _LAST_FRAMES:
            raise damaged(self.path)

    def _colour_of(self, frame: av.VideoFrame) -> Colour:
        primaries, transfer = frame.color_primaries, frame.color_trc
        if not video_pixels.is_yuv(frame.format):
            return Colour(primaries=primaries, transfer=transfer)
        matrix = frame.colorspace
        full = frame.color_range == FULL or frame.format.name.startswith("yuvj")
        if matrix not in RED_BLUE_WEIGHTS:
            if matrix in _EXOTIC_MATRICES:
                raise PixmendError(f"{self.path} uses colour matrix {matrix} of H.273, which we cannot convert.")
            matrix = BT709 if max(self._stored_size) >= 1280 or min(self._stored_size) > 576 else BT601
        return Colour(matrix, FULL if full else LIMITED, primaries, transfer)

    def _orient(self) -> None:
        """Read the display matrix, which sends (x, y) to (ax + cy, bx + dy), to the nearest quarter turn."""
        a, b, c, d = 1, 0, 0, 1
        if "DISPLAYMATRIX" in self.side_data:
            a, b, _, c, d = np.frombuffer(self.side_data["DISPLAYMATRIX"], np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        across, down = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        self._flip = {(True, True): -1, (True, False): 1, (False, True): 0}.get((across, down))
        # With a mirror, this is the turn that sends the stored top edge to the same side.
        self.rotation = (90 if across else 270) if self._transposed else 180 * down

    def _pixels(self, stored: av.VideoFrame) -> np.ndarray:
        pixels = video_pixels.decode_pixels(stored, self._colour_of(stored), self._centred)
        pixels = quantise(flatten(pixels) if self._channels == 3 else pixels, self._dtype)
        if pixels.shape[:2] != self._stored_size:
            self._warn(f"changes size as it plays; every frame is scaled to the first, {show_size(self._stored_size)}")
            pixels = resize(pixels, self._stored_size, "area" if stored.height > self._stored_size[0] else "cubic")
        if self._transposed:
            pixels = cv2.transpose(pixels)
        return pixels if self._flip is None else cv2.flip(pixels, self._flip)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s %s.", self.path, message)
