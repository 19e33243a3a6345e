"""A whole new task, as docs/extending.md explains it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import nn

from pixmend import contracts as c
from pixmend.config.recipe import Recipe
from pixmend.data.cache import cached_photo
from pixmend.data.checks import hold_out, load_all
from pixmend.files import list_files
from pixmend.media.clip import ArrayClip, Clip
from pixmend.media.frame import Frame
from pixmend.media.photo import PHOTO
from pixmend.metrics.fidelity import psnr
from pixmend.ops.colour import quantise, to_float, to_rgb


def noisy(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return quantise(to_float(clean) + rng.normal(0, 0.1, clean.shape))


class Photos(c.Dataset):
    def __init__(self, files: list[Path]) -> None:
        self.files, self.photos = files, load_all(files, cached_photo)

    def sample(self, draw: c.Draw) -> c.Sample:
        photo = self.photos[draw.pick(len(self.photos))].array
        rows, cols = ((draw.rng.integers(side) + np.arange(32)) % side for side in photo.shape[:2])
        clean = photo[np.ix_(rows, cols)].transpose(2, 0, 1)
        return {"input": to_float(noisy(clean, draw.rng)), "target": to_float(clean)}

    def examples(self) -> list[c.Example]:
        rng, named = np.random.default_rng(0), zip(self.files, self.photos, strict=True)
        return [c.Example(f.name, ArrayClip([noisy(p.array, rng)]), ArrayClip([p.array])) for f, p in named]

    def split(self, share: float) -> tuple[c.Dataset, c.Dataset]:
        kept, held = hold_out(self.files, share, lambda path: path.name)
        return Photos(kept), Photos(held)


class Denoiser(c.Predictor):
    footprint = c.Footprint(tile=256, halo=2)  # two 3x3 layers

    def __init__(self, network: c.Network, clip: Clip) -> None:
        self.noise = network.compiled(pixels=clip.size[0] * clip.size[1], tiled=True)

    def predict(self, window: c.Window, region: c.Region) -> list[np.ndarray]:
        image = to_float(to_rgb(region.take(window.frame.pixels))).transpose(2, 0, 1)[None]
        return [quantise(region.trim((image - self.noise(image))[0].transpose(1, 2, 0)), window.frame.pixels.dtype)]


class Psnr(c.Protocol):
    name, metrics = "rgb", {"psnr": "higher"}

    def examples(self, data: Path, architecture: object, options: object) -> list[c.Example]:
        return Photos(list_files(data, PHOTO.suffixes)).examples()

    def score(self, example: c.Example, results: Iterable[Frame]) -> Iterator[c.Item]:
        for result in results:
            yield c.Item(example.name, {"psnr": psnr(result.pixels, example.truth.first.pixels)})


class Lesson(c.Training):
    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        self.network, self.architecture, self.recipe = network, {"name": "two-layers"}, recipe

    def phases(self) -> list[c.Phase]:
        return [c.Phase(self.network, self.losses, self.recipe.optim)]

    def losses(self, batch: c.Batch) -> dict[str, torch.Tensor]:
        return {"l1": (batch["input"] - self.network(batch["input"]) - batch["target"]).abs().mean()}

    def dataset(self, data: Path, *, validation: bool) -> c.Dataset:
        return Photos(list_files(data, PHOTO.suffixes))


class Denoise(c.Task):
    name = "denoise"

    def build(self, architecture: c.Architecture, weights: c.Tensors) -> nn.Module:
        return nn.Sequential(nn.Conv2d(3, 24, 3, padding=1), nn.ReLU(), nn.Conv2d(24, 3, 3, padding=1))

    def predictor(self, network: c.Network, options: object, clip: Clip) -> c.Predictor:
        return Denoiser(network, clip)

    def protocols(self) -> list[c.Protocol]:
        return [Psnr()]

    def training(self, recipe: Recipe, start: c.Start | None) -> c.Training:
        return Lesson(start.network if start else self.build({}, {}), recipe)
