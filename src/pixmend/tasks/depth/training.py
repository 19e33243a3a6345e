"""What a depth network optimises."""

from pathlib import Path

from torch import Tensor

from pixmend.contracts import Batch, Dataset, Phase, Start, Training
from pixmend.errors import PixmendError
from pixmend.losses.pixel import require_same_shape, unit_range
from pixmend.tasks.depth.config import DepthRecipe
from pixmend.tasks.depth.data import open_panoramas
from pixmend.tasks.depth.losses import LOSSES
from pixmend.tasks.depth.networks import fresh
from pixmend.tasks.depth.networks.s2net import S2Net


class DepthTraining(Training):
    def __init__(self, recipe: DepthRecipe, start: Start | None) -> None:
        self.recipe = recipe
        if start:
            self.network = start.network
            self.architecture = {**start.architecture, "height": recipe.model.height or start.architecture["height"]}
            self.architecture.pop("published", None)
        else:
            self.network, self.architecture = fresh(recipe.model)
        if isinstance(self.network, S2Net) and recipe.losses.get("slope"):
            raise PixmendError("losses.slope needs rows and columns, but S2Net learns on HEALPix pixels. Set it to 0.")

    def phases(self) -> list[Phase]:
        return [Phase(self.network, self.losses, self.recipe.optim)]

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        pictures, truth = unit_range(batch["input"]), batch["target"].float().nan_to_num(0, 0, 0)
        if isinstance(self.network, S2Net):
            result, truth = self.network.on_sphere(pictures), self.network.targets(truth)
        else:
            result = self.network(pictures)
        require_same_shape(result, truth)
        return {name: w * LOSSES[name](result.float(), truth) for name, w in self.recipe.losses.items() if w}

    def dataset(self, data: Path, *, validation: bool) -> Dataset:
        return open_panoramas(data, self.architecture, self.recipe, validation)
