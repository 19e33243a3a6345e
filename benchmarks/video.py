"""The video pipeline with a predictor that changes nothing: speed against bare PyAV, memory, fidelity and cuts."""

import itertools
import sys
import tempfile
from functools import partial
from pathlib import Path

import av
import numpy as np

from harness import PYTHON, Timer, matrix_rate, measure, shared
from pixmend.machine import cores, keep_freed_memory

_JOB = """
import sys
from pathlib import Path
sys.path[0] = sys.argv[1]
from video import keep_freed_memory, ours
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
        old.thread_type, old.thread_count = "AUTO", cores()
        codec = Encoding().choose(output, (old.height, old.width), np.zeros((1, 1, 3), np.uint8))
        new = writer.add_stream(codec.encoder, old.average_rate, Encoding().encoder_options(codec))
        new.width, new.height, new.time_base = old.width, old.height, old.time_base
        new.codec_context.time_base = old.time_base
        new.thread_type, new.thread_count = "AUTO", encoder_threads()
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


def speed(clips: Path, scratch: Path) -> None:
    methods = {"bare": bare, "bare with arrays": partial(bare, arrays=True), "ours": ours}
    for name in ("parkour_city.mp4", "big_buck_bunny.mp4", "bird_1080p.mp4"):
        times = {method: [] for method in methods}
        for _, method in itertools.product(range(3), methods):
            with Timer() as timer:
                methods[method](clips / name, scratch / f"{method}.mp4")
            times[method].append(timer.seconds)
        count, score = fidelity(clips / name, scratch / "ours.mp4")
        rates = {method: count / np.median(seconds) for method, seconds in times.items()}
        shown = (f"{method} {rate:.0f} frames/s ({rates['ours'] / rate:.0%})" for method, rate in rates.items())
        print(f"{name}: {', '.join(shown)}; {score:.1f} dB")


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


def memory(clips: Path, scratch: Path) -> None:
    peaks = []
    for times in (1, 10):
        repeat(clips / "big_buck_bunny.mp4", times, scratch / f"{times}.mp4")
        peaks.append(
            measure(
                [*PYTHON, "-c", _JOB, Path(__file__).parent, scratch / f"{times}.mp4", scratch / "out.mp4"]
            ).megabytes
        )
    print(f"720p, two frames of context: {peaks[0]:.0f} MB; ten times the frames: {peaks[1]:.0f} MB")


def cuts(clips: Path, _: Path) -> None:
    from pixmend.media.clip import open_clip
    from pixmend.media.cuts import mark_cuts

    for name, count in (("bikes.mp4", 250), ("snow_car.mp4", 100), ("bird_1080p.mp4", 20)):
        frames = list(itertools.islice(open_clip(clips / name), count))
        with Timer() as timer:
            found = [frame.index for frame in mark_cuts(frames) if frame.cut]
        print(f"{name}: cuts at {found}, {timer.seconds / count * 1000:.1f} ms a frame")


if __name__ == "__main__":
    keep_freed_memory()  # as the command line does
    parts = {part.__name__: part for part in (speed, memory, cuts)}
    if not sys.argv[1:]:
        print(f"{matrix_rate():.0f} GFLOP/s")
    with tempfile.TemporaryDirectory() as folder:
        for chosen in sys.argv[1:] or parts:
            parts[chosen](shared() / "data/video/clips", Path(folder))
