"""The scoring rules of rolling-shutter benchmarks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from pixmend.contracts import Architecture, Example, Item, Predictor, Protocol, Region, Window
from pixmend.errors import PixmendError
from pixmend.files import atomic
from pixmend.media.frame import Frame, parse_size, show_size
from pixmend.media.video import Encoding
from pixmend.metrics.fidelity import SSIM_MARGIN, psnr, ssim
from pixmend.ops.colour import quantise, to_float, to_rgb
from pixmend.tasks.unroll.config import DataConfig
from pixmend.tasks.unroll.data import MadeClip, Scene, open_data

_LABELS = "input", "result", "truth"
_RATE = 10
_RED = 255, 0, 0


def _side_by_side(pictures: Iterable[np.ndarray]) -> np.ndarray:
    panels = [np.array(picture, order="C") for picture in pictures]
    scale = max(len(panels[0]) / 480, 0.4)
    corner = round(10 * scale), round(32 * scale)
    for panel, label in zip(panels, _LABELS, strict=True):
        cv2.putText(panel, label, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, _RED, max(round(2 * scale), 1), cv2.LINE_AA)
    return np.hstack(panels)


class Nothing(Predictor):
    def predict(self, window: Window, region: Region) -> Sequence[np.ndarray]:
        return [window.frame.pixels]


def _in_floats(scene: Scene) -> Scene:
    """The same scene in float32, so that its results arrive unrounded."""
    clip = scene.clip
    assert isinstance(clip, MadeClip)
    return replace(scene, clip=MadeClip(clip.name, clip.indices, lambda index: to_float(clip.make(index))))


def _as_scene(example: Example) -> Scene:
    """An item of the user's own data set has a truth for every frame, or for its middle one alone."""
    if isinstance(example, Scene):
        return example
    frames, truths = ([frame.pixels for frame in clip] for clip in (example.clip, example.truth))
    if len(truths) not in (1, len(frames)):
        raise PixmendError(f"{example.clip.name} has {len(frames)} frames, but {len(truths)} truths.")
    first = (len(frames) - len(truths)) // 2
    truth = MadeClip(example.name, range(first, first + len(truths)), lambda index: truths[index - first])
    return Scene(example.name, MadeClip(example.name, range(len(frames)), frames.__getitem__), truth)


class Benchmark(Protocol):
    """8-bit RGB with no border removed, one item a frame.

    `all` takes every frame that has a truth, and `interior` leaves out each clip's first and last.
    `published` also truncates results instead of rounding them, as JCD's authors did.
    """

    def __init__(self, name: Literal["all", "interior", "published"]) -> None:
        self.name = name
        self.metrics = {"psnr": "higher", "ssim": "higher", "lpips": "lower"}
        self.baselines = ("nothing",)

    def examples(self, data: Path, architecture: Architecture | None, options: Any) -> list[Scene]:
        lpips = None
        if options.lpips:
            from pixmend.metrics.lpips import Lpips

            lpips = Lpips(options.lpips)
        lmdb_size = parse_size(options.lmdb_size, "--lmdb-size")
        config = DataConfig().model_copy(update={"readout": options.readout, "lmdb_size": lmdb_size})
        scenes = [replace(scene, lpips=lpips) for scene in open_data(data, ("test", "valid", "val"), config).examples()]
        if options.readout is not None:
            scenes = [replace(scene, options={}) for scene in scenes]
        return list(map(_in_floats, scenes)) if self.name == "published" else scenes

    def baseline(self, name: str, example: Example) -> Predictor:
        return Nothing()

    def score(self, example: Example, results: Iterable[Frame]) -> Iterator[Item]:
        scene = _as_scene(example)
        truths = iter(scene.truth)
        truth, ends = next(truths, None), (0, (scene.clip.count or 0) - 1)
        for index, result in enumerate(results):
            if truth is not None and truth.index == index:
                if self.name == "all" or index not in ends:
                    yield self._item(scene, index, result, quantise(to_rgb(truth.pixels)))
                truth = next(truths, None)

    def record(self, example: Example, items: Iterable[Item], folder: Path, overwrite: bool) -> Iterable[Item]:
        """Pass one clip's items on, writing their pictures to a video in `folder` that is named for the first."""
        from pixmend.media.video.writing import VideoWriter

        with ExitStack() as stack:
            writer = None
            for item in items:
                frame = Frame(_side_by_side(item.pictures or ()))
                if writer is None:
                    draft = stack.enter_context(atomic(folder / f"{item.name}_comparison.mp4", overwrite))
                    writer = stack.enter_context(VideoWriter(draft, frame.size, frame.pixels, Encoding(fps=_RATE)))
                writer.write(frame)
                yield item

    def _item(self, scene: Scene, index: int, frame: Frame, truth: np.ndarray) -> Item:
        assert frame.source is not None
        result = to_rgb(frame.pixels)
        if self.name == "published" and result.dtype.kind == "f":
            result = (result * 255 + 1e-4).astype(np.uint8)  # the margin keeps whole levels whole
        result = quantise(result)
        if result.shape != truth.shape:
            raise PixmendError(f"{scene.name} is {show_size(result.shape)}, but its truth is {show_size(truth.shape)}.")
        scores = {"psnr": psnr(result, truth)}
        if min(truth.shape[:2]) > 2 * SSIM_MARGIN:
            scores["ssim"] = ssim(result, truth)
        if scene.lpips:
            scores["lpips"] = scene.lpips(result, truth)
        pictures = quantise(to_rgb(frame.source.pixels)), result, truth
        return Item(f"{scene.name}/{scene.first + index:08d}", scores, pictures)
