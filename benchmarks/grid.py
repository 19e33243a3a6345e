"""Each task's default method and CPU recipe: run, eval and a training step, small, usual and ten times that."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import inputs
from harness import PIXMEND, Row, measure, shared
from jobs import Eval, Run, Train, both_ways, training_step

PANORAMAS = (512, 256), (2048, 1024), (6480, 3240)
CLIPS = (320, 180, 10), (640, 360, 40), (1920, 1080, 44)


def _rows(jobs: Mapping[str, Run | Eval], folder: Path) -> Iterator[Row]:
    smallest = next(iter(jobs.values()))
    measure(smallest.command())  # a first use converts the model
    for work, job in jobs.items():
        yield both_ways(work, job, smallest, folder)


def _evals(
    task: str, folder: Path, items: Sequence[Sequence[Path]], counts: Sequence[int], kind: str, **options: Any
) -> Iterator[Row]:
    jobs = {f"eval, {count} × {kind}": Eval(task, inputs.linked(folder, items, count), options) for count in counts}
    return _rows(jobs, folder)


def _steps(recipe: str, data: Path, folder: Path, usual: int, lap: int, **keys: Any) -> Iterator[Row]:
    for size in (1, usual, 10 * usual):
        job = Train(recipe, data, folder / "run", {"batch_size": size, **keys}, max(lap * usual // max(size, usual), 2))
        yield training_step(f"step of `{recipe}`, batch {size}", job, folder)


def _clips(task: str, folder: Path, options: Any) -> Iterator[Row]:
    jobs = {
        f"run, {count} frames of {w}×{h}": Run(
            task, inputs.clip(folder, w, h, count), folder / "out.mp4", options(w, h)
        )
        for w, h, count in CLIPS
    }
    return _rows(jobs, folder)


def _panoramas(task: str, folder: Path, name: str) -> Iterator[Row]:
    sources = {f"run, {w}×{h} to EXR": inputs.photo(folder, w, h, ".jpg", name) for w, h in PANORAMAS}
    return _rows({work: Run(task, source, folder / "out.exr") for work, source in sources.items()}, folder)


def rooms(folder: Path) -> Path:
    measure([*PIXMEND, "rooms", "-o", folder / "rooms", "--count", 12])
    return folder / "rooms"


def upscale(folder: Path) -> Iterator[Row]:
    sources = {f"run, {w}×{h} PNG": inputs.photo(folder, w, h) for w, h in ((320, 180), (960, 540), (3040, 1710))}
    yield from _rows({work: Run("upscale", source, folder / "out.png") for work, source in sources.items()}, folder)
    photos = shared() / "data/sr/train"
    yield from _evals("upscale", folder, [[path] for path in sorted(photos.glob("bsds_*"))], (1, 14, 140), "481×321")
    yield from _steps("upscale/quick", photos, folder, usual=8, lap=20)


def unroll(folder: Path) -> Iterator[Row]:
    yield from _clips("unroll", folder, lambda *_: {"readout": 0.8})
    scene = [[shared() / "data/shutter/carla_carpark"]]
    yield from _evals("unroll", folder, scene, (1, 3, 30), "2 frames of 640×448", readout=1)
    yield from _steps("unroll/quick", shared() / "data/sr/train", folder, usual=4, lap=10)


def inpaint(folder: Path) -> Iterator[Row]:
    yield from _clips("inpaint", folder, lambda w, h: {"box": f"{w // 3},{h // 3},{w // 4},{h // 4}"})
    video = shared() / "data/video"
    clips = [[path] for path in sorted((video / "davis/JPEGImages").iterdir())]
    mask = video / "eval_masks/stationary.png"
    yield from _evals("inpaint", folder, clips, (1, 2, 20), "10 frames of 432×240", mask=mask, frames=10)
    yield from _steps("inpaint/small", video / "davis", folder, usual=4, lap=10)


def hdr(folder: Path) -> Iterator[Row]:
    yield from _panoramas("hdr", folder, "blue_photo_studio")
    scenes = shared() / "data/hdr/train"
    yield from _evals("hdr", folder, [[path] for path in sorted(scenes.glob("*.exr"))], (1, 3, 30), "1024×512")
    yield from _steps("hdr/gain", scenes, folder, usual=8, lap=8)


def depth(folder: Path) -> Iterator[Row]:
    yield from _panoramas("depth", folder, "church_meeting_room")
    pair = sorted((shared() / "data/depth/pairs").glob("pano3d*"))
    yield from _evals("depth", folder, [pair], (1, 3, 30), "1024×512")
    yield from _steps("depth/indoor", rooms(folder), folder, 12, 3, **{"model.pretrained": False, "data.ramp": [160]})
