"""What an unrolling network optimises."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pixmend.contracts import Batch, Dataset, Phase, Start, Training
from pixmend.errors import PixmendError
from pixmend.losses.perceptual import Perceptual
from pixmend.losses.pixel import require_same_shape, unit_range
from pixmend.tasks.unroll.config import UnrollRecipe
from pixmend.tasks.unroll.data import Recorded, open_data
from pixmend.tasks.unroll.losses import PICTURE_LOSSES, variation
from pixmend.tasks.unroll.networks import build
from pixmend.tasks.unroll.networks.jcd import JCD, Outputs


def _with_times(batch: Batch) -> Tensor:
    """The network's (B, 3, 4, H, W) input. Samples without `times` are taken to be whole frames."""
    frames = unit_range(batch["input"])
    if frames.ndim != 5 or frames.shape[1:3] != (3, 3):
        raise PixmendError(f"An input should be three RGB frames, (3, 3, H, W), not {tuple(frames.shape[1:])}.")
    count, _, _, height, width = frames.shape
    times = batch["times"].float() if "times" in batch else torch.linspace(-0.5, 0.5, height, device=frames.device)
    return torch.cat([frames, times.view(-1, 1, 1, height, 1).expand(count, 3, 1, height, width)], 2)


class UnrollTraining(Training):
    def __init__(self, recipe: UnrollRecipe, start: Start | None) -> None:
        self.recipe = recipe
        self.architecture = {"readout": False, **(start.architecture if start else recipe.model.model_dump())}
        self.network = start.network if start else build(self.architecture)
        self.perceptual = None
        if recipe.losses.get("perceptual"):
            config = recipe.perceptual
            weights = Path(config.weights).expanduser() if config.weights else None
            self.perceptual = Perceptual(config.network, weights, normalise=not config.raw_bgr)

    def phases(self) -> list[Phase]:
        return [Phase(self.network, self.losses, self.recipe.optim)]

    def helpers(self) -> list[nn.Module]:
        return [self.perceptual] if self.perceptual else []

    def dataset(self, data: Path, *, validation: bool) -> Dataset:
        dataset = open_data(data, ("valid", "val") if validation else ("train",), self.recipe.data)
        if not validation:
            if isinstance(dataset, Recorded):
                dataset.check_trainable(data)
            self.architecture["readout"] = dataset.knows_readout
        return dataset

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        frames, truth = _with_times(batch), unit_range(batch["target"])
        if not isinstance(self.network, JCD):
            outputs = Outputs([self.network(frames).float()], [], [])
        elif any(side % 4 for side in frames.shape[3:]):
            raise PixmendError(f"JCD trains on sides that divide by 4, not {tuple(frames.shape[3:])}.")
        else:
            outputs = self.network.outputs(frames)
        require_same_shape(outputs.images[0], truth)
        levels = [(image, F.avg_pool2d(truth, 2**level)) for level, image in enumerate(outputs.images)]

        def terms(name: str) -> list[Tensor]:
            if name == "variation":
                return [variation(shift) for shift in (*outputs.past, *outputs.future)]
            distance = self._perceptual if name == "perceptual" else PICTURE_LOSSES[name]
            return [distance(*pair) for pair in levels]

        weights = {name: weight for name, weight in self.recipe.losses.items() if weight}
        return {name: weight * sum(terms(name), truth.new_zeros(())) for name, weight in weights.items()}

    def _perceptual(self, result: Tensor, truth: Tensor) -> Tensor:
        assert self.perceptual is not None
        if self.recipe.perceptual.raw_bgr:
            result, truth = result.flip(1), truth.flip(1)
        return self.perceptual(result, truth)
