"""How soon `upscale/quick` reaches what BasicSR learns in five minutes."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import pixmend
from harness import PEERS, PIXMEND, PYTHON, Cost, Row, measure, shared
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.ops.colour import to_rgb
from pixmend.tasks.upscale.augment import shrink

BASICSR = [*PYTHON, PEERS / "basicsr_script.py"]
SECONDS, STOCK_RATE = 300, 2e-4
TRIAL_RATES = 5e-4, 1e-3, 2e-3, 4e-3
STEPS = 50, 100, 200, 400, 800, 1200, 1600, 2400, 3200, 4800


def write_pairs(folder: Path) -> None:
    """Every eighth training picture is kept for scoring."""
    for index, path in enumerate(sorted((shared() / "data/sr/train").iterdir())):
        sharp = to_rgb(PHOTO.read(path).pixels)
        sharp = sharp[: sharp.shape[0] // 4 * 4, : sharp.shape[1] // 4 * 4]
        for kind, pixels in (("HR", sharp), ("LR", shrink(sharp, 4))):
            target = folder / ("train" if index % 8 else "held") / kind / f"{path.stem}.png"
            target.parent.mkdir(parents=True, exist_ok=True)
            PHOTO.write(Frame(pixels), target)


def score(folder: Path, model: Path) -> float:
    return pixmend.evaluate("upscale", folder / "held", model).mean["psnr"]


def basicsr(folder: Path, seconds: float, seed: int, rate: float) -> tuple[Cost, float]:
    """Its cost, and the better PSNR of its last weights and their average."""
    out = folder / f"basicsr-{seconds}-{seed}-{rate}"
    cost = measure([*BASICSR, folder / "train", out, seconds, seed, rate])
    return cost, max(score(folder, out / name) for name in ("raw.pth", "average.pth"))


def race(folder: Path, seed: int, rate: float, label: str) -> Row:
    """Ours is the first of ever longer runs to get there, each a whole command with nothing cached."""
    theirs, goal = basicsr(folder, SECONDS, seed, rate)
    for steps in STEPS:
        for used in (folder / "run", Path(os.environ["PIXMEND_CACHE"], "data")):
            shutil.rmtree(used, ignore_errors=True)
        command = [*PIXMEND, "train", "upscale/quick", "--data", folder / "train", "--out", folder / "run"]
        ours = measure([*command, f"steps={steps}", f"seed={seed}", "holdout=0", "--device", "cpu"])
        if (reached := score(folder, folder / "run")) >= goal:
            break
    work = f"`upscale/quick`, seed {seed}: {reached:.2f} dB in {steps} steps"
    return Row(work, ours, peer=f"BasicSR, {label} rate {rate:g}: {goal:.2f} dB", peer_cost=theirs)


def learning(folder: Path) -> Iterator[Row]:
    write_pairs(folder)
    for seed in range(3):
        yield race(folder, seed, STOCK_RATE, "stock")
    best = max(TRIAL_RATES, key=lambda rate: basicsr(folder, SECONDS / 6, 0, rate)[1])
    yield race(folder, 0, best, "tuned")
