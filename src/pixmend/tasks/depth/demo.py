"""The demo's data: rendered rooms."""

from pathlib import Path

from pixmend.contracts import Demo
from pixmend.tasks.depth.rooms import write_rooms


def write_demo(folder: Path) -> Demo:
    write_rooms(folder / "train", 200, seed=0, height=64)
    write_rooms(folder / "val", 8, seed=1, height=128)
    sample = folder / "val" / "1-000000_rgb.jpg"
    overrides = {"steps": 250, "validate_every": 125, "checkpoint_every": 125}
    return Demo("depth/tiny", folder / "train", folder / "val", sample, "cloud.ply", overrides, {"preview": True})
