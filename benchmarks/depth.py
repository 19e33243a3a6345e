"""Speed of `depth`: `python benchmarks/depth.py [command] [rooms] [s2net]`."""

import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path

import harness

PHOTO = harness.shared() / "data/depth/rgb_only/church_meeting_room.jpg"


def command(folder: Path) -> None:
    """The whole command with the built-in model, once its graph is cached."""
    from PIL import Image

    large = folder / "large.jpg"
    Image.open(PHOTO).resize((8192, 4096)).save(large)
    jobs = {f"1024x512 to {suffix}": (PHOTO, suffix) for suffix in (".exr", ".png", ".ply")}
    jobs["8192x4096 to .exr"] = large, ".exr"
    commands = {
        name: [*harness.PIXMEND, "depth", source, "-o", folder / f"depth{suffix}", "--overwrite", "--device", "cpu"]
        for name, (source, suffix) in jobs.items()
    }
    print(f"first run: {harness.measure(next(iter(commands.values())))}")
    for name, cost in harness.side_by_side(commands).items():
        print(f"{name}: {cost}")


def rooms(folder: Path) -> None:
    from pixmend.tasks.depth.rooms import Rooms

    supply = Rooms()
    supply[0]
    started = time.process_time()
    for index in range(50):
        supply[index]
    print(f"a room at 320x160: {(time.process_time() - started) / 50 * 1000:.0f} ms of one core")


def s2net(folder: Path) -> None:
    """Swin-B at 1024x512, from picture to depth map, with the model loaded."""
    import torch

    import pixmend

    reference = harness.shared() / "reference"
    weights = runpy.run_path(str(reference / "weights.py"))["state_dict"](reference / "s2net_swin")
    torch.save(weights, folder / "s2net.pth")
    del weights
    estimate, seconds = pixmend.load(folder / "s2net.pth", device="cpu"), []
    for _ in range(4):
        with harness.Timer() as timer:
            estimate(PHOTO)
        seconds.append(timer.seconds)
    print(f"S2Net, Swin-B: {statistics.median(seconds[1:]):.2f} s a picture, after {seconds[0]:.1f} s for the first")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (command, rooms, s2net)}
    print(f"{harness.matrix_rate():.0f} GFLOP/s")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
