"""The figures of docs/unroll.md: `python benchmarks/unroll.py [quality] [solver] [jcd] [readout]`."""

import logging
import runpy
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np

import pixmend
from harness import PIXMEND, REFERENCE_RATE, Timer, matrix_rate, measure, shared
from pixmend.inference.runner import run
from pixmend.media.clip import ArrayClip
from pixmend.media.video import write_video
from pixmend.ops.resize import resize
from pixmend.tasks.unroll import TASK
from pixmend.tasks.unroll.config import Simulation
from pixmend.tasks.unroll.data import simulated_scene
from pixmend.tasks.unroll.footage import Footage, load_footage
from pixmend.tasks.unroll.readout import FALLBACK, guess_readout

HAND_HELD = Simulation(
    size=(240, 320), readout=(0.2, 1), exposure=(0, 0.2), motion=(0.005, 0.03), shake=(0.3, 1), still_chance=0
)


def stills() -> list[Footage]:
    folder = shared() / "data/sr/train"
    return [load_footage(path, folder, 1)[0] for path in sorted(folder.glob("bsds_[2-9]*"))]


def shaky_clip(size: tuple[int, int], count: int) -> list[np.ndarray]:
    clip = simulated_scene(stills()[0], HAND_HELD.model_copy(update={"size": (480, 640)}), count).clip
    return [resize(frame.pixels, size, "cubic") for frame in clip]


def quality() -> None:
    """The solver on the real frames that have a truth, given their ratios."""
    rows = []
    for scene in sorted({path.parent for path in (shared() / "data/shutter").glob("*/*_global_middle.png")}):
        readout = 0.415 if scene.name.startswith("bsrsc") else 1
        ours, nothing = (pixmend.evaluate("unroll", scene, model, readout=readout).items for model in (None, "nothing"))
        for name in ours:
            rows.append([*nothing[name].values(), *ours[name].values()])
            print("{:26} nothing {:.2f} / {:.3f}   solver {:.2f} / {:.3f}".format(name, *rows[-1]))
    print("{:26} nothing {:.2f} / {:.3f}   solver {:.2f} / {:.3f}".format("mean", *np.mean(rows, 0)))


def solver() -> None:
    """Frames a second in memory, and from file to file with start-up."""
    for size, count in (((480, 640), 60), ((1080, 1920), 20)):
        frames = shaky_clip(size, count)
        clip = ArrayClip(frames)
        with Timer() as timer:
            for _ in run(TASK.predictor(None, TASK.options(readout=0.8), clip), clip):
                pass
        with tempfile.TemporaryDirectory() as folder:
            write_video(frames, source := Path(folder, "in.mp4"))
            cost = measure([*PIXMEND, "unroll", source, "-o", Path(folder, "out.mp4"), "--readout", 0.8])
        print(f"{size[1]}x{size[0]}: {count / timer.seconds:.1f} frames/s; the command, on {count} frames: {cost}")


def jcd() -> None:
    """Seconds for each frame along a clip, once the first is done."""
    import torch

    weights = runpy.run_path(str(shared() / "reference/weights.py"))["state_dict"](shared() / "reference/jcd")
    clip, options = ArrayClip(shaky_clip((480, 640), 5)), TASK.options()
    with tempfile.TemporaryDirectory() as folder:
        torch.save(weights, path := Path(folder, "jcd.pth"))
        results = run(TASK.predictor(pixmend.load(path, device="cpu").network(options), options, clip), clip)
        next(results)
        with Timer() as timer:
            for _ in range(3):
                next(results)
    print(f"JCD at 640x480: {timer.seconds / 3:.2f} s a frame")


def readout() -> None:
    """The estimate on simulated hand-held clips of 48 frames, and of their first 12."""
    logging.disable()
    misses: dict[int, list[float]] = {48: [], 12: []}
    declined = dict.fromkeys(misses, 0)
    for footage in stills():
        scene = simulated_scene(footage, HAND_HELD, 48)
        frames = [frame.pixels for frame in scene.clip]
        for count, errors in misses.items():
            guess = guess_readout(ArrayClip(frames[:count]), "down")
            errors.append(abs(guess - scene.options["readout"]))
            declined[count] += guess is FALLBACK
    for count, errors in misses.items():
        print(
            f"{count} frames: {sum(error <= 0.1 for error in errors)} of {len(errors)} within 0.1, mean miss "
            f"{fmean(errors):.3f}, worst {max(errors):.2f}; {declined[count]} fell back to {FALLBACK}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, solver, jcd, readout)}
    print(f"Matrix rate: {matrix_rate():.0f} GFLOP/s (targets assume {REFERENCE_RATE})")
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
