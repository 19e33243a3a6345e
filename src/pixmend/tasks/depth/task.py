"""The `depth` task."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from pixmend.contracts import Architecture, Demo, Network, Predictor, Protocol, Signature, Start, Task, Tensors
from pixmend.media.clip import Clip
from pixmend.media.depth import DEPTH
from pixmend.tasks.depth.options import DepthOptions
from pixmend.tasks.depth.predictor import Estimator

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
        from pixmend.tasks.depth.scoring import DepthProtocol

        return [
            DepthProtocol("plain"),
            DepthProtocol("median", align=True),
            DepthProtocol("weighted", spherical=True),
            DepthProtocol("weighted-median", align=True, spherical=True),
        ]

    def build(self, architecture: Architecture, weights: Tensors) -> nn.Module:
        from pixmend.tasks.depth.networks import build

        return build(architecture)

    def recognise(self, tensors: Tensors) -> tuple[Architecture, Tensors] | None:
        if "decoder.skip_con1.1.weight" not in tensors:
            return None
        from pixmend.tasks.depth.networks.published import from_published

        return from_published(tensors)

    def describe(self, module: nn.Module) -> Architecture:
        return {"name": "custom", "height": 256, "resize": "area"}

    def signatures(self, architecture: Architecture) -> list[Signature]:
        """At the working size alone: RoomNet has learnt its cues at that size, and S2Net's tables depend on it."""
        size = architecture["height"], 2 * architecture["height"]
        return [Signature(lambda height, width: {"image": (1, 3, height, width)}, sizes=(size, size))]

    def recipe_type(self) -> type[DepthRecipe]:
        from pixmend.tasks.depth.config import DepthRecipe

        return DepthRecipe

    def training(self, recipe: DepthRecipe, start: Start | None) -> Training:
        from pixmend.tasks.depth.training import DepthTraining

        return DepthTraining(recipe, start)

    def demo(self, folder: Path) -> Demo:
        from pixmend.tasks.depth.rooms import write_rooms

        write_rooms(folder / "train", 200, seed=0, height=64)
        write_rooms(folder / "val", 8, seed=1, height=128)
        sample = folder / "val" / "1-000000_rgb.jpg"
        overrides = {"steps": 250, "validate_every": 125, "checkpoint_every": 125}
        return Demo("depth/tiny", folder / "train", folder / "val", sample, "cloud.ply", overrides, {"preview": True})
