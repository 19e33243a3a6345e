"""The `depth` task."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import Architecture, Demo, Network, Predictor, Protocol, Signature, Start, Task, Tensors
from pixmend.media.clip import Clip
from pixmend.media.depth import DEPTH
from pixmend.tasks.depth.options import DepthOptions
from pixmend.tasks.depth.predictors import Estimator

if TYPE_CHECKING:
    from torch import nn

    from pixmend.contracts import Training
    from pixmend.tasks.depth.config import DepthRecipe


class Depth(Task):
    name = "depth"
    options = DepthOptions
    output = DEPTH

    def default_model(self, options: DepthOptions) -> str:
        return "indoor"

    def predictor(self, network: Network | None, options: DepthOptions, clip: Clip) -> Predictor:
        assert network is not None
        return Estimator(network, options, clip)

    def protocols(self) -> list[Protocol]:
        from pixmend.tasks.depth.scoring import PROTOCOLS

        return list(PROTOCOLS)

    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        from pixmend.tasks.depth.networks import build

        return build(architecture)

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        if "decoder.skip_con1.1.weight" not in tensors:  # asked of every checkpoint, and timm is slow to import
            return None
        from pixmend.tasks.depth.networks.published import recognise

        return recognise(tensors)

    def describe(self, module: nn.Module) -> Architecture:
        return {"name": "custom", "height": 256, "resize": "area"}

    def signatures(self, architecture: Architecture) -> list[Signature]:
        from pixmend.tasks.depth.networks import signatures

        return signatures(architecture)

    def recipe_type(self) -> type[DepthRecipe]:
        from pixmend.tasks.depth.config import DepthRecipe

        return DepthRecipe

    def training(self, recipe: DepthRecipe, start: Start | None) -> Training:
        from pixmend.tasks.depth.training import DepthTraining

        return DepthTraining(recipe, start)

    def demo(self, folder: Path) -> Demo:
        from pixmend.tasks.depth.demo import write_demo

        return write_demo(folder)
