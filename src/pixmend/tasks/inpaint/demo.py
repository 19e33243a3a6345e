"""Small clips for the demo, filmed by panning across the sample photos."""

from pathlib import Path

import cv2
import numpy as np

from pixmend.contracts import Demo
from pixmend.media.photo import PHOTO
from pixmend.media.samples import sample_photos
from pixmend.media.video import write_video
from pixmend.ops.resize import resize

SIZE = 120, 216
FRAMES = 20


def _pan(path: Path) -> list[np.ndarray]:
    photo = PHOTO.preview(PHOTO.read(path).pixels)
    width = SIZE[1] + 3 * FRAMES
    scene = resize(photo, (round(len(photo) * width / photo.shape[1]), width), "area")
    return [scene[20 + i : 20 + i + SIZE[0], 3 * i : 3 * i + SIZE[1]].copy() for i in range(FRAMES)]


def write_demo(folder: Path) -> Demo:
    """The sample is a clip in which a ball crosses a scene, to be tracked from a box around it."""
    clips = {name: _pan(path) for name, path in sample_photos().items()}
    for name, frames in clips.items():
        write_video(frames, folder / ("val" if name == "coffee" else "train") / f"{name}.mp4")
    for index, frame in enumerate(clips["coffee"]):
        cv2.circle(frame, (40 + 6 * index, 60), 14, (40, 110, 255), cv2.FILLED)
    write_video(clips["coffee"], folder / "ball.mp4")
    overrides = {"steps": 150, "validate_every": 75, "data.size": [64, 112]}
    options = {"box": (20, 40, 40, 40), "track": True}
    return Demo(
        "inpaint/small", folder / "train", folder / "val", folder / "ball.mp4", "inpainted.mp4", overrides, options
    )
