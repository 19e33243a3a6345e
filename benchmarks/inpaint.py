"""The tracking figures of docs/inpaint.md."""

import itertools

import numpy as np

from harness import shared
from pixmend.media.clip import open_clip
from pixmend.media.mask import open_masks
from pixmend.tasks.inpaint.holes.tracking import Tracker

VIDEO = shared() / "data/video"


def tracking() -> None:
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
    tracking()
