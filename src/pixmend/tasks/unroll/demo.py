"""The demo's data: stills to train on, and a shaky clip filmed from another."""

import shutil
from pathlib import Path

from pixmend.contracts import Demo
from pixmend.media.samples import sample_photos
from pixmend.media.video import write_video
from pixmend.tasks.unroll.data import SCORED, simulated_scene
from pixmend.tasks.unroll.footage.backdrops import load_footage


def write_demo(folder: Path) -> Demo:
    for name, path in sample_photos().items():
        part = folder / ("val" if name == "astronaut" else "train")
        part.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, part / path.name)
    [footage] = load_footage(folder / "val/astronaut.webp", folder / "val", 1)
    hand_held = SCORED.model_copy(update={"motion": (0.04, 0.04), "shake": (1, 1), "layers": 0})
    sample = folder / "wobbly.mp4"
    write_video(simulated_scene(footage, hand_held, 16).clip, sample, fps=15)
    overrides = {"steps": 120, "validate_every": 60}
    return Demo("unroll/quick", folder / "train", folder / "val", sample, "unrolled.mp4", overrides)
