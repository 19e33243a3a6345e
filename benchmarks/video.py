"""The video pipeline with a predictor that changes nothing: speed against bare PyAV, fidelity and memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np

from harness import PYTHON, Row, in_turn, measure, shared
from pixmend.machine import cores

_JOB = """
import sys
from pathlib import Path
sys.path[0] = sys.argv[1]
from pixmend.machine import keep_freed_memory
from video import ours
keep_freed_memory()
ours(*map(Path, sys.argv[2:]), context=2)
"""


def through_rgb(frame: av.VideoFrame) -> av.VideoFrame:
    """The least that any PyAV script does to get at the pixels, with swscale's fast and inexact defaults."""
    result = av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"), "rgb24")
    result.pts, result.time_base = frame.pts, frame.time_base
    return result


def bare(source: Path, output: Path, arrays: bool = False) -> None:
    """Decode and encode with our settings and threads. Sound is copied; frames stay Y'CbCr unless made `arrays`."""
    from pixmend.media.video import Encoding
    from pixmend.media.video.writing import encoder_threads

    with av.open(source) as reader, av.open(output, "w") as writer:
        old = reader.streams.video[0]
        decoder = old.codec_context
        decoder.thread_type, decoder.thread_count = "AUTO", cores()
        codec = Encoding().choose(output, (decoder.height, decoder.width), np.zeros((1, 1, 3), np.uint8))
        new = writer.add_stream(codec.encoder, old.average_rate, Encoding().encoder_options(codec))
        encoder = new.codec_context
        encoder.width, encoder.height = decoder.width, decoder.height
        new.time_base = encoder.time_base = old.time_base
        encoder.thread_type, encoder.thread_count = "AUTO", encoder_threads()
        sounds = {stream: writer.add_stream_from_template(stream) for stream in reader.streams.audio}
        for packet in reader.demux(old, *sounds):
            if packet.stream is old:
                for frame in packet.decode():
                    frame.pict_type = 0  # or the source's choice would bind the encoder
                    writer.mux(new.encode(through_rgb(frame) if arrays else frame))
            elif packet.size:
                packet.stream = sounds[packet.stream]
                writer.mux(packet)
        writer.mux(new.encode(None))


def ours(source: Path, output: Path, context: int = 0) -> None:
    from pixmend.contracts import Footprint, Predictor, Region, Window
    from pixmend.inference.jobs import Job
    from pixmend.inference.outputs import Outputs
    from pixmend.media.photo import PHOTO

    class Same(Predictor):
        footprint = Footprint(context=context)

        def predict(self, window: Window, region: Region) -> list[np.ndarray]:
            return [window.frame.pixels]

    Job(lambda _: Same(), Outputs(PHOTO, overwrite=True), temporal=True).run(source, output)


def fidelity(source: Path, output: Path) -> tuple[int, float]:
    """The number of frames, and the PSNR over all their Y'CbCr samples."""
    with av.open(source) as first, av.open(output) as second:
        pairs = zip(first.decode(video=0), second.decode(video=0), strict=True)
        errors = [np.mean((a.to_ndarray().astype(np.float32) - b.to_ndarray()) ** 2) for a, b in pairs]
    return len(errors), 10 * np.log10(255**2 / np.mean(errors))


def repeat(source: Path, times: int, output: Path) -> None:
    """The clip's packets, sound included, over and over."""
    with av.open(source) as reader, av.open(output, "w") as writer:
        streams = [writer.add_stream_from_template(stream) for stream in reader.streams]
        seconds = reader.duration / av.time_base
        for turn in range(times):
            with av.open(source) as again:
                for packet in (packet for packet in again.demux() if packet.size):
                    shift = round(turn * (seconds + 0.05) / packet.time_base)
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    packet.stream = streams[packet.stream.index]
                    writer.mux(packet)


def video(folder: Path) -> Iterator[Row]:
    clips, outputs = shared() / "data/video/clips", [folder / f"{number}.mp4" for number in range(3)]
    for name, size in (("parkour_city", "640×360"), ("big_buck_bunny", "1280×720"), ("bird_1080p", "1920×1080")):
        source, methods = clips / f"{name}.mp4", (ours, bare, partial(bare, arrays=True))
        mine, *theirs = in_turn(*map(partial, methods, [source] * 3, outputs, strict=True), rounds=3)
        count, score = fidelity(source, outputs[0])
        for peer, cost in zip(("PyAV in Y′CbCr", "PyAV through RGB"), theirs, strict=True):
            yield Row(f"{count} frames of {size}, at {score:.1f} dB", python=mine, peer=peer, peer_cost=cost)
    for times in (1, 10):
        repeat(clips / "big_buck_bunny.mp4", times, folder / "long.mp4")
        cost = measure([*PYTHON, "-c", _JOB, Path(__file__).parent, folder / "long.mp4", outputs[0]])
        yield Row(f"the 1280×720 clip × {times}, with two frames of context", cost)
