"""The figures of docs/unroll.md: `python benchmarks/unroll.py [quality] [readout]`."""

import logging
import sys
from statistics import fmean

import numpy as np

import pixmend
from harness import shared
from pixmend.media.clip import ArrayClip
from pixmend.tasks.unroll.config import Simulation
from pixmend.tasks.unroll.data import simulated_scene
from pixmend.tasks.unroll.footage.backdrops import Footage, load_footage
from pixmend.tasks.unroll.motion.readout import FALLBACK, guess_readout

HAND_HELD = Simulation(
    size=(240, 320), readout=(0.2, 1), exposure=(0, 0.2), motion=(0.005, 0.03), shake=(0.3, 1), still_chance=0
)


def stills() -> list[Footage]:
    folder = shared() / "data/sr/train"
    return [load_footage(path, folder, 1)[0] for path in sorted(folder.glob("bsds_[2-9]*"))]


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
    parts = {part.__name__: part for part in (quality, readout)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
