"""What the `hdr` networks optimise."""

from collections.abc import Callable
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pixmend.contracts import Batch, Dataset, Phase, Sample, Start, Training
from pixmend.errors import PixmendError, raise_all
from pixmend.losses.pixel import require_same_shape, unit_range
from pixmend.media.frame import show_size
from pixmend.ops.colour import photograph, quantise
from pixmend.ops.resize import resize
from pixmend.ops.ring import wrap
from pixmend.tasks.hdr.config import GainLoss, HdrRecipe, LogLoss
from pixmend.tasks.hdr.data import Crops, Highlights, Squares
from pixmend.tasks.hdr.inputs.samples import highlight_sample, query_sample
from pixmend.tasks.hdr.losses import gain_losses, log_losses
from pixmend.tasks.hdr.networks import GainNet, SRiTMO, fresh
from pixmend.tasks.hdr.networks.gain import CONTEXT
from pixmend.tasks.hdr.scenes.loading import load_scenes
from pixmend.tasks.hdr.scoring import PROTOCOLS


def _from_pairs(batch: Batch, make: Callable[[np.ndarray, np.ndarray, np.random.Generator], Sample]) -> Batch:
    """The user's own `input` photos and `target` radiance, as the samples that `make` draws from them."""
    rng = np.random.default_rng(int(torch.randint(2**62, ())))
    photos, lights = (
        pictures.permute(0, 2, 3, 1).contiguous().cpu().numpy()
        for pictures in (unit_range(batch["input"]), batch["target"].float())
    )
    samples = [make(quantise(photo), light, rng) for photo, light in zip(photos, lights, strict=True)]
    device = batch["input"].device
    return {key: torch.from_numpy(np.stack([sample[key] for sample in samples])).to(device) for key in samples[0]}


class HdrTraining(Training):
    def __init__(self, recipe: HdrRecipe, start: Start | None) -> None:
        self.recipe, self.protocol = recipe, PROTOCOLS[recipe.protocol]
        if start:  # further training leaves the published quirks behind
            self.network = start.network
            self.architecture = {key: value for key, value in start.architecture.items() if key != "published"}
        else:
            self.network, self.architecture = fresh(recipe.model)
        name = self.architecture["name"]
        offered = [
            loss for loss in get_args(GainLoss if name == "gain" else LogLoss) if loss != "ldr" or name == "sritmo"
        ]
        self.weights: dict[str, float] = {loss: weight for loss, weight in recipe.losses.items() if weight}
        if foreign := [loss for loss in self.weights if loss not in offered]:
            raise PixmendError(
                f"losses: a {name} network has no {', '.join(foreign)}. Set those to 0 and use: {', '.join(offered)}."
                + (f" Or start from the recipe hdr/{name}." if name in ("gain", "sritmo") else "")
            )

    def phases(self) -> list[Phase]:
        return [Phase(self.network, self.losses, self.recipe.optim)]

    def dataset(self, data: Path, *, validation: bool) -> Dataset:
        config, example = self.recipe.data, PROTOCOLS[self.recipe.protocol].example
        if self.architecture["name"] == "gain":
            return Highlights(load_scenes(data, validation, config, self._studied_size()), config, example)
        scenes = load_scenes(data, validation, config)
        small = [
            f"{scene.source.light} is {show_size(scene.light.shape)}, under the {config.patch} pixels of data.patch."
            for scene in scenes
            if min(scene.light.shape[:2]) < config.patch
        ]
        raise_all("Panoramas that are too small", small)
        return (Crops if self.architecture["name"] == "sritmo" else Squares)(scenes, config, example)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        if isinstance(self.network, GainNet):
            losses = self._gain_losses(self.network, batch)
        elif isinstance(self.network, SRiTMO):
            losses = self._sritmo_losses(self.network, batch)
        else:
            result, truth = self.network(unit_range(batch["input"])).float(), batch["target"].float()
            require_same_shape(result, truth)
            losses = log_losses(result, truth)
        return {name: weight * losses[name] for name, weight in self.weights.items()}

    def _studied_size(self) -> tuple[int, int]:
        return self.architecture["height"], 2 * self.architecture["height"]

    def _gain_losses(self, network: GainNet, batch: Batch) -> dict[str, Tensor]:
        def from_pair(photo: np.ndarray, light: np.ndarray, rng: np.random.Generator) -> Sample:
            photo, light = (resize(pixels, self._studied_size(), "area") for pixels in (photo, light))
            return highlight_sample(photo, light, self.recipe.data.points, rng)

        batch = batch if "overview" in batch else _from_pairs(batch, from_pair)
        maps = network(batch["overview"])
        width = maps.shape[3]
        x, y = (2 * batch["places"][:, None] - 1).unbind(-1)
        grid = torch.stack([x * (width / (width + 2)), y], dim=-1)
        context = F.grid_sample(wrap(maps[:, :CONTEXT]), grid, padding_mode="border", align_corners=False)
        result = batch["shown"] * torch.exp(batch["gate"] * network.gain(batch["around"][:, :, None], context)[:, :, 0])
        with torch.autocast(maps.device.type, enabled=False):
            sources = network.sources(maps, batch["overview"])
            return gain_losses(result, sources, network.sun(sources), batch)

    def _sritmo_losses(self, network: SRiTMO, batch: Batch) -> dict[str, Tensor]:
        def from_pair(photo: np.ndarray, light: np.ndarray, rng: np.random.Generator) -> Sample:
            sharp = photo if photo.shape == light.shape else photograph(light)
            count = min(self.recipe.data.points, light.size // 3)
            return query_sample(photo, sharp, light, 0, light.shape[:2], count, rng)

        batch = batch if "corners" in batch else _from_pairs(batch, from_pair)
        features = F.pad(network(unit_range(batch["input"])), (1, 1, 1, 1))
        log_light, photo = network.both(features, batch["cell"], batch["corners"], batch["angles"]).split(3, dim=-1)
        # Twice the error, as the published loss is on pictures in -1..1.
        return {"ldr": 2 * F.l1_loss(photo, batch["photo"]), **log_losses(log_light, batch["target"])}
