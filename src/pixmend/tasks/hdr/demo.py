"""The demo's data: made-up skies and rooms, and a photo of one."""

from pathlib import Path

from pixmend.contracts import Demo
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.ops.colour import photograph
from pixmend.tasks.hdr.scenes.cameras import at_test_exposure
from pixmend.tasks.hdr.scenes.procedural import panorama, write_panoramas


def write_demo(folder: Path) -> Demo:
    train, val = write_panoramas(folder / "train", range(4, 28)), write_panoramas(folder / "val", range(4))
    sample = folder / "sunny.png"
    PHOTO.write(Frame(photograph(at_test_exposure(panorama(0, 512)))), sample)
    overrides = {"steps": 400, "validate_every": 200, "checkpoint_every": 200, "log_every": 50}
    return Demo("hdr/tiny", train, val, sample, "sunny.exr", overrides, {"preview": True})
