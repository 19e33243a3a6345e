"""The scoring rules: how a true panorama becomes an input, and what is measured."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pixmend.contracts import Architecture, Example, Item, Predictor, Protocol
from pixmend.data.checks import load_all
from pixmend.errors import PixmendError
from pixmend.media.clip import ArrayClip
from pixmend.media.frame import Frame, show_size
from pixmend.metrics import radiance
from pixmend.metrics.fidelity import psnr
from pixmend.ops.colour import linearise, photograph, quantise, to_float
from pixmend.ops.resize import resize
from pixmend.tasks.hdr.layouts import Source, find_sources
from pixmend.tasks.hdr.predictors import Trivial
from pixmend.tasks.hdr.scenes.cameras import at_test_exposure, midtone_ratio
from pixmend.tasks.hdr.scenes.loading import read_light, read_photo


def _clipped(truth: np.ndarray, scale: int) -> np.ndarray:
    size = truth.shape[0] // scale, truth.shape[1] // scale
    # Halves round up at every scale; OpenCV's own rounding depends on the scale.
    return (resize(photograph(truth).astype(np.float32), size, "area") + 0.5).astype(np.uint8)


class Benchmark(Protocol):
    """The truth is a scene exposed so that 5% of it clips, and inputs are `scale` times smaller."""

    def __init__(self, name: str, scale: int) -> None:
        self.name, self.scale = name, scale

    def examples(self, data: Path, architecture: Architecture | None, options: Any) -> list[Example]:
        def checked(source: Source) -> Example:
            self._input(source)
            return self.example(source)

        sources, problems = find_sources(data, validation=True)
        return load_all(sources, checked, problems)

    def example(self, source: Source) -> Example:
        clip = ArrayClip(lambda: [self._input(source)], str(source.light), count=1)
        return Example(source.name, clip, ArrayClip(lambda: [self._truth(source)]), {"scale": self.scale})

    def baseline(self, name: str, example: Example) -> Predictor:
        return Trivial(example.truth.size, boosted=name == "gain")

    def score(self, example: Example, results: Iterable[Frame]) -> Iterator[Item]:
        [result] = results
        if result.size != example.truth.size:
            raise PixmendError(
                f"The result for {example.clip.name} is {show_size(result.size)}, "
                f"but its truth is {show_size(example.truth.size)}."
            )
        yield self._item(example, result, example.truth.first.pixels)

    @abstractmethod
    def _item(self, example: Example, result: Frame, truth: np.ndarray) -> Item: ...

    def _truth(self, source: Source) -> np.ndarray:
        truth = at_test_exposure(read_light(source))
        return truth[: len(truth) // self.scale * self.scale, : truth.shape[1] // self.scale * self.scale]

    def _input(self, source: Source) -> np.ndarray:
        truth = self._truth(source)
        if self.name == "given":
            return read_photo(source, truth.shape[:2])
        if self.name == "curve":
            return quantise((truth / (truth + 0.25)) ** (1 / 1.5))
        return _clipped(truth, self.scale)


class Lighting(Benchmark):
    """Radiance, after matching its exposure to the truth's where the input is well exposed."""

    metrics = {
        "pu21_psnr": "higher",
        "mu_psnr": "higher",
        "si_log_rmse": "lower",
        "diffuse": "lower",
        "glossy": "lower",
        "light_stops": "lower",
    }
    baselines = ("inverse_srgb", "gain")

    def _item(self, example: Example, result: Frame, truth: np.ndarray) -> Item:
        photo = example.clip.first.pixels
        full_size = photo if photo.shape == truth.shape else photograph(truth)
        light = result.pixels * np.float32(midtone_ratio(truth, result.pixels, to_float(full_size)))
        scores = {
            "pu21_psnr": radiance.pu21_psnr(light, truth),
            "mu_psnr": radiance.mu_psnr(light, truth),
            "si_log_rmse": radiance.si_log_rmse(light, truth),
            "diffuse": radiance.ball_error(light, truth, radiance.DIFFUSE),
            "glossy": radiance.ball_error(light, truth, radiance.GLOSSY),
            "light_stops": radiance.light_error(light, truth),
        }
        return Item(example.name, scores, (photo, light, truth))


class Enlarging(Benchmark):
    """The enlarged 8-bit photo alone, over all its RGB values."""

    metrics = {"psnr": "higher"}
    baselines = ("bicubic",)

    def example(self, source: Source) -> Example:
        return replace(super().example(source), options={"scale": self.scale, "ldr": True})

    def _item(self, example: Example, result: Frame, truth: np.ndarray) -> Item:
        if "ldr" not in result.extras:
            raise PixmendError(f"The protocol {self.name} needs a folder of panoramas.")
        ours, theirs = quantise(result.extras["ldr"]), photograph(truth)
        pictures = example.clip.first.pixels, linearise(ours), linearise(theirs)
        return Item(example.name, {"psnr": psnr(ours, theirs)}, pictures)


PROTOCOLS: dict[str, Benchmark] = {
    rules.name: rules
    for rules in (
        Lighting("clip", 1),
        Lighting("curve", 1),
        Lighting("x4", 4),
        Lighting("given", 1),
        Enlarging("ldr", 2),
    )
}
