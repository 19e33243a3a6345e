"""The scoring rules of super-resolution benchmarks."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pixmend.contracts import Architecture, Example, Item, Predictor, Protocol
from pixmend.errors import PixmendError
from pixmend.media.frame import Frame, show_size
from pixmend.metrics.fidelity import psnr, ssim
from pixmend.ops.colour import quantise, studio_luma, to_rgb
from pixmend.tasks.upscale.data import scoring_pairs
from pixmend.tasks.upscale.predictors.plain import Bicubic


def _scale(example: Example) -> int:
    return example.truth.size[0] // example.clip.size[0]


class Benchmark(Protocol):
    """8-bit results without a border of `scale` pixels, as unrounded studio `luma` or as `rgb`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.metrics = {"psnr": "higher", "ssim": "higher"}
        self.baselines = ("bicubic",)

    def examples(self, data: Path, architecture: Architecture | None, options: Any) -> list[Example]:
        scale = options.scale or (architecture["scale"] if architecture else 4)
        if scale != int(scale):
            raise PixmendError(f"Scoring needs a whole --scale, not {scale:g}.")
        return [pair.example() for pair in scoring_pairs(data, int(scale))]

    def baseline(self, name: str, example: Example) -> Predictor:
        return Bicubic(_scale(example))

    def score(self, example: Example, results: Iterable[Frame]) -> Iterator[Item]:
        [frame] = results
        result, truth = quantise(to_rgb(frame.pixels)), quantise(to_rgb(example.truth.first.pixels))
        if result.shape != truth.shape:
            raise PixmendError(
                f"The result for {example.clip.name} is {show_size(result.shape)}, "
                f"but its truth is {show_size(truth.shape)}."
            )
        border = _scale(example)
        inner = [pixels[border:-border, border:-border].astype(np.float64) for pixels in (result, truth)]
        ours, theirs = (255 * studio_luma(pixels / 255) if self.name == "luma" else pixels for pixels in inner)
        scores = {"psnr": psnr(ours, theirs)}
        if min(ours.shape[:2]) >= 11:
            scores["ssim"] = ssim(ours, theirs)
        yield Item(example.name, scores, (example.clip.first.pixels, result, truth))
