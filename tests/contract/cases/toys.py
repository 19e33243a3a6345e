"""Toy tasks with the shapes that the engines must carry: a GAN, a coordinate network, a sphere and a video window."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from contract import Case
from pixmend.config.recipe import Recipe
from pixmend.contracts import Dataset, Example, Footprint, Item, Phase, Predictor, Protocol, Task, Training
from pixmend.data.checks import hold_out
from pixmend.files import list_files
from pixmend.media.clip import ArrayClip
from pixmend.media.photo import PHOTO
from pixmend.metrics.fidelity import psnr
from pixmend.ops.colour import to_float
from support import photo, write_photos


def batched(pixels):
    return to_float(pixels).transpose(2, 0, 1)[None]


class Pictures(Dataset):
    def __init__(self, toy, files):
        self.toy, self.files = toy, files

    def sample(self, draw):
        top, left = draw.rng.integers(40, size=2)
        truth = to_float(PHOTO.read(self.files[draw.pick(len(self.files))]).pixels)[top : top + 16, left : left + 16]
        frames = self.toy.spoil(truth)
        return {"input": np.concatenate(frames, axis=2).transpose(2, 0, 1), "target": truth.transpose(2, 0, 1)}

    def examples(self):
        truths = {path.name: to_float(PHOTO.read(path).pixels) for path in self.files}
        return [Example(name, ArrayClip(self.toy.spoil(t)), ArrayClip([t])) for name, t in truths.items()]

    def split(self, share):
        return tuple(Pictures(self.toy, part) for part in hold_out(self.files, share, lambda path: path.name))


class Toy(Task, Protocol):
    metrics = {"psnr": "higher"}
    baselines = ("black",)
    footprint = Footprint()
    scale = 1

    def spoil(self, truth):
        return [truth / 2]

    def losses(self, network, batch):
        return {"l1": F.l1_loss(network(batch["input"]).float(), batch["target"])}

    def phases(self, network, optim):
        return [Phase(network, lambda batch: self.losses(network, batch), optim)]

    def predict(self, network, window, region):
        return region.trim(network.eager()(batched(region.take(window.frame.pixels)))[0].transpose(1, 2, 0))

    def predictor(self, network, options, clip):
        toy = self

        class ToyPredictor(Predictor):
            footprint = toy.footprint

            def output_size(self, size):
                return round(size[0] * toy.scale), round(size[1] * toy.scale)

            def predict(self, window, region):
                if network is None:
                    return [np.zeros((len(region.out_rows), len(region.out_cols), 3), np.float32)]
                return [toy.predict(network, window, region)]

        return ToyPredictor()

    def protocols(self):
        return [self]

    def examples(self, data, architecture, options):
        return Pictures(self, list_files(data, [".png"])).examples()

    def score(self, example, results):
        results = list(results)
        yield Item(example.name, {"psnr": psnr(results[len(results) // 2].pixels, example.truth.first.pixels, 1)})

    def baseline(self, name, example):
        return self.predictor(None, None, example.clip)

    def recipe_type(self):
        return Recipe

    def training(self, recipe, start):
        toy = self

        class ToyTraining(Training):
            architecture = {"name": toy.name}
            network = start.network if start else toy.build(architecture, {})

            def phases(self):
                return toy.phases(self.network, recipe.optim)

            def dataset(self, data, *, validation):
                return Pictures(toy, list_files(data, [".png"]))

        return ToyTraining()


class Gan(Toy):
    """Two optimisers, with dropout, batch statistics and spectral norm as state to carry."""

    name = "gan"
    footprint = Footprint(multiple=4)

    def build(self, architecture, weights):
        layers = nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.Dropout(0.2), nn.ConvTranspose2d(8, 3, 4, 4)
        return nn.Sequential(*layers)

    def phases(self, network, optim):
        critic = nn.utils.spectral_norm(nn.Conv2d(3, 4, 3))

        def critic_losses(batch):
            fake = network(batch["input"]).detach()
            return {"real": F.relu(1 - critic(batch["target"])).mean(), "fake": F.relu(1 + critic(fake)).mean()}

        def generator_losses(batch):
            fake = network(batch["input"]).float()
            return {"l1": F.l1_loss(fake, batch["target"]), "adversarial": -0.01 * critic(fake).mean()}

        return [Phase(critic, critic_losses, optim), Phase(network, generator_losses, optim)]


class Queries(nn.Module):
    def __init__(self):
        super().__init__()
        self.encode, self.decode = nn.Conv2d(3, 8, 3, padding=1), nn.Linear(8, 3)

    def forward(self, image, rows, cols):
        """Colours at positions measured in the image's pixels."""
        y, x = torch.meshgrid(2 * rows / image.shape[2] - 1, 2 * cols / image.shape[3] - 1, indexing="ij")
        grid = torch.stack([x, y], dim=2).expand(len(image), -1, -1, -1)
        features = F.grid_sample(self.encode(image).float(), grid, padding_mode="border", align_corners=False)
        return self.decode(features.permute(0, 2, 3, 1))


class Coordinates(Toy):
    """A fractional scale, in tiles."""

    name = "coordinates"
    footprint = Footprint(tile=9, halo=2)
    scale = 8 / 3

    def spoil(self, truth):
        rows, cols = (np.linspace(0, side - 1, side * 3 // 8).astype(int) for side in truth.shape[:2])
        return [truth[rows][:, cols]]

    def build(self, architecture, weights):
        return Queries()

    def losses(self, network, batch):
        centres = (torch.arange(16) + 0.5) / self.scale
        colours = network(batch["input"], centres, centres).permute(0, 3, 1, 2)
        return {"l1": F.l1_loss(colours.float(), batch["target"])}

    def predict(self, network, window, region):
        axes = zip((region.out_rows, region.out_cols), (region.rows, region.cols), (0, 1), strict=True)
        at = [(np.float32(out) + 0.5) * (region.size[i] / region.out_size[i]) - box.start for out, box, i in axes]
        return network.eager()(batched(region.take(window.frame.pixels)), *at)[0]


class Sphere(Toy):
    """The whole frame, wrapping around."""

    name = "sphere"
    footprint = Footprint(halo=2, wrap=True)

    def build(self, architecture, weights):
        return nn.Conv2d(3, 3, 5, padding=2)


class Video(Toy):
    """A sliding window of three frames."""

    name = "video"
    footprint = Footprint(context=1)
    temporal = True

    def spoil(self, truth):
        return [np.roll(truth, shift, axis=1) / 2 for shift in (-1, 0, 1)]

    def build(self, architecture, weights):
        return nn.Conv2d(9, 3, 3, padding=1)

    def predict(self, network, window, region):
        indices = np.clip(window.targets.start + np.arange(-1, 2), 0, len(window.frames) - 1)
        stack = np.concatenate([window.frames[index].pixels for index in indices], axis=2)
        return network.eager()(batched(stack))[0].transpose(1, 2, 0)


RECIPE = {"optim": {"lr": 1e-2}}
CASES = [
    Case("toy-gan", Gan(), RECIPE, write_photos, lambda: (photo(13, 7), {}, (13, 7, 3))),
    Case("toy-coordinates", Coordinates(), RECIPE, write_photos, lambda: (photo(23, 11), {}, (61, 29, 3))),
    Case("toy-sphere", Sphere(), RECIPE, write_photos, lambda: (photo(7, 15), {}, (7, 15, 3))),
    Case("toy-video", Video(), RECIPE, write_photos, lambda: ([photo(9, 5)] * 4, {}, (4, 9, 5, 3))),
]
