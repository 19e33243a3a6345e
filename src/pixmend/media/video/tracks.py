"""Carrying everything but the picture from a video into its result: sound, subtitles, chapters and tags."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Disposition

from pixmend.errors import PixmendError
from pixmend.media.video.clock import Clock
from pixmend.media.video.formats import Container, Encoding, container_for
from pixmend.media.video.reading import VideoClip
from pixmend.media.video.source import main_stream, open_container

log = logging.getLogger(__name__)

Carrier = Callable[[av.Packet], Iterable[av.Packet]]
"""Turns a source packet, or the empty one that ends its track, into packets for the output."""

_MP4_AUDIO = ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus")
"""FFmpeg puts more than these into MP4, PCM for one, but few players find it there."""
_SOURCE_ONLY_TAGS = (
    *("encoder", "duration", "bps", "number_of_", "_statistics", "rotate", "alpha_mode", "stereo_mode"),
    *("major_brand", "minor_version", "compatible_brands", "vendor_id"),
)


def _tags(metadata: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in metadata.items() if not key.lower().startswith(_SOURCE_ONLY_TAGS)}


def _codec_name(stream: Any) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"


def _describe(stream: Any) -> str:
    kind = "cover art" if stream.disposition & Disposition.attached_pic else stream.type
    detail = _codec_name(stream) if stream.codec_context else getattr(stream, "name", None)
    return f"track {stream.index} ({', '.join(filter(None, [kind, detail, stream.language]))})"


def _copy(stream: Any, output: OutputContainer) -> tuple[Any, Carrier]:
    cover = stream.disposition & Disposition.attached_pic
    homes = ("matroska",) if stream.type == "attachment" else ("matroska", "mp4") if cover else None
    if homes and output.format.name not in homes:  # the other muxers would leave it out in silence
        raise ValueError("no place for it")
    if stream.type == "attachment":
        return output.add_attachment(stream.name or "attachment", stream.mimetype or "", stream.data), lambda _: []
    if cover and output.format.name == "matroska":
        return _cover_as_attachment(stream, output), lambda _: []
    return output.add_stream_from_template(stream, opaque=True), lambda packet: [packet] if packet.size else []


def _cover_as_attachment(stream: Any, output: OutputContainer) -> Any:
    with open_container(Path(stream.container.name)) as again:
        picture = bytes(next(again.demux(again.streams[stream.index])))
    kind = "png" if _codec_name(stream) == "png" else "jpeg"
    return output.add_attachment(f"cover.{kind}", f"image/{kind}", picture)


def _convert_audio(stream: av.AudioStream, output: OutputContainer, codec: str) -> tuple[Any, Carrier]:
    encoder = av.Codec(codec, "w")
    source = stream.codec_context
    rate = source.rate if source.rate in (encoder.audio_rates or [source.rate]) else 48_000
    target: Any = output.add_stream(codec, rate, time_base=Fraction(1, rate))
    context, layout = target.codec_context, source.layout.name
    if "channels" in layout or codec in ("libopus", "aac"):  # these two know only the usual layouts
        layout = f"{source.channels}c"
    context.layout = layout
    if codec in ("flac", "alac"):
        wide = source.format is None or source.format.bits > 16
        context.format = next(f.name for f in encoder.audio_formats or () if (f.bits > 16) == wide)
    else:
        context.bit_rate = min(128_000, 4 * rate) * source.channels
    # One for each form of the source, since a broadcast switches between stereo and surround.
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}

    def convert(packet: av.Packet) -> Iterator[av.Packet]:
        for frame in stream.decode(packet):
            form = frame.format.name, frame.layout.name, frame.rate
            if form not in resamplers:
                resamplers.clear()
                resamplers[form] = av.AudioResampler(context.format, context.layout, rate)
            for part in resamplers[form].resample(frame):
                yield from target.encode(part)
        if not packet.size:
            for resampler in resamplers.values():
                for part in resampler.resample(None):
                    yield from target.encode(part)
            yield from target.encode(None)

    return target, convert


def _convert_subtitles(stream: Any, output: OutputContainer, codec: str) -> tuple[Any, Carrier]:
    stream.codec_context.open(strict=False)
    if not stream.codec_context.subtitle_header:  # the decoders of text make one
        raise ValueError("these subtitles are pictures")
    target: Any = output.add_stream(codec, time_base=Fraction(1, 1000))
    target.codec_context.subtitle_header = stream.codec_context.subtitle_header

    def convert(packet: av.Packet) -> Iterator[av.Packet]:
        if packet.size and (cue := stream.codec_context.decode2(packet)):
            result = target.codec_context.encode_subtitle(cue)
            result.time_base, result.duration = packet.time_base, packet.duration
            result.pts = result.dts = packet.pts
            yield result

    return target, convert


class Tracks:
    """Each track is copied if the container takes it, or else converted. One with sound or text is never lost."""

    def __init__(
        self, clip: VideoClip, output: OutputContainer, picture: av.VideoStream, path: Path, encoding: Encoding
    ) -> None:
        self._clip, self._output, self._picture, self._path, self._encoding = clip, output, picture, path, encoding
        self._container: Container = container_for(path)
        self._routes: dict[int, tuple[Any, Carrier]] = {}
        self._waiting: av.Packet | None = None

    @contextmanager
    def carried(self) -> Iterator[None]:
        """Add the tracks to the output, and keep the source open for `copy_until`."""
        with open_container(self._clip.path) as source:
            main = main_stream(source, self._clip.path)
            self._output.metadata.update(_tags(source.metadata))
            self._picture.metadata.update(_tags(main.metadata))
            self._picture.disposition = main.disposition
            self._copy_chapters(source)
            for stream in source.streams:
                if stream is not main:
                    self._route(stream)
            for stream in source.streams:
                stream.discard = Discard.default if stream.index in self._routes else Discard.all
            self._packets = self._timed(source)
            yield

    def copy_until(self, time: Fraction | float) -> None:
        """Write the packets that are due by `time`, in seconds, so that the file is interleaved."""
        while (packet := self._waiting or next(self._packets, None)) is not None:
            if packet.dts is not None and packet.dts * packet.time_base > time:
                self._waiting = packet
                return
            self._waiting = None
            assert packet.stream is not None
            target, carry = self._routes[packet.stream.index]
            try:
                results = list(carry(packet))
            except av.InvalidDataError:  # as at the start of a broadcast recording; the rest stays in step
                log.warning("Skipped a damaged packet in %s of %s.", _describe(packet.stream), self._clip.name)
                continue
            for result in results:
                result.stream = target
                self._output.mux(result)

    def _timed(self, source: InputContainer) -> Iterator[av.Packet]:
        """The packets to carry, on the clock of the frames."""
        if not self._routes:
            return
        origin = self._clip.origin
        clocks = {index: Clock(origin) for index in self._routes}
        for packet in source.demux([source.streams[index] for index in self._routes]):
            stream, tick = packet.stream, packet.time_base
            assert stream is not None
            stamp = packet.pts if packet.dts is None else packet.dts
            if not packet.size:
                if stamp is None:
                    yield packet
                continue
            if packet.is_discard and ((stamp or 0) >= 0 or not self._hides_lead_in(stream, -(stamp or 0) * tick)):
                continue  # outside the source's edit list
            if stream.type == "subtitle":  # cues may start together
                moved = (stamp or 0) - round(origin / tick)
            else:
                duration = max(packet.duration or 0, 2) * tick
                moved = round(clocks[stream.index].time(None if stamp is None else stamp * tick, duration) / tick)
            delay = 0 if packet.pts is None or stamp is None else packet.pts - stamp
            packet.dts, packet.pts = moved, moved + delay
            yield packet

    def _hides_lead_in(self, stream: Any, seconds: Fraction) -> bool:
        """Whether a packet from that long before the start, which primes a decoder, can be passed on unplayed."""
        converted = _codec_name(self._routes[stream.index][0]) != _codec_name(stream)
        if converted or stream.type == "video" or self._container.muxer in ("mp4", "mov"):
            return True
        # Matroska states a codec delay, and players skip that much whether or not we kept it.
        return stream.type == "audio" and seconds * stream.codec_context.rate <= stream.codec_context.initial_padding

    def _copy_chapters(self, source: InputContainer) -> None:
        chapters = source.chapters()
        for chapter in chapters:
            shift = round(self._clip.origin / (chapter["time_base"] or 1))
            chapter["start"], chapter["end"] = (max(chapter[key] - shift, 0) for key in ("start", "end"))
        self._output.set_chapters(chapters)

    def _ways(self, stream: Any) -> Iterator[Callable[[OutputContainer], tuple[Any, Carrier]]]:
        """The ways to carry a track, best first."""
        container = self._container
        native = container.muxer != "mp4" or stream.type != "audio" or _codec_name(stream) in _MP4_AUDIO
        if stream.type == "data" and stream.name is None:  # FFmpeg would write it without its description
            return
        if native and container.audio:
            yield lambda output: _copy(stream, output)
        audio = container.lossless_audio if self._encoding.lossless else container.audio
        if stream.codec_context and stream.type == "audio" and audio:
            yield lambda output: _convert_audio(stream, output, audio)
        if stream.codec_context and stream.type == "subtitle" and (text := container.subtitles):
            yield lambda output: _convert_subtitles(stream, output, text)

    def _works(self, way: Callable[[OutputContainer], object]) -> bool:
        """Only the muxer knows all its rules, so ask it to write a header."""
        try:
            with av.open(io.BytesIO(), "w", self._container.muxer) as trial:
                way(trial)
                trial.start_encoding()
        except ValueError, av.FFmpegError:
            return False
        return True

    def _route(self, stream: Any) -> None:
        if stream.type == "data" and "timecode" in stream.metadata:
            self._picture.metadata.setdefault("timecode", stream.metadata["timecode"])  # the muxer rebuilds the track
            return
        if stream.type == "data" and stream.name == "bin_data" and stream.discard == Discard.all:
            return  # QuickTime's chapter titles, which come with the chapters
        what = f"{_describe(stream)} of {self._clip.name}"
        way = next(filter(self._works, self._ways(stream)), None)
        if way is None:
            cover = stream.disposition & Disposition.attached_pic
            if stream.type in ("audio", "subtitle", "video") and not (cover or self._encoding.drop_tracks):
                hint = "Pass" if self._container.muxer == "matroska" else "Write a .mkv, or pass"
                raise PixmendError(f"{self._path.name} cannot hold {what}. {hint} --drop-tracks to leave it out.")
            log.warning("%s cannot hold %s, so it is left out.", self._path.name, what)
            return
        target, _ = self._routes[stream.index] = way(self._output)
        target.metadata.update(_tags(stream.metadata))
        if target.type != "attachment":
            target.disposition = stream.disposition
            if _codec_name(target) != _codec_name(stream):
                log.info("Converting %s to %s for %s.", what, _codec_name(target), self._path.name)
