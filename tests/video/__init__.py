"""Making and inspecting videos with PyAV alone, so that no answer comes from the code under test."""

import itertools
from dataclasses import dataclass, field, replace
from fractions import Fraction

import av
import numpy as np

import pixmend
from pixmend.contracts import Footprint, Options, Predictor
from pixmend.media.photo import PHOTO
from pixmend.tasks.upscale.task import Upscale
from support import photo

EXACT = av.video.reformatter.Interpolation(0x46004)  # bicubic, full chroma, accurate rounding


class Same(Predictor):
    """Gives each frame back, and its negative as an extra."""

    def __init__(self, footprint=None, watch=lambda window: None):
        self.footprint, self.watch = footprint or Footprint(), watch

    def predict(self, window, region):
        self.watch(window)
        return [region.trim(region.take(window.frames[index].pixels)) for index in window.targets]

    def finish(self, result):
        return replace(result, extras={"negative": ~result.pixels} if result.pixels.dtype.kind == "u" else {})


def mender(predictor=None, *, temporal=False, output=PHOTO, extras=()):
    """A task without weights, which by default changes nothing."""

    class Extras(Options):
        def extras(self):
            return list(extras)

    class Copy(Upscale):
        options = Extras

        def default_model(self, options):
            return None

        def predictor(self, network, options, clip):
            return predictor or Same()

    Copy.temporal, Copy.output = temporal, output
    return pixmend.load(task=Copy())


def pan(count=10, height=48, width=64):
    wide = photo(height, width + 2 * count)
    return [wide[:, 2 * index : 2 * index + width].copy() for index in range(count)]


def make_video(path, frames=None, *, times=None, codec="libx264", layout="yuv420p", tracks=(), prepare=None, **muxing):
    """25 frames a second unless `times` are given. Each of `tracks` adds a stream and returns its packets."""
    frames = pan() if frames is None else frames
    tick = Fraction(1, 25 if path.suffix in (".avi", ".mpg") else 1000)
    with av.open(str(path), "w", container_options=muxing) as output:
        options = {"crf": "10"} if codec.startswith("lib") else {}
        stream = output.add_stream(codec, 25, options, time_base=tick, pix_fmt=layout, thread_count=1)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if prepare:
            prepare(output, stream)
        packets = [track(output) for track in tracks]
        output.start_encoding()
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[2] == 4 else "rgb24")
            frame = frame.reformat(format=layout, interpolation=EXACT)
            frame.pts, frame.time_base = round((times[index] if times else index / 25) / tick), tick
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
        for packet in itertools.chain(*packets):
            output.mux(packet)
    return path


def beep(codec="aac", *, start=0.0, at=0.2, rate=48_000, layout="stereo"):
    """Half a second of sound from `start`, silent until `at`."""

    def add(output):
        stream = output.add_stream(codec, rate, layout=layout, time_base=Fraction(1, rate))
        stream.metadata["language"] = "fin"

        def packets():
            seconds = start + np.arange(rate // 2) / rate - at
            wave = (np.sin(2 * np.pi * 1000 * seconds) * (seconds >= 0) / 2).astype(np.float32)
            frame = av.AudioFrame.from_ndarray(np.tile(wave, (stream.codec_context.channels, 1)), "fltp", layout)
            frame.rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start * rate)
            yield from stream.encode(frame) + stream.encode(None)

        return packets()

    return add


def packets_of(stream, *timed):
    """Packets from (milliseconds, duration, bytes)."""
    for start, duration, data in timed:
        packet = av.Packet(data)
        packet.stream, packet.time_base = stream, Fraction(1, 1000)
        packet.pts, packet.dts, packet.duration = start, start, duration
        yield packet


def subtitles(output):
    stream = output.add_mux_stream("subrip", time_base=Fraction(1, 1000))
    stream.metadata["language"] = "fra"
    return packets_of(stream, (40, 100, "Déjà <i>vu</i>".encode()), (200, 150, b"two\nlines"))


@dataclass
class Sound:
    codec: str
    language: str
    start: float
    rate: int
    wave: np.ndarray

    @property
    def onset(self):
        return self.start + np.argmax(np.abs(self.wave) > 0.2) / self.rate

    @property
    def tone(self):
        return np.abs(np.fft.rfft(self.wave, self.rate * 2)).argmax() / 2


@dataclass
class Seen:
    """What a player gets. The times of sound and cues count from the first frame."""

    frames: list
    codec: str
    aspect: Fraction
    duration: float
    sounds: list = field(default_factory=list)
    texts: list = field(default_factory=list)

    @property
    def times(self):
        return [frame.time - self.frames[0].time for frame in self.frames]

    def rgb(self, index):
        """In 0..1."""
        frame = self.frames[index]
        if frame.format.components[0].bits > 8:
            return frame.to_ndarray(format="rgb48le") / 65535
        return frame.to_ndarray(format="rgb24", interpolation=EXACT) / 255


def play(path):
    with av.open(str(path)) as source:
        video = source.streams.video[0]
        decoded = {stream.index: [] for stream in source.streams}
        for packet in source.demux():
            if packet.stream.type == "subtitle":
                for cue in packet.decode() if packet.size else []:
                    span = [float(value * packet.time_base) for value in (packet.pts, packet.duration)]
                    decoded[packet.stream.index].append((*span, cue.dialogue.decode()))
            elif packet.stream is video or packet.stream.type == "audio":
                decoded[packet.stream.index] += packet.decode()
        frames = decoded[video.index]
        zero = frames[0].time
        end = video.duration * video.time_base if video.duration else None
        if end is None:
            end = frames[-1].time + frames[-1].duration * video.time_base - zero
        seen = Seen(frames, video.codec_context.codec.canonical_name, video.sample_aspect_ratio or 1, float(end))
        for stream in source.streams.audio:
            parts, mono = decoded[stream.index], av.AudioResampler("fltp")
            wave = np.concatenate([piece.to_ndarray()[0] for part in parts for piece in mono.resample(part)])
            name = stream.codec_context.codec.canonical_name
            seen.sounds.append(Sound(name, stream.language, parts[0].time - zero, parts[0].rate, wave))
        for stream in source.streams.subtitles:
            cues = [(round(start - zero, 3), round(span, 3), text) for start, span, text in decoded[stream.index]]
            seen.texts.append((stream.language, [cue for cue in cues if cue[2]]))
        return seen


def psnr(first, second):
    return -10 * np.log10(1e-12 + np.mean((np.asarray(first, float) - second) ** 2))
