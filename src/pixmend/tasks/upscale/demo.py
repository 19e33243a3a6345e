"""The demo's data: the bundled photos, and one of them shrunk."""

import shutil
from pathlib import Path

from pixmend.contracts import Demo
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.media.samples import sample_photos
from pixmend.tasks.upscale.augment import shrink


def write_demo(folder: Path) -> Demo:
    photos = sample_photos()
    for name, path in photos.items():
        part = folder / ("val" if name == "astronaut" else "train")
        part.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, part / path.name)
    sample = folder / "small.png"
    PHOTO.write(Frame(shrink(PHOTO.read(photos["astronaut"]).pixels, 4)), sample)
    overrides = {"steps": 600, "validate_every": 200}
    return Demo("upscale/quick", folder / "train", folder / "val", sample, "upscaled.png", overrides)
