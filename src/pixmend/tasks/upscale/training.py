"""What an upscaler optimises."""

import logging
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from pixmend.contracts import Architecture, Batch, Dataset, Phase, Start, Training
from pixmend.errors import PixmendError
from pixmend.losses.pixel import pixel_losses, require_same_shape, unit_range
from pixmend.ops.colour import LUMA
from pixmend.ops.constants import constant
from pixmend.tasks.upscale.config import UpscaleRecipe
from pixmend.tasks.upscale.data import Patches, scoring_pairs, training_pairs
from pixmend.tasks.upscale.networks import OURS, build, our_architecture

log = logging.getLogger(__name__)


def _luma() -> np.ndarray:
    return LUMA.astype(np.float32).reshape(3, 1, 1)


def _at_scale(start: Start, scale: int | None) -> tuple[nn.Module, Architecture]:
    """The starting network at the recipe's scale, keeping every tensor that still fits."""
    own = start.architecture["scale"]
    ours = start.architecture["name"] in OURS
    scale = scale or (4 if ours else own)
    if scale == own:
        return start.network, start.architecture
    if not ours:
        raise PixmendError(f"The starting network enlarges {own} times and cannot change. Set model.scale={own}.")
    log.info("Starting an x%d run from an x%d model; set model.scale=%d to keep its scale.", scale, own, own)
    architecture = {**start.architecture, "scale": scale}
    network = build(architecture, {})
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
    fitting = {name: t for name, t in start.network.state_dict().items() if shapes.get(name) == t.shape}
    network.load_state_dict(fitting, strict=False)
    return network, architecture


class UpscaleTraining(Training):
    def __init__(self, recipe: UpscaleRecipe, start: Start | None) -> None:
        self.recipe = recipe
        if start:
            self.network, self.architecture = _at_scale(start, recipe.model.scale)
        else:
            self.architecture = our_architecture(**{**recipe.model.model_dump(), "scale": recipe.model.scale or 4})
            self.network = build(self.architecture, {})

    def phases(self) -> list[Phase]:
        return [Phase(self.network, self.losses, self.recipe.optim)]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        result, truth = self.network(self._channels(batch["input"])), self._channels(batch["target"])
        require_same_shape(result, truth)
        if self.recipe.loss_range != 1:
            result, truth = result.float() * self.recipe.loss_range, truth * self.recipe.loss_range
        return pixel_losses(self.recipe.losses, result, truth)

    def dataset(self, data: Path, *, validation: bool) -> Dataset:
        scale, config = self.architecture["scale"], self.recipe.data
        return Patches(scoring_pairs(data, scale) if validation else training_pairs(data, scale, config), config)

    def _channels(self, pictures: Tensor) -> Tensor:
        pictures = unit_range(pictures)
        if self.architecture["colors"] == pictures.shape[1]:
            return pictures
        grey = (pictures * constant(_luma, device=pictures.device)).sum(1, keepdim=True)
        return (16 + 219 * grey) / 255
