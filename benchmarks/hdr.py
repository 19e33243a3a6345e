"""Time and memory of whole `pixmend hdr` commands: `python benchmarks/hdr.py [CASE]...`."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from harness import PIXMEND, PYTHON, REFERENCE_RATE, matrix_rate, measure, shared
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.media.radiance import RADIANCE, scene_light
from pixmend.ops.resize import resize
from pixmend.tasks.hdr.cameras import at_test_exposure, photograph

CASES = {  # input height, whether SR-iTMO runs, scale, and the target in seconds and megabytes
    "gain-1k": (512, False, 1, None),
    "gain-8k": (4096, False, 1, (20, 3000)),
    "sritmo-4k": (512, True, 4, (60, 2000)),
    "sritmo-8k": (512, True, 8, None),
}


def write_photo(path: Path, height: int) -> Path:
    """A real panorama. Enlarged ones get grain, or their results would compress too easily."""
    light = scene_light(RADIANCE.read(shared() / "data/hdr/train/workshop.exr"))
    photo = resize(photograph(at_test_exposure(light)), (height, 2 * height), "cubic")
    if height > len(light):
        photo -= np.minimum(photo, np.random.default_rng(0).integers(6, size=photo.shape, dtype=np.uint8)) * (
            photo < 255
        )
    PHOTO.write(Frame(photo), path)
    return path


def main(names: list[str], folder: Path) -> None:
    rate = matrix_rate()
    print(f"Matrix rate: {rate:.0f} GFLOP/s")
    checkpoint = folder / "sritmo.pth"
    if any(CASES[name][1] for name in names):
        measure([*PYTHON, shared() / "reference/weights.py", "sritmo", checkpoint])
    tiny = write_photo(folder / "tiny.jpg", 128)
    for name in names:
        height, sritmo, scale, target = CASES[name]
        options = ["-o", folder / "out.exr", "--overwrite", "--scale", scale, *["--model", checkpoint] * sritmo]
        first = measure([*PIXMEND, "hdr", tiny, *options])  # converts the model, if it is not cached yet
        cost = measure([*PIXMEND, "hdr", write_photo(folder / "in.jpg", height), *options])
        aim = f"; target {target[0] * REFERENCE_RATE / rate:.1f} s, {target[1]} MB" if target else ""
        print(f"{name}: {cost}{aim} (a first, small job took {first.seconds:.1f} s)", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or list(CASES), Path(scratch))
