"""Speed, memory and tracking of `pixmend inpaint`: python benchmarks/inpaint.py [speed] [memory] [tracking]"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np

import harness
from pixmend.media.clip import open_clip
from pixmend.media.mask import open_masks
from pixmend.media.video import write_video
from pixmend.tasks.inpaint.tracking import Tracker

VIDEO = harness.shared() / "data/video"
STILL_MASK = "--mask", VIDEO / "eval_masks/stationary.png"


def report(label: str, frames: int, source: Path, scratch: Path, *options: object) -> harness.Cost:
    """The whole command, with start-up, decoding and encoding."""
    cost = harness.measure([*harness.PIXMEND, "inpaint", source, "-o", scratch / "out.mp4", "--overwrite", *options])
    print(f"{label}: {cost}, {frames / cost.seconds:.1f} frames/s")
    return cost


def speed(scratch: Path) -> None:
    print(f"Matrix rate: {harness.matrix_rate():.0f} GFLOP/s")
    report("432x240, 96x96 hole", 80, VIDEO / "davis/JPEGImages/bmx-trees", scratch, *STILL_MASK)
    tenth = "--box", "660,370,608,342"
    report("1080p, a tenth masked", 81, VIDEO / "clips/bird_1080p.mp4", scratch, *tenth)


def memory(scratch: Path) -> None:
    """One scene of any length, made by playing a clip back and forth."""
    frames = [frame.pixels for frame in open_clip(VIDEO / "davis/JPEGImages/bmx-trees")]
    costs = []
    for count in (150, 1500):
        write_video(itertools.islice(itertools.cycle(frames + frames[-2:0:-1]), count), scratch / "long.mp4")
        costs.append(report(f"432x240, {count} frames", count, scratch / "long.mp4", scratch, *STILL_MASK))
    print(f"Memory ratio: {costs[1].megabytes / costs[0].megabytes:.2f}")


def tracking(_: Path) -> None:
    """Mean IoU with the DAVIS masks after the first frame, all objects taken as one."""
    for folder in sorted((VIDEO / "davis/JPEGImages").iterdir()):
        clip = open_clip(folder)
        truths = [frame.pixels[..., 0] for frame in open_masks(VIDEO / "davis/Annotations" / folder.name)]
        tracker = Tracker(clip.first.pixels, truths[0])
        rows = [
            [(mask & truth).sum() / max((mask | truth).sum(), 1) for mask in (tracker.follow(frame), truths[0])]
            for frame, truth in itertools.islice(zip(clip, truths, strict=False), 1, None)
        ]
        tracked, still = np.mean(rows, axis=0)
        print(f"{folder.name}: IoU {tracked:.2f} tracked, {still:.2f} held still")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, memory, tracking)}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))
