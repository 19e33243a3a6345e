"""Sliding windows over a stream of frames."""

from collections.abc import Iterable, Iterator

from pixmend.contracts import Window
from pixmend.media.frame import Frame


def windows(frames: Iterable[Frame], context: int, chunk: int) -> Iterator[Window]:
    """Make each frame a target once, in order, with up to `context` frames of its scene on each side."""
    held: list[Frame] = []
    done = 0  # how many of the held frames are only context now

    def drain(waiting: int) -> Iterator[Window]:
        nonlocal held, done
        while len(held) - done > waiting:
            stop = min(done + chunk, len(held))
            yield Window(held[: stop + context], range(done, stop))
            dropped = max(stop - context, 0)
            held, done = held[dropped:], stop - dropped

    for frame in frames:
        if frame.cut:
            yield from drain(0)
            held, done = [], 0
        held.append(frame)
        yield from drain(chunk + context - 1)
    yield from drain(0)
